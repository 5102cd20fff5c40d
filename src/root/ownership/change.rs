//! Changes the owner of one entry, so that no race can turn the change on another file.

use super::rule::Rule;
use crate::host::trusted_path::HANDLE;
use crate::sys::files::{FileId, Status, status, status_at};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, openat};
use nix::sys::stat::Mode;
use nix::unistd::{Gid, Uid, fchownat};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

/// With this many failures and no success, the file system refuses them all.
const HOPELESS_FAILURES: usize = 1000;
/// Twice the longest step of the clock that stamps files.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// What a pass did.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub changed: usize,
    pub failed: usize,
    pub first_errno: Option<i32>,
    /// Files left alone because they also have a name outside the tree.
    pub linked_outside: usize,
}

/// The names met so far of a file with several, valid while its change time stays the same.
struct Links {
    changed: (i64, u32),
    names: HashSet<(FileId, CString)>,
}

pub struct Changer<'rule> {
    pub rule: &'rule Rule<'rule>,
    changed: AtomicUsize,
    failed: AtomicUsize,
    first_errno: OnceLock<Errno>,
    links: Mutex<HashMap<FileId, Links>>,
}

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'rule> Changer<'rule> {
    pub fn new(rule: &'rule Rule<'rule>) -> Self {
        Self {
            rule,
            changed: 0.into(),
            failed: 0.into(),
            first_errno: OnceLock::new(),
            links: Mutex::default(),
        }
    }

    /// Changes a wrong entry that is no folder, and tells whether it did. In a `sealed` folder only
    /// root can swap a name, so the name is enough.
    pub fn change_file(
        &self,
        folder: &OwnedFd,
        folder_id: FileId,
        sealed: bool,
        name: &CStr,
        seen: &Status,
    ) -> nix::Result<bool> {
        if seen.links > 1 {
            outlast_clock_tick(folder, name, seen)?;
            if !self.is_last_link(folder_id, name, seen) {
                return Ok(false);
            }
        } else if sealed {
            return self.chown(folder, name).map(|()| true);
        }
        let file = openat(folder, name, HANDLE, Mode::empty())?;
        // A link or unlink since the first look has changed the count or the time. A second look by
        // name shows that the one name is still here, and that it was not a second name just removed.
        if status(&file)? != *seen || status_at(folder, name)? != *seen {
            return Err(Errno::EAGAIN);
        }
        self.chown(&file, c"").map(|()| true)
    }

    pub fn change_opened(&self, file: impl AsFd) {
        self.count(self.chown(file, c"").map(|()| 1));
    }

    fn chown(&self, at: impl AsFd, name: &CStr) -> nix::Result<()> {
        let (uid, gid) = (Uid::from_raw(self.rule.uid), Gid::from_raw(self.rule.gid));
        fchownat(
            at,
            name,
            Some(uid),
            Some(gid),
            AtFlags::AT_SYMLINK_NOFOLLOW | AtFlags::AT_EMPTY_PATH,
        )
    }

    fn is_last_link(&self, folder: FileId, name: &CStr, seen: &Status) -> bool {
        let mut all = lock(&self.links);
        let links = all.entry(seen.id).or_insert_with(|| Links {
            changed: seen.changed,
            names: HashSet::new(),
        });
        if links.changed != seen.changed {
            *links = Links {
                changed: seen.changed,
                names: HashSet::new(),
            };
        }
        links.names.insert((folder, name.to_owned()));
        links.names.len() >= seen.links as usize && all.remove(&seen.id).is_some()
    }

    /// Adds changes or a failure. An entry that vanished is neither.
    pub fn count(&self, result: nix::Result<usize>) {
        match result {
            Ok(0) | Err(Errno::ENOENT) => {}
            Ok(changed) => drop(self.changed.fetch_add(changed, Relaxed)),
            Err(errno) => {
                self.failed.fetch_add(1, Relaxed);
                self.first_errno.get_or_init(|| errno);
            }
        }
    }

    pub fn is_hopeless(&self) -> bool {
        self.failed.load(Relaxed) >= HOPELESS_FAILURES && self.changed.load(Relaxed) == 0
    }

    pub fn tally(&self) -> Tally {
        Tally {
            changed: self.changed.load(Relaxed),
            failed: self.failed.load(Relaxed),
            first_errno: self.first_errno.get().map(|&errno| errno as i32),
            linked_outside: lock(&self.links).len(),
        }
    }
}

/// A rename within the tick of a file's last change leaves its time alone, so one name could be
/// counted twice. After this, any rename shows.
fn outlast_clock_tick(folder: &OwnedFd, name: &CStr, seen: &Status) -> nix::Result<()> {
    let changed = Duration::new(seen.changed.0.try_into().unwrap_or(0), seen.changed.1);
    let age = SystemTime::UNIX_EPOCH
        .elapsed()
        .ok()
        .and_then(|now| now.checked_sub(changed));
    if let Some(rest) = age.and_then(|age| CLOCK_TICK.checked_sub(age)) {
        std::thread::sleep(rest);
    }
    if status_at(folder, name)? == *seen {
        Ok(())
    } else {
        Err(Errno::EAGAIN)
    }
}
