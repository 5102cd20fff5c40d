//! Which keyed folders are in use, and when each last was.
//!
//! A container holds a shared kernel lock for each key that it uses: one byte of one file, at the
//! place that the key names. The kernel drops the locks when the container ends, however it does.

use super::keys::FolderKey;
use nix::fcntl::{AT_FDCWD, FcntlArg, FdFlag, fcntl};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The number is the version of this way of locking.
const LOCK_FILE: &str = "in-use-1.lock";
/// Others hold a key alone only while they remove a few names.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(5);

pub struct Usage {
    file: File,
    held: Vec<FolderKey>,
    stamped: Vec<PathBuf>,
}

impl Usage {
    /// `None` if the lock file cannot be made in `folder`.
    pub fn begin(folder: &Path) -> Option<Self> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true);
        options.custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW);
        let path = folder.join(LOCK_FILE);
        let file = options.open(&path).or_else(|_| {
            fs::create_dir_all(folder)?;
            options.open(&path)
        });
        // Another user's file still takes a shared lock.
        file.map(Self::on).or_else(|_| Self::observe(folder)).ok()
    }

    /// Makes nothing, and so can never be alone with a key.
    pub fn observe(folder: &Path) -> io::Result<Self> {
        let (file, _) = crate::base::files::open(&folder.join(LOCK_FILE))?;
        Ok(Self::on(file))
    }

    fn on(file: File) -> Self {
        Self {
            file,
            held: Vec::new(),
            stamped: Vec::new(),
        }
    }

    /// Marks the folders with this key as in use, until the container ends.
    pub fn hold(&mut self, key: FolderKey) {
        if self.held.contains(&key) {
            return;
        }
        self.held.push(key);
        let deadline = Instant::now() + PATIENCE;
        while self.lock(key, libc::F_RDLCK) == Err(nix::Error::EAGAIN) && Instant::now() < deadline
        {
            std::thread::sleep(RETRY);
        }
    }

    /// Does `work` only if no other container holds the key, and lets none take it meanwhile.
    pub fn if_alone<T>(&self, key: FolderKey, work: impl FnOnce() -> T) -> Option<T> {
        self.lock(key, libc::F_WRLCK).ok()?;
        let result = work();
        let afterwards = if self.held.contains(&key) {
            libc::F_RDLCK
        } else {
            libc::F_UNLCK
        };
        let _ = self.lock(key, afterwards);
        Some(result)
    }

    /// Also true where locks do not work.
    pub fn is_held_by_others(&self, key: FolderKey) -> bool {
        let mut lock = byte_of(key, libc::F_WRLCK);
        let asked = fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut lock));
        asked.is_err() || libc::c_int::from(lock.l_type) != libc::F_UNLCK
    }

    /// Notes in the folder's mtime that it is used now, and again when rocm-init ends.
    pub fn stamp(&mut self, folder: &Path) {
        if touch(folder).is_ok() {
            self.stamped.push(folder.to_owned());
        }
    }

    pub fn hold_across_exec(&self) {
        let _ = fcntl(&self.file, FcntlArg::F_SETFD(FdFlag::empty()));
    }

    fn lock(&self, key: FolderKey, kind: libc::c_int) -> nix::Result<()> {
        fcntl(&self.file, FcntlArg::F_OFD_SETLK(&byte_of(key, kind))).map(drop)
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        for folder in &self.stamped {
            let _ = touch(folder);
        }
    }
}

fn byte_of(key: FolderKey, kind: libc::c_int) -> libc::flock {
    libc::flock {
        l_type: libc::c_short::try_from(kind).unwrap_or_default(),
        l_whence: 0,
        l_start: (key.0 >> 2).cast_signed(),
        l_len: 1,
        l_pid: 0,
    }
}

pub fn touch(path: &Path) -> nix::Result<()> {
    let now = &TimeSpec::UTIME_NOW;
    utimensat(AT_FDCWD, path, now, now, UtimensatFlags::NoFollowSymlink)
}
