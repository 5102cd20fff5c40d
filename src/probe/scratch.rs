//! A probe's own temp folder. A compile that fails or is killed leaves its files behind, and they
//! must not fill the server's.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// Where MIOpen up to ROCm 7.1 locks its find-db, in the temp folder.
const LOCKS: &str = "miopen-lockfiles";

/// Removed when it is dropped.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new(temp: &Path) -> io::Result<Self> {
        Ok(Self(nix::unistd::mkdtemp(
            &temp.join("rocm-init-probe-XXXXXX"),
        )?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Lets the probe's MIOpen and the server's take the same locks.
    pub fn share_locks(&self) -> io::Result<()> {
        let shared = self.0.with_file_name(LOCKS);
        if fs::create_dir(&shared).is_ok() {
            // As MIOpen makes it, for every user of this temp folder.
            fs::set_permissions(&shared, Permissions::from_mode(0o777))?;
        }
        symlink(Path::new("..").join(LOCKS), self.0.join(LOCKS))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
