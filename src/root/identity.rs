//! Who the server will be.

use super::Code;
use super::accounts::{Account, Accounts};
use crate::base::findings::Findings;
use crate::environment::Environment;
use crate::host::nodes::DeviceNode;
use crate::host::{self, IdMaps, trusted_path};
use crate::settings::Settings;
use crate::settings::user::{self as spec, Id};
use crate::sys::capabilities;
use anyhow::{Context as _, Result, bail, ensure};
use nix::unistd::{Gid, getegid, geteuid, getgroups};
use serde::Serialize;
use std::path::PathBuf;

#[derive(Debug, Serialize)]
pub struct Identity {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    /// The account's name and home, if there is an account.
    pub name: Option<String>,
    pub home: Option<PathBuf>,
    pub started_as: u32,
    #[serde(skip)]
    pub user_namespace: bool,
    /// The account's own uid, where PUID or `user-from` replaced it.
    #[serde(skip)]
    pub former_uid: Option<u32>,
    #[serde(skip)]
    pub overflow_gid: u32,
    #[serde(skip)]
    pub(super) sets_groups: bool,
    #[serde(skip)]
    pub(super) umask: Option<u32>,
}

/// The ids that the settings ask for.
struct Wanted {
    uid: u32,
    gid: u32,
    account: Option<Account>,
}

impl Identity {
    pub(super) fn plan(
        settings: &Settings,
        environment: &Environment,
        nodes: &[DeviceNode],
        findings: &mut Findings,
    ) -> Result<Self> {
        let umask = spec::variable(environment, "UMASK", spec::umask)?;
        let (caller, accounts) = ((geteuid().as_raw(), getegid().as_raw()), Accounts::read());
        let mut wanted = Wanted::read(settings, environment, &accounts, caller)?;
        if caller.0 != 0 && wanted.uid != caller.0 {
            let message = format!(
                "started as uid {}, so it stays that user and not uid {}",
                caller.0, wanted.uid
            );
            findings.note(Code::NotRoot, message);
            wanted.account = accounts.user(&Id::Number(caller.0));
        }
        let (uid, gid) = if caller.0 == 0 {
            (wanted.uid, wanted.gid)
        } else {
            caller
        };
        let changes = (uid, gid) != caller;
        // Most starts that keep their ids can do without the maps.
        let maps = if changes || !nodes.is_empty() {
            IdMaps::read()
        } else {
            IdMaps::default()
        };
        let account = wanted.account;
        let mut identity = Self {
            uid,
            gid,
            groups: getgroups()?.into_iter().map(Gid::as_raw).collect(),
            former_uid: account
                .as_ref()
                .map(|account| account.uid)
                .filter(|&former| former != uid),
            home: account.as_ref().and_then(|account| account.home.clone()),
            name: account.map(|account| account.name),
            started_as: caller.0,
            user_namespace: maps.is_user_namespace(),
            overflow_gid: maps.overflow_gid,
            sets_groups: false,
            umask,
        };
        if changes {
            identity.check_possible(&maps)?;
        }
        if identity.drops() {
            identity.merge_groups(&accounts, &maps, nodes);
        }
        Ok(identity)
    }

    pub fn drops(&self) -> bool {
        self.started_as == 0 && self.uid != 0
    }

    fn check_possible(&self, maps: &IdMaps) -> Result<()> {
        ensure!(
            maps.has_uid(self.uid) && maps.has_gid(self.gid),
            "cannot become {self}: this user namespace does not map those ids. Choose ids that it maps, \
             or give the host's user a range in /etc/subuid and /etc/subgid"
        );
        let needed = capabilities::SETGID
            | if self.drops() {
                capabilities::SETUID
            } else {
                0
            };
        if capabilities::effective()? & needed != needed {
            let flags = format!(
                "add --cap-add SETUID --cap-add SETGID, or start with --user {}:{}",
                self.uid, self.gid
            );
            let pod = format!("set runAsUser: {} and runAsGroup: {}", self.uid, self.gid);
            let fix = host::engine().advise(&flags, &flags, &pod);
            bail!("cannot become {self}: root lacks CAP_SETUID or CAP_SETGID here. Fix: {fix}");
        }
        Ok(())
    }

