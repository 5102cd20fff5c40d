//! `/etc/passwd` and `/etc/group`, read without NSS. A missing file holds no account.

use crate::base::files;
use crate::settings::user::{self as spec, Id};
use std::cell::LazyCell;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    /// `None` for the placeholders that mean "no home".
    pub home: Option<PathBuf>,
}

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

    /// The first line that matches.
    pub fn user(&self, id: &Id) -> Option<Account> {
        rows(&self.users).find_map(|[name, _, uid, gid, _, home]| {
            let (uid, gid) = (spec::number(uid).ok()?, spec::number(gid).ok()?);
            let matches = match id {
                Id::Number(wanted) => uid == *wanted,
                Id::Name(wanted) => name == wanted,
            };
            // Podman and CRI-O invent an account for a bare number, with the working folder as its home.
            let is_invented = name.parse() == Ok(uid);
            let has_home = !is_invented
                && home.starts_with('/')
                && !["/", "/nonexistent", "/dev/null"].contains(&home);
            matches.then(|| Account {
                name: name.to_owned(),
                uid,
                gid,
                home: has_home.then(|| home.into()),
            })
        })
    }

    pub fn group(&self, wanted: &str) -> Option<u32> {
        rows(&self.groups)
            .filter(|[name, _, _]| *name == wanted)
            .find_map(|[_, _, gid]| spec::number(gid).ok())
    }

    /// The groups that list this name as a member.
    pub fn groups_of(&self, member: &str) -> Vec<u32> {
        let joined = rows(&self.groups)
            .filter(|[_, _, _, members]| members.split(',').any(|name| name.trim() == member));
        joined
            .filter_map(|[_, _, gid, _]| spec::number(gid).ok())
            .collect()
    }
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
