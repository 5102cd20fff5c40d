//! The note on a tree's top: whose it is, and when it was last checked. docs/security.md has the format.

use crate::host::FIRST_PERSONAL_UID;
use crate::root::Identity;
use crate::sys::files::{FileTime, Status, attribute, set_attribute, status};
use nix::errno::Errno;
use nix::unistd::{AccessFlags, Uid, setfsuid};
use std::ffi::CStr;
use std::os::fd::AsFd;

const NAME: &CStr = c"user.rocm-init.owner";
const ACL: &CStr = c"system.posix_acl_access";
/// Twice the longest step of the clock that stamps files, in nanoseconds.
pub const CLOCK_TICK: FileTime = 20_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Record {
    /// The uid and gid.
    pub ids: (u32, u32),
    /// Whether rocm-init gave the folder to that uid. If not, it may be a person's own.
    pub is_given: bool,
    /// While a given top changes hands: the uid that it comes from.
    pub from: Option<u32>,
    /// The last pass, if it left nothing wrong.
    pub pass: Option<Pass>,
}

/// When a pass began and ended, by the file system's own clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pass {
    pub began: FileTime,
    pub ended: FileTime,
}

impl Pass {
    /// Whether a folder has gained no entry since the pass began. A new entry moves both of its
    /// times, and the pass's own change of owner moves only one.
    pub fn covers(&self, folder: &Status) -> bool {
        folder.changed < self.began
            || (folder.modified < self.began && folder.changed <= self.ended)
    }

    /// The top changed once more, just after the end, when the record was written on it.
    pub fn covers_top(&self, top: &Status) -> bool {
        top.modified < self.began && top.changed <= self.ended + CLOCK_TICK
    }
}

impl Record {
    pub fn read(top: impl AsFd) -> Option<Self> {
        Self::parse(str::from_utf8(&attribute(top, NAME).ok()?).ok()?)
    }

    /// Whether rocm-init gave this folder to the uid that owns it. Whoever can write to a folder can
    /// write its record, so the server is not believed about a folder of someone else's.
    pub fn proves_given(&self, top: impl AsFd, seen: &Status, user: &Identity) -> bool {
        let has_acl =
            || seen.mode & libc::S_IWGRP != 0 && attribute(top, ACL) != Err(Errno::ENODATA);
        let may_be_forged =
            || seen.uid != user.uid && (user.may(AccessFlags::W_OK, seen) || has_acl());
        let names_owner = self.ids.0 == seen.uid || self.from == Some(seen.uid);
        self.is_given && names_owner && !may_be_forged()
    }

    fn parse(text: &str) -> Option<Self> {
        let words: Vec<_> = text.split([' ', ':']).collect();
        let ids = (words.get(1)?.parse().ok()?, words.get(2)?.parse().ok()?);
        let is_given = match (words[0], words.get(3)) {
            // Version 1 does not tell, but a service's uid came by its folder through rocm-init.
            ("1", _) => ids.0 < FIRST_PERSONAL_UID,
            ("2", Some(&origin)) => origin == "given",
            _ => return None,
        };
        let from = match words[3..] {
            [_, uid] => uid.parse().ok(),
            _ => None,
        };
        let pass = match words[3..] {
            [_, began, ended] => Some(Pass {
                began: began.parse::<i64>().ok()?.into(),
                ended: ended.parse::<i64>().ok()?.into(),
            }),
            _ => None,
        };
        Some(Self {
            ids,
            is_given,
            from,
            pass,
        })
    }

    /// A failure, as on a full disk, costs only another pass at the next start.
    pub fn write(&self, top: impl AsFd) {
        let (uid, gid) = self.ids;
        let origin = if self.is_given { "given" } else { "own" };
        let mut text = format!("2 {uid}:{gid} {origin}");
        if let Some(Pass { began, ended }) = self.pass {
            text += &format!(" {began} {ended}");
        } else if let Some(from) = self.from {
            text += &format!(" {from}");
        }
        let write = || set_attribute(&top, NAME, text.as_bytes());
        // Without CAP_DAC_OVERRIDE or CAP_FOWNER, only the owner may write it.
        if let Err(Errno::EACCES | Errno::EPERM) = write()
            && let Ok(seen) = status(&top)
        {
            let caller = setfsuid(Uid::from_raw(seen.uid));
            let _ = write();
            setfsuid(caller);
        }
    }

    /// Makes the next start check everything, but keeps whose the folder is.
    pub fn forget_pass(mut self, top: impl AsFd) {
        if self.pass.take().is_some() {
            self.write(top);
        }
    }
}
