//! Names the folder that keeps this process from a path.

use crate::base::findings::Advice;
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access, geteuid};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

/// Explains why `path` is out of reach, if a folder on the way to it cannot be entered.
pub fn out_of_reach(path: &Path) -> Option<Advice> {
    let folder = blocking_folder(path)?;
    let found = folder.metadata().ok()?;
    let (path, folder) = (path.display(), folder.display());
    let cause = format!(
        "uid {} cannot enter {folder} (owner {}:{}, mode {:o}), on the way to {path}",
        geteuid(),
        found.uid(),
        found.gid(),
        found.mode() & 0o777
    );
    let fix = format!("use a place outside {folder}, or run chmod o+x {folder} in the Dockerfile");
    Some(Advice::new(cause, fix))
}

/// Symlinks are followed by hand: a virtual environment's `python` often leads into `/root`.
fn blocking_folder(path: &Path) -> Option<PathBuf> {
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..MAX_LINKS {
        let last_seen = path
            .ancestors()
            .find(|part| part.symlink_metadata().is_ok())?;
        let rest = path.strip_prefix(last_seen).ok()?;
        match last_seen.read_link() {
            Ok(target) => path = last_seen.parent()?.join(target).join(rest).iter().collect(),
            Err(_) if last_seen == path || !last_seen.is_dir() => return None,
            Err(_) => {
                let is_closed = access(last_seen, AccessFlags::X_OK) == Err(Errno::EACCES);
                return is_closed.then(|| last_seen.to_owned());
            }
        }
    }
    None
}
