//! Which entries of a tree are wrong.

use crate::host::mounts;
use crate::root::Identity;
use crate::sys::files::{FileId, Status};
use nix::unistd::AccessFlags;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;

pub struct Rule<'start> {
    pub user: &'start Identity,
    pub takes: Takes,
    /// The uids that the server had before.
    pub earlier_uids: Vec<u32>,
    /// Without symlinks.
    pub top: &'start Path,
    pub top_device: u64,
    pub mount_roots: OnceLock<Vec<FileId>>,
}

/// Which files change, besides those of the earlier uids.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    All,
    Roots,
    /// Those of root's that the user can already read, where they could have moved root's folder in.
    RootsReadable,
    Nothing,
}

impl Rule<'_> {
    pub fn is_wrong(&self, entry: &Status) -> bool {
        if entry.is(libc::S_IFCHR) || entry.is(libc::S_IFBLK) {
            return false;
        }
        match self.takes {
            Takes::All => entry.uid != self.user.uid || !self.user.is_in_group(entry.gid),
            Takes::Roots | Takes::RootsReadable if entry.uid == 0 => !self.is_secret(entry),
            _ => self.earlier_uids.contains(&entry.uid),
        }
    }

    /// Whether an entry, and all below it, must stay out of the user's reach.
    pub fn is_secret(&self, entry: &Status) -> bool {
        if self.takes != Takes::RootsReadable || self.earlier_uids.contains(&entry.uid) {
            return false;
        }
        let mut reading = AccessFlags::R_OK;
        reading.set(AccessFlags::X_OK, entry.is(libc::S_IFDIR));
        !self.user.may(reading, entry)
    }

    pub fn is_mount(&self, entry: &Status) -> bool {
        if let Some(is_mount) = entry.is_mount {
            return is_mount;
        }
        // An older kernel does not tell, and a bind mount can have the device number of its parent.
        let roots = self.mount_roots.get_or_init(|| {
            mounts::inside(self.top)
                .filter_map(|mount| mount.point.symlink_metadata().ok())
                .map(|root| (root.dev(), root.ino()))
                .collect()
        });
        roots.contains(&entry.id) || (entry.is(libc::S_IFDIR) && entry.id.0 != self.top_device)
    }
}
