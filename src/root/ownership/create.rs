//! Creates a folder that the user could not.

use crate::host::trusted_path::{HANDLE, Resolved};
use crate::sys::files::status;
use anyhow::{Result, bail};
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{Mode, mkdirat, umask};

/// Creates the missing folders as root's.
pub fn missing_folders(mut path: Resolved) -> Result<Resolved> {
    while let Some(name) = path.missing.pop() {
        if name == ".." {
            bail!("it leads through a folder that does not exist");
        }
        let mask = umask(Mode::empty());
        let made = mkdirat(
            &path.handle,
            name.as_os_str(),
            Mode::from_bits_truncate(0o755),
        );
        umask(mask);
        made.or_else(|errno| {
            if errno == Errno::EEXIST {
                Ok(())
            } else {
                Err(errno)
            }
        })?;
        path.handle = openat(
            &path.handle,
            name.as_os_str(),
            HANDLE | OFlag::O_DIRECTORY,
            Mode::empty(),
        )?;
        path.path.push(name);
    }
    path.status = status(&path.handle)?;
    Ok(path)
}
