//! Changes the owner of one entry, so that no race can turn the change on another file.

use super::Mode;
use super::record::{CLOCK_TICK, Pass};
use super::rule::Rule;
use crate::base::queue::lock;
use crate::host::mounts;
use crate::host::trusted_path::HANDLE;
use crate::sys::files::{FileId, FileTime, Status, status, status_at};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::Mode as FileMode;
use nix::unistd::{Gid, Uid, fchownat};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

/// With this many failures and no success, the file system refuses them all.
const MAX_FAILURES: usize = 1000;

/// What a pass did.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub changed: usize,
    /// The size of the changed files, if they were copied from the image.
    pub copied_bytes: u64,
    pub failed: usize,
    pub first_errno: Option<i32>,
    /// Files newly left alone because they also have a name outside the tree.
    pub linked_outside: usize,
}

/// Where a file's name is.
pub struct Parent {
    pub descriptor: OwnedFd,
    pub id: FileId,
    /// Whether only root can swap a name in it.
    pub is_sealed: bool,
}

/// The names met so far of a file with several, valid while its change time stays the same.
#[derive(Default)]
struct Links {
    changed: FileTime,
    names: HashSet<(FileId, CString)>,
}

pub struct Changer<'start> {
    pub rule: &'start Rule<'start>,
    mode: Mode,
    last_pass: Option<Pass>,
    is_on_overlay: bool,
    changed: AtomicUsize,
    bytes: AtomicU64,
    failed: AtomicUsize,
    first_errno: OnceLock<Errno>,
    links: Mutex<HashMap<FileId, Links>>,
}

impl<'start> Changer<'start> {
    pub fn new(rule: &'start Rule<'start>, mode: Mode, last_pass: Option<Pass>) -> Self {
        Self {
            rule,
            mode,
            last_pass,
            is_on_overlay: mounts::containing(rule.top).is_some_and(|mount| mount.is_overlay),
            changed: 0.into(),
            bytes: 0.into(),
            failed: 0.into(),
            first_errno: OnceLock::new(),
            links: Mutex::default(),
        }
    }

    /// Changes an open folder, if it is wrong.
    pub fn change_folder(&self, folder: impl AsFd, seen: &Status) {
        if self.rule.is_wrong(seen) {
            self.note(self.chown(folder, c"", seen));
        }
    }

    /// Changes an entry that is no folder, if it is wrong.
    pub fn change_file(&self, parent: &Parent, name: &CStr, seen: &Status) {
        if !self.rule.is_wrong(seen) || self.rule.is_mount(seen) {
            return;
        }
        self.note(if seen.links > 1 {
            self.change_linked(parent, name, seen)
        } else if parent.is_sealed {
            self.chown(&parent.descriptor, name, seen)
        } else {
            self.change_if_same(parent, name, seen)
        });
    }

    fn change_if_same(&self, parent: &Parent, name: &CStr, seen: &Status) -> nix::Result<()> {
        let file = openat(&parent.descriptor, name, HANDLE, FileMode::empty())?;
        // A link or unlink since the first look has changed the count or the time. A second look by
        // name shows that the one name is still here, and that it was not a second name just removed.
        if status(&file)? != *seen || status_at(&parent.descriptor, name)? != *seen {
            return Err(Errno::EAGAIN);
        }
        self.chown(&file, c"", seen)
    }

    /// A file with several names changes when the last of them is met.
    fn change_linked(&self, parent: &Parent, name: &CStr, seen: &Status) -> nix::Result<()> {
        let mut seen = *seen;
        if self.is_on_overlay && !self.was_left_before(seen.changed) {
            if self.mode == Mode::Inspect {
                return self.chown(&parent.descriptor, name, &seen);
            }
            seen = copy_up(parent, name, &seen)?;
        }
        if seen.links > 1 && self.mode == Mode::Apply {
            outlast_clock_tick(parent, name, &seen)?;
        }
        if self.rule.is_wrong(&seen) && self.is_last_name(parent, name, &seen) {
            self.change_if_same(parent, name, &seen)?;
        }
        Ok(())
    }

