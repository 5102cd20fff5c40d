//! Which entries of a tree are wrong.

use crate::host::mounts;
use crate::sys::files::Status;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;

pub struct Rule<'top> {
    pub uid: u32,
    pub gid: u32,
    /// Outside declared volumes, only these owners lose a file.
    pub only_from: Option<[u32; 2]>,
    pub top: &'top Path,
    pub top_device: u64,
    pub mount_roots: OnceLock<Vec<(u64, u64)>>,
}

impl Rule<'_> {
    pub fn is_wrong(&self, entry: &Status) -> bool {
        let has_wrong_owner = match self.only_from {
            Some(owners) => owners.contains(&entry.uid),
            None => (entry.uid, entry.gid) != (self.uid, self.gid),
        };
        has_wrong_owner && !entry.is(libc::S_IFCHR) && !entry.is(libc::S_IFBLK)
    }

    pub fn is_mount(&self, entry: &Status) -> bool {
        // An older kernel does not tell, and a bind mount can have the device number of its parent.
        entry.is_mount.unwrap_or_else(|| {
            let roots = self.mount_roots.get_or_init(|| {
                let roots = mounts::inside(self.top)
                    .filter_map(|mount| mount.point.symlink_metadata().ok());
                roots.map(|root| (root.dev(), root.ino())).collect()
            });
            roots.contains(&entry.id) || (entry.is(libc::S_IFDIR) && entry.id.0 != self.top_device)
        })
    }
}
