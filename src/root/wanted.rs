//! The ids that the settings ask for. `user-from` beats PUID and PGID, which beat `user`.

use crate::environment::Environment;
use crate::host::accounts::{Account, Accounts};
use crate::host::trusted_path;
use crate::settings::Settings;
use crate::settings::user::{self as spec, Id};
use anyhow::{Context as _, Result, bail};

/// An id that is `None` was not asked for.
#[derive(Default)]
pub struct Wanted {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    /// The account that `user` names. It keeps its name and home when its ids are replaced.
    pub account: Option<Account>,
    /// Whether PUID or `user-from` gave the uid. Those are a person's word, and `user` is the image's.
    pub is_persons_choice: bool,
    pub pgid: Option<u32>,
}

impl Wanted {
    pub fn read(
        settings: &Settings,
        environment: &Environment,
        accounts: &Accounts,
        is_root: bool,
    ) -> Result<Self> {
        let mut wanted = Self::default();
        wanted.apply_user(settings, accounts)?;
        // Naming root is the way to switch PUID and PGID off.
        if wanted.uid != Some(0) {
            wanted.apply_variables(environment)?;
        }
        match wanted.apply_user_from(settings) {
            // Only root can act on it, so it stops nobody else.
            Err(error) if is_root => Err(error),
            _ => Ok(wanted),
        }
    }

    fn apply_user(&mut self, settings: &Settings, accounts: &Accounts) -> Result<()> {
        let spec = settings.user.clone().unwrap_or_default();
        let unknown = |name: &str, file: &str| {
            format!(
                "bad value {name:?} in {}: {file} has no such name; use one that it has, or a number",
                settings.origin.user
            )
        };
        match spec.user {
            Some(Id::Name(name)) => {
                let account = accounts.named(&name);
                let account = account.with_context(|| unknown(&name, "/etc/passwd"))?;
                self.uid = Some(account.uid);
                self.account = Some(account);
            }
            Some(Id::Number(uid)) => {
                self.uid = Some(uid);
                self.account = accounts.with_uid(uid);
            }
            None => {}
        }
        self.gid = match spec.group {
            Some(Id::Name(name)) => {
                let gid = accounts.group(&name);
                Some(gid.with_context(|| unknown(&name, "/etc/group"))?)
            }
            Some(Id::Number(gid)) => Some(gid),
            None => None,
        };
        Ok(())
    }

    fn apply_variables(&mut self, environment: &Environment) -> Result<()> {
        if let Some(uid) = spec::variable(environment, "PUID", spec::number)? {
            self.uid = Some(uid);
            self.is_persons_choice = true;
        }
        self.pgid = spec::variable(environment, "PGID", spec::number)?;
        self.gid = self.pgid.or(self.gid);
        Ok(())
    }

    fn apply_user_from(&mut self, settings: &Settings) -> Result<()> {
        let Some(path) = &settings.user_from else {
            return Ok(());
        };
        let bad_value = || format!("bad value {path:?} in {}", settings.origin.user_from);
        match trusted_path::owner_of(path).with_context(bad_value)? {
            Some((uid, gid)) if uid != 0 => {
                (self.uid, self.gid) = (Some(uid), Some(gid));
                self.is_persons_choice = true;
                // Root's name, home and groups go to nobody else.
                self.account.take_if(|account| account.uid == 0);
            }
            _ if self.uid.is_some() => {}
            _ => bail!(
                "{}: it is missing or root's, so it names no user; also set ROCM_INIT_USER",
                bad_value()
            ),
        }
        Ok(())
    }
}