    fn is_last_name(&self, parent: &Parent, name: &CStr, seen: &Status) -> bool {
        let mut files = lock(&self.links);
        let links = files.entry(seen.id).or_default();
        if links.changed != seen.changed {
            links.changed = seen.changed;
            links.names.clear();
        }
        links.names.insert((parent.id, name.to_owned()));
        let is_last = links.names.len() >= seen.links as usize;
        if is_last {
            files.remove(&seen.id);
        }
        is_last
    }

    fn was_left_before(&self, changed: FileTime) -> bool {
        self.last_pass.is_some_and(|pass| changed < pass.began)
    }

    /// A group that the user is in stays: others may share the file through it.
    fn chown(&self, at: impl AsFd, name: &CStr, seen: &Status) -> nix::Result<()> {
        let user = self.rule.user;
        let gid = (!user.is_in_group(seen.gid)).then_some(Gid::from_raw(user.gid));
        if self.mode == Mode::Apply {
            let flags = AtFlags::AT_SYMLINK_NOFOLLOW | AtFlags::AT_EMPTY_PATH;
            fchownat(at, name, Some(Uid::from_raw(user.uid)), gid, flags)?;
        }
        self.changed.fetch_add(1, Relaxed);
        if self.is_on_overlay && seen.is(libc::S_IFREG) {
            self.bytes.fetch_add(seen.size, Relaxed);
        }
        Ok(())
    }

    /// Counts a failure. An entry that vanished is none.
    pub fn note<T>(&self, result: nix::Result<T>) -> Option<T> {
        if let Err(errno) = result
            && errno != Errno::ENOENT
        {
            self.failed.fetch_add(1, Relaxed);
            self.first_errno.get_or_init(|| errno);
        }
        result.ok()
    }

    /// Whether the rest of the tree could not alter the outcome.
    pub fn has_seen_enough(&self) -> bool {
        let changed = self.changed.load(Relaxed);
        match self.mode {
            Mode::Inspect => changed > 0,
            Mode::Apply => changed == 0 && self.failed.load(Relaxed) >= MAX_FAILURES,
        }
    }

    pub fn tally(&self) -> Tally {
        let is_new = |links: &&Links| !self.was_left_before(links.changed);
        Tally {
            changed: self.changed.load(Relaxed),
            copied_bytes: self.bytes.load(Relaxed),
            failed: self.failed.load(Relaxed),
            first_errno: self.first_errno.get().map(|&errno| errno as i32),
            linked_outside: lock(&self.links).values().filter(is_new).count(),
        }
    }
}

/// An overlay copies an image's file one name at a time, and each copy is a file of its own. An open
/// for writing makes that copy, and does nothing to a file that is in the writable layer already.
fn copy_up(parent: &Parent, name: &CStr, seen: &Status) -> nix::Result<Status> {
    if seen.is(libc::S_IFREG) {
        let flags = OFlag::O_WRONLY | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        let _ = openat(&parent.descriptor, name, flags, FileMode::empty());
    }
    let found = status_at(&parent.descriptor, name)?;
    if found.mode == seen.mode {
        Ok(found)
    } else {
        Err(Errno::EAGAIN)
    }
}

/// A rename within the tick of a file's last change leaves its time alone, so one name could be
/// counted twice. After this, any rename shows.
fn outlast_clock_tick(parent: &Parent, name: &CStr, seen: &Status) -> nix::Result<()> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let age = now.cast_signed() - seen.changed;
    if (0..CLOCK_TICK).contains(&age) {
        let rest = u64::try_from(CLOCK_TICK - age).unwrap_or_default();
        std::thread::sleep(Duration::from_nanos(rest));
    }
    if status_at(&parent.descriptor, name)? == *seen {
        Ok(())
    } else {
        Err(Errno::EAGAIN)
    }
}
