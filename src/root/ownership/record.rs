//! The note on a tree's top that a full pass finished: `VERSION UID:GID[ links]`.

use super::rule::Rule;
use crate::sys::files::{attribute, set_attribute};
use nix::errno::Errno;
use nix::unistd::{Uid, setfsuid};
use std::ffi::CStr;
use std::os::fd::OwnedFd;

const NAME: &CStr = c"user.rocm-init.owner";
const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Record {
    /// None, or one for another identity or version.
    Missing,
    /// The file system has no extended attributes.
    Unsupported,
    Done {
        left_linked_files: bool,
    },
}

fn text(rule: &Rule<'_>, left_linked_files: bool) -> Vec<u8> {
    format!(
        "{VERSION} {}:{}{}",
        rule.uid,
        rule.gid,
        if left_linked_files { " links" } else { "" }
    )
    .into_bytes()
}

pub fn read(top: &OwnedFd, rule: &Rule<'_>) -> Record {
    match attribute(top, NAME) {
        Ok(value) if value == text(rule, false) => Record::Done {
            left_linked_files: false,
        },
        Ok(value) if value == text(rule, true) => Record::Done {
            left_linked_files: true,
        },
        Err(Errno::EOPNOTSUPP) => Record::Unsupported,
        _ => Record::Missing,
    }
}

pub fn write(top: &OwnedFd, rule: &Rule<'_>, left_linked_files: bool) {
    set(top, rule, Some(&text(rule, left_linked_files)));
}

pub fn remove(top: &OwnedFd, rule: &Rule<'_>) {
    set(top, rule, None);
}

/// A failure, as on a full disk, costs only another pass at the next start.
fn set(top: &OwnedFd, rule: &Rule<'_>, value: Option<&[u8]>) {
    // Without CAP_DAC_OVERRIDE or CAP_FOWNER, only the new owner may write it.
    if matches!(
        set_attribute(top, NAME, value),
        Err(Errno::EACCES | Errno::EPERM)
    ) {
        let root = setfsuid(Uid::from_raw(rule.uid));
        let _ = set_attribute(top, NAME, value);
        setfsuid(root);
    }
}
