//! Opens a path without letting a user other than root decide where it leads.

use crate::sys::files::{Status, status};
use anyhow::{Result, ensure};
use nix::errno::Errno;
use nix::fcntl::{OFlag, open, openat, readlinkat};
use nix::sys::stat::Mode;
use nix::sys::statvfs::{FsFlags, fstatvfs};
use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

const MAX_LINKS: u32 = 40;
pub const HANDLE: OFlag = OFlag::O_PATH
    .union(OFlag::O_NOFOLLOW)
    .union(OFlag::O_CLOEXEC);

/// The furthest part of a path that exists.
pub struct Resolved {
    pub handle: OwnedFd,
    pub status: Status,
    /// Without symlinks.
    pub path: PathBuf,
    /// The names that are left, last first.
    pub missing: Vec<OsString>,
    /// Whether only root could have changed the way here.
    pub is_trusted: bool,
    /// The folders on the way that another user could have moved there.
    pub movable_parents: Vec<Status>,
}

impl Resolved {
    pub fn exists(&self) -> bool {
        self.missing.is_empty()
    }

    /// Where the whole path leads.
    pub fn destination(&self) -> PathBuf {
        let mut path = self.path.clone();
        path.extend(self.missing.iter().rev());
        path
    }

    /// Whether only root can replace `entry` in the folder reached so far.
    fn protects(&self, entry: &Status) -> bool {
        if self.status.only_root_writes() {
            return true;
        }
        let is_sticky = self.status.uid == 0 && self.status.mode & libc::S_ISVTX != 0;
        let may_be_a_planted_link = entry.links > 1 && !entry.is(libc::S_IFDIR);
        if is_sticky && entry.uid == 0 && !may_be_a_planted_link {
            return true;
        }
        // A read-only mount may be writable elsewhere, so it vouches only for root's own symlinks.
        let is_anothers_symlink = entry.is(libc::S_IFLNK) && entry.uid != 0;
        !is_anothers_symlink && is_read_only(&self.handle)
    }

    fn follow(&mut self, name: &OsStr, symlink: &OwnedFd) -> Result<()> {
        ensure!(
            self.is_trusted,
            "{} is a symlink that a user other than root could have set",
            self.path.join(name).display()
        );
        let target = PathBuf::from(readlinkat(symlink, "")?);
        self.missing.extend(target.iter().rev().map(OsString::from));
        Ok(())
    }

    fn enter(&mut self, name: &OsStr, handle: OwnedFd, status: Status) -> Result<()> {
        if name == ".." {
            ensure!(
                self.is_trusted,
                "it leads up from {}, which a user other than root could move",
                self.path.display()
            );
            self.path.pop();
        } else if name != "." {
            self.path.push(name);
        }
        (self.handle, self.status) = (handle, status);
        Ok(())
    }
}

pub fn resolve(path: &Path) -> Result<Resolved> {
    let handle = open("/", HANDLE, Mode::empty())?;
    let names = path.iter().rev().filter(|name| *name != "/");
    let mut at = Resolved {
        status: status(&handle)?,
        handle,
        path: "/".into(),
        missing: names.map(OsString::from).collect(),
        is_trusted: true,
        movable_parents: Vec::new(),
    };
    let mut links = 0;
    while let Some(name) = at.missing.pop() {
        let handle = match openat(&at.handle, name.as_os_str(), HANDLE, Mode::empty()) {
            Err(Errno::ENOENT) => {
                at.missing.push(name);
                break;
            }
            opened => opened?,
        };
        let entry = status(&handle)?;
        if at.is_trusted {
            at.is_trusted = at.protects(&entry);
        } else {
            at.movable_parents.push(at.status);
        }
        if entry.is(libc::S_IFLNK) {
            links += 1;
            ensure!(links <= MAX_LINKS, Errno::ELOOP);
            at.follow(&name, &handle)?;
        } else {
            at.enter(&name, handle, entry)?;
        }
    }
    Ok(at)
}

/// Opens a folder for listing. A symlink is refused.
pub fn open_folder(parent: impl AsFd, name: &CStr) -> nix::Result<OwnedFd> {
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    openat(parent, name, flags, Mode::empty())
}

pub fn is_read_only(file: impl AsFd) -> bool {
    fstatvfs(file).is_ok_and(|found| found.flags().contains(FsFlags::ST_RDONLY))
}

/// The uid and gid of a path, if it exists.
pub fn owner_of(path: &Path) -> Result<Option<(u32, u32)>> {
    let found = resolve(path)?;
    Ok(found
        .exists()
        .then_some((found.status.uid, found.status.gid)))
}

/// Whether no user but root can have written `file`, or put it at `path`.
pub fn is_roots_alone(path: &Path, file: &File) -> bool {
    let Ok(path) = std::path::absolute(path) else {
        return false;
    };
    let (Ok(found), Ok(opened)) = (resolve(&path), status(file)) else {
        return false;
    };
    let is_protected = found.is_trusted && found.status.only_root_writes();
    opened.id == found.status.id && (is_protected || is_read_only(file))
}
