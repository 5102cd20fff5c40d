//! Who the server will be.

use super::host_folders;
use super::wanted::Wanted;
use crate::base::findings::{Code, Findings};
use crate::environment::Environment;
use crate::host::accounts::{Account, Accounts};
use crate::host::nodes::DeviceNode;
use crate::host::{self, IdMaps};
use crate::settings::{Chown, Settings, user as spec};
use crate::sys::capabilities;
use crate::sys::files::Status;
use anyhow::{Result, bail, ensure};
use nix::unistd::{AccessFlags, getegid, geteuid};
use serde::Serialize;
use std::path::PathBuf;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Identity {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    /// The account's name and home, if there is an account.
    pub name: Option<String>,
    pub home: Option<PathBuf>,
    pub started_as: u32,
    /// What an engine sets HOME to for the uid that started.
    #[serde(skip)]
    pub starting_home: Option<PathBuf>,
    #[serde(skip)]
    pub user_namespace: bool,
    #[serde(skip)]
    pub root_is_a_person: bool,
    #[serde(skip)]
    pub overflow_gid: u32,
    /// The uid that `user` names, where another has replaced it.
    #[serde(skip)]
    pub former_uid: Option<u32>,
    #[serde(skip)]
    pub(super) chosen_by: ChosenBy,
    #[serde(skip)]
    pub(super) sets_groups: bool,
    #[serde(skip)]
    pub(super) umask: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChosenBy {
    #[default]
    Image,
    /// Through PUID or `user-from`.
    Person,
    HostFolder,
}

impl Identity {
    pub(super) fn plan(
        settings: &Settings,
        environment: &Environment,
        nodes: &[DeviceNode],
        findings: &mut Findings,
    ) -> Result<Self> {
        let accounts = Accounts::read();
        let mut identity = Self::of_caller(&accounts)?;
        identity.umask = spec::variable(environment, "UMASK", spec::umask)?;
        let caller = (identity.uid, identity.gid);
        let wanted = Wanted::read(settings, environment, &accounts, identity.uid == 0)?;
        identity.take_wanted(&wanted, &accounts, findings);

        let changes_ids = (identity.uid, identity.gid) != caller;
        // Most starts that keep their ids can do without the maps.
        let maps = if changes_ids || !nodes.is_empty() {
            IdMaps::read()
        } else {
            IdMaps::default()
        };
        identity.user_namespace = maps.is_user_namespace();
        identity.root_is_a_person = maps.root_is_a_person();
        identity.overflow_gid = maps.overflow_gid;
        if !changes_ids {
            return Ok(identity);
        }
        let capabilities = capabilities::effective()?;
        identity.check_possible(&maps, capabilities)?;
        if !identity.drops() {
            return Ok(identity);
        }

        identity.merge_groups(&accounts, &maps, nodes);
        // Under other ids, the server keeps its other folders only if their owners can follow.
        let can_repair = settings.chown == Chown::Auto && capabilities & capabilities::CHOWN != 0;
        if identity.chosen_by == ChosenBy::Image && can_repair {
            host_folders::adopt_owner(&mut identity, settings, wanted.pgid, &maps, findings);
        }
        if identity.sets_groups {
            identity.groups.push(identity.gid);
            identity.groups.sort_unstable();
            identity.groups.dedup();
        }
        Ok(identity)
    }

    pub fn drops(&self) -> bool {
        self.started_as == 0 && self.uid != 0
    }

    pub(super) fn is_in_group(&self, gid: u32) -> bool {
        gid == self.gid || self.groups.contains(&gid)
    }

    /// Whether a file's mode grants this access to the user.
    pub(super) fn may(&self, access: AccessFlags, file: &Status) -> bool {
        let granted = if file.uid == self.uid {
            file.mode >> 6
        } else if self.is_in_group(file.gid) {
            file.mode >> 3
        } else {
            file.mode
        };
        AccessFlags::from_bits_truncate(granted.cast_signed()).contains(access)
    }

    pub(super) fn may_write_in(&self, folder: &Status) -> bool {
        self.may(AccessFlags::W_OK | AccessFlags::X_OK, folder)
    }

    fn of_caller(accounts: &Accounts) -> Result<Self> {
        let uid = geteuid().as_raw();
        let mut identity = Self {
            uid,
            gid: getegid().as_raw(),
            groups: capabilities::groups()?,
            started_as: uid,
            ..Self::default()
        };
        let account = accounts.with_uid(uid);
        identity.take_account(account.as_ref());
        identity.starting_home = account.map(|account| account.home_field);
        Ok(identity)
    }

    fn take_wanted(&mut self, wanted: &Wanted, accounts: &Accounts, findings: &mut Findings) {
        let is_root = self.started_as == 0;
        if let Some(uid) = wanted.uid {
            if !is_root && uid != self.uid {
                let caller = self.uid;
                let message =
                    format!("started as uid {caller}, so it stays that user and not uid {uid}");
                return findings.note(Code::NotRoot, message);
            }
            let account = wanted.account.clone().or_else(|| accounts.with_uid(uid));
            self.uid = uid;
            self.take_account(account.as_ref());
            if is_root {
                self.gid = account.map_or(uid, |account| account.gid);
            }
        }
        if is_root {
            self.gid = wanted.gid.unwrap_or(self.gid);
        }
        if wanted.is_persons_choice {
            self.chosen_by = ChosenBy::Person;
        }
    }

    fn take_account(&mut self, account: Option<&Account>) {
        self.name = account.map(|account| account.name.clone());
        self.home = account.and_then(Account::home);
        self.former_uid = account
            .map(|account| account.uid)
            .filter(|&uid| uid != self.uid);
    }

    fn check_possible(&self, maps: &IdMaps, capabilities: u32) -> Result<()> {
        ensure!(
            maps.has_uid(self.uid) && maps.has_gid(self.gid),
            "cannot become {self}: this user namespace does not map those ids. Choose ids that it maps, \
             or give the host's user a range in /etc/subuid and /etc/subgid"
        );
        let mut needed = capabilities::SETGID;
        if self.drops() {
            needed |= capabilities::SETUID;
        }
        if capabilities & needed != needed {
            let Self { uid, gid, .. } = self;
            let flags =
                format!("add --cap-add SETUID --cap-add SETGID, or start with --user {uid}:{gid}");
            let pod = format!("set runAsUser: {uid} and runAsGroup: {gid}");
            let fix = host::engine().advise(&flags, &flags, &pod);
            bail!("cannot become {self}: root lacks CAP_SETUID or CAP_SETGID here. Fix: {fix}");
        }
        Ok(())
    }

    /// Leaves root's own groups behind, and joins those of the account and the device nodes.
    fn merge_groups(&mut self, accounts: &Accounts, maps: &IdMaps, nodes: &[DeviceNode]) {
        // Any setgroups call loses an unmapped group for good.
        let has_unmapped = self.groups.iter().any(|&gid| maps.is_unmapped_group(gid));
        let needs_unmapped =
            |node: &DeviceNode| maps.is_unmapped_group(node.gid) && !node.is_open_to_all();
        if maps.setgroups_denied || (has_unmapped && nodes.iter().any(needs_unmapped)) {
            return;
        }
        let roots = accounts.groups_of("root");
        self.groups
            .retain(|&gid| gid != 0 && !roots.contains(&gid) && !maps.is_unmapped_group(gid));
        for node in nodes {
            if node.gid != 0 && node.gid != maps.overflow_gid {
                self.groups.push(node.gid);
            }
        }
        if let Some(name) = &self.name {
            self.groups.extend(accounts.groups_of(name));
        }
        self.groups.retain(|&gid| maps.has_gid(gid));
        self.sets_groups = true;
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(out, "{name} ({}:{})", self.uid, self.gid),
            None => write!(out, "{}:{}", self.uid, self.gid),
        }
    }
}
