//! `/etc/passwd` and `/etc/group`, read without NSS. A missing file holds no account.

use crate::base::files;
use std::cell::LazyCell;
use std::path::PathBuf;

/// Home fields that mean "no home".
const NO_HOME: [&str; 3] = ["/", "/nonexistent", "/dev/null"];

#[derive(Clone, Debug)]
pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    /// What an engine sets HOME to.
    pub home_field: PathBuf,
}

impl Account {
    pub fn home(&self) -> Option<PathBuf> {
        // Podman and CRI-O invent an account for a bare number, with the working folder as its home.
        let is_invented = self.name.parse() == Ok(self.uid);
        let is_placeholder = NO_HOME
            .iter()
            .any(|none| self.home_field.as_os_str() == *none);
        let has_home = self.home_field.is_absolute() && !is_invented && !is_placeholder;
        has_home.then(|| self.home_field.clone())
    }
}

/// Where several lines match, the first counts.
pub struct Accounts {
    users: String,
    groups: LazyCell<String>,
}

impl Accounts {
    pub fn read() -> Self {
        Self {
            users: files::read("/etc/passwd").unwrap_or_default(),
            groups: LazyCell::new(|| files::read("/etc/group").unwrap_or_default()),
        }
    }

    pub fn named(&self, name: &str) -> Option<Account> {
        self.all().find(|account| account.name == name)
    }

    pub fn with_uid(&self, uid: u32) -> Option<Account> {
        self.all().find(|account| account.uid == uid)
    }

    fn all(&self) -> impl Iterator<Item = Account> {
        rows(&self.users).filter_map(|[name, _, uid, gid, _, home]| {
            Some(Account {
                name: name.to_owned(),
                uid: id(uid)?,
                gid: id(gid)?,
                home_field: home.into(),
            })
        })
    }

    pub fn group(&self, wanted: &str) -> Option<u32> {
        rows(&self.groups)
            .filter(|[name, _, _]| *name == wanted)
            .find_map(|[_, _, gid]| id(gid))
    }

    /// The groups that list this name as a member.
    pub fn groups_of(&self, member: &str) -> Vec<u32> {
        rows(&self.groups)
            .filter(|[_, _, _, members]| members.split(',').any(|name| name.trim() == member))
            .filter_map(|[_, _, gid, _]| id(gid))
            .collect()
    }
}

/// To the kernel, the largest number means "leave the id as it is".
fn id(field: &str) -> Option<u32> {
    field.parse().ok().filter(|&id| id != u32::MAX)
}

/// The first fields of each line. Missing ones are empty.
fn rows<const FIELDS: usize>(file: &str) -> impl Iterator<Item = [&str; FIELDS]> {
    file.trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#'))
        .map(|line| {
            let mut fields = line.split(':');
            std::array::from_fn(|_| fields.next().unwrap_or_default())
        })
}
