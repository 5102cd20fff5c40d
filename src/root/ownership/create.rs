//! Creates a folder that the user could not.

use crate::host::trusted_path::{HANDLE, Resolved};
use crate::sys::files::status;
use anyhow::{Result, ensure};
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{Mode, mkdirat, umask};

/// Creates the missing folders as root's.
pub fn missing_folders(folder: &mut Resolved) -> Result<()> {
    while let Some(name) = folder.missing.pop() {
        let name = name.as_os_str();
        ensure!(
            name != "..",
            "it leads through a folder that does not exist"
        );
        let mask = umask(Mode::empty());
        let made = mkdirat(&folder.handle, name, Mode::from_bits_truncate(0o755));
        umask(mask);
        if made != Err(Errno::EEXIST) {
            made?;
        }
        let flags = HANDLE | OFlag::O_DIRECTORY;
        folder.handle = openat(&folder.handle, name, flags, Mode::empty())?;
        if !folder.is_trusted {
            folder.movable_parents.push(folder.status);
        }
        folder.is_trusted &= folder.status.only_root_writes();
        folder.status = status(&folder.handle)?;
        folder.path.push(name);
    }
    Ok(())
}
