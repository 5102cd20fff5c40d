//! Opens a path without letting a user other than root decide where it leads.

use crate::sys::files::{Status, status};
use anyhow::{Result, bail, ensure};
use nix::errno::Errno;
use nix::fcntl::{OFlag, open, openat, readlinkat};
use nix::sys::stat::Mode;
use nix::sys::statvfs::{FsFlags, fstatvfs};
use std::ffi::OsString;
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
    trusted: bool,
}

impl Resolved {
    pub fn exists(&self) -> bool {
        self.missing.is_empty()
    }

    /// Where the whole path leads.
    pub fn destination(&self) -> PathBuf {
        self.missing
            .iter()
            .rev()
            .fold(self.path.clone(), |path, name| path.join(name))
    }
}

pub fn resolve(path: &Path) -> Result<Resolved> {
    let handle = open("/", HANDLE, Mode::empty())?;
    let missing = path
        .iter()
        .rev()
        .filter(|name| *name != "/")
        .map(OsString::from)
        .collect();
    let mut at = Resolved {
        status: status(&handle)?,
        handle,
        path: "/".into(),
        missing,
        trusted: true,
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
        let found = status(&handle)?;
        let is_sticky = at.status.uid == 0 && at.status.mode & libc::S_ISVTX != 0;
        // A read-only mount may be writable elsewhere, so it vouches only for root's own symlinks.
        let is_fixed = || (found.uid == 0 || !found.is(libc::S_IFLNK)) && is_read_only(&at.handle);
        at.trusted = at.trusted
            && (at.status.only_root_writes()
                || (is_sticky && found.uid == 0 && (found.links == 1 || found.is(libc::S_IFDIR)))
                || is_fixed());
        if found.is(libc::S_IFLNK) {
            links += 1;
            if !at.trusted {
                bail!(
                    "{} is a symlink that a user other than root could have set",
                    at.path.join(name).display()
                );
            } else if links > MAX_LINKS {
                bail!(Errno::ELOOP);
            }
            at.missing.extend(
                Path::new(&readlinkat(&handle, "")?)
                    .iter()
                    .rev()
                    .map(OsString::from),
            );
            continue;
        }
        if name == ".." {
            ensure!(
                at.trusted,
                "it leads up from {}, which a user other than root could move",
                at.path.display()
            );
            at.path.pop();
        } else if name != "." {
            at.path.push(name);
        }
        (at.handle, at.status) = (handle, found);
    }
    Ok(at)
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
    let Ok(found) = std::path::absolute(path)
        .map_err(Into::into)
        .and_then(|path| resolve(&path))
    else {
        return false;
    };
    status(file).is_ok_and(|opened| opened.id == found.status.id)
        && (found.trusted && found.status.only_root_writes() || is_read_only(file))
}