    fn merge_groups(&mut self, accounts: &Accounts, maps: &IdMaps, nodes: &[DeviceNode]) {
        let is_unmapped = |gid: u32| maps.is_user_namespace() && gid == maps.overflow_gid;
        // Any setgroups call loses an unmapped group for good.
        let rests_on_unmapped = self.groups.iter().any(|&gid| is_unmapped(gid))
            && nodes
                .iter()
                .any(|node| is_unmapped(node.gid) && !node.is_open_to_all());
        if maps.setgroups_denied || rests_on_unmapped {
            return;
        }
        let roots = accounts.groups_of("root");
        self.groups
            .retain(|&gid| gid != 0 && !is_unmapped(gid) && !roots.contains(&gid));
        self.groups.extend(
            nodes
                .iter()
                .map(|node| node.gid)
                .filter(|&gid| gid != 0 && gid != maps.overflow_gid),
        );
        self.groups
            .extend(self.name.iter().flat_map(|name| accounts.groups_of(name)));
        self.groups.push(self.gid);
        self.groups.retain(|&gid| maps.has_gid(gid));
        self.groups.sort_unstable();
        self.groups.dedup();
        self.sets_groups = true;
    }
}

impl Wanted {
    fn read(
        settings: &Settings,
        environment: &Environment,
        accounts: &Accounts,
        caller: (u32, u32),
    ) -> Result<Self> {
        let spec = settings.user.clone().unwrap_or_default();
        let unknown = |name: &str, file: &str| {
            format!(
                "bad value {name:?} in {}: {file} has no such name; use one that it has, or a number",
                settings.origin.user
            )
        };
        let named = match &spec.user {
            Some(id @ Id::Name(name)) => Some(
                accounts
                    .user(id)
                    .with_context(|| unknown(name, "/etc/passwd"))?,
            ),
            Some(id) => accounts.user(id),
            None => None,
        };
        let mut uid = if let Some(Id::Number(uid)) = spec.user {
            Some(uid)
        } else {
            named.as_ref().map(|account| account.uid)
        };
        let mut gid = match &spec.group {
            Some(Id::Name(name)) => Some(
                accounts
                    .group(name)
                    .with_context(|| unknown(name, "/etc/group"))?,
            ),
            Some(Id::Number(gid)) => Some(*gid),
            None => None,
        };
        let named = named.filter(|account| account.uid != 0 || settings.user_from.is_none());
        if uid != Some(0) {
            uid = spec::variable(environment, "PUID", spec::number)?.or(uid);
            gid = spec::variable(environment, "PGID", spec::number)?.or(gid);
        }
        if let Some(path) = &settings.user_from {
            let bad = || format!("bad value {path:?} in {}", settings.origin.user_from);
            // Only root can act on it, so it stops nobody else.
            match trusted_path::owner_of(path) {
                Ok(Some(owner)) if owner.0 != 0 => (uid, gid) = (Some(owner.0), Some(owner.1)),
                Err(error) if caller.0 == 0 => return Err(error.context(bad())),
                _ if uid.is_some() || caller.0 != 0 => {}
                _ => bail!(
                    "{}: it is missing or root's, so it names no user; also set ROCM_INIT_USER",
                    bad()
                ),
            }
        }
        let account = named.or_else(|| accounts.user(&Id::Number(uid.unwrap_or(caller.0))));
        let own_gid = uid.map_or(caller.1, |uid| {
            account.as_ref().map_or(uid, |account| account.gid)
        });
        Ok(Self {
            uid: uid.unwrap_or(caller.0),
            gid: gid.unwrap_or(own_gid),
            account,
        })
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
