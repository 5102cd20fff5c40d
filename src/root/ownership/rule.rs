//! Which entries of a tree are wrong.

use super::Extent;
use crate::host::mounts;
use crate::host::trusted_path::Resolved;
use crate::root::identity::ChosenBy;
use crate::root::{Identity, host_folders};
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
    top_device: u64,
    mount_roots: OnceLock<Vec<FileId>>,
}

/// Which files change, besides those of the earlier uids.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    All,
    Roots,
    /// Those of root's that the user can already read, where they could have moved root's files in.
    RootsReadable,
    Nothing,
}

impl Takes {
    fn choose(user: &Identity, top: &Resolved, extent: Extent, is_given: bool) -> Self {
        let is_adopted = || {
            user.chosen_by == ChosenBy::HostFolder
                && !is_given
                && host_folders::is_a_persons(top, user)
        };
        // Nothing can be renamed onto a mount, or across its edge.
        let is_closed =
            top.status.is_mount == Some(true) || (top.is_trusted && top.status.only_root_writes());
        match extent {
            // In the folder of the person whom the server runs as, other people keep their files.
            Extent::Volume if is_adopted() => Self::Roots,
            Extent::Volume => Self::All,
            // With a top that was given to an earlier uid goes all that this uid has made in it.
            Extent::Top | Extent::TopIfEmpty if is_given && top.status.uid != user.uid => {
                Self::Nothing
            }
            _ if is_closed => Self::Roots,
            _ => Self::RootsReadable,
        }
    }
}

impl<'start> Rule<'start> {
    /// `is_given` tells whether rocm-init gave the top to its present owner.
    pub fn new(
        user: &'start Identity,
        top: &'start Resolved,
        extent: Extent,
        is_given: bool,
    ) -> Self {
        let takes = Takes::choose(user, top, extent, is_given);
        let mut earlier_uids = Vec::from_iter(is_given.then_some(top.status.uid));
        if takes != Takes::Nothing {
            earlier_uids.extend(user.former_uid);
        }
        earlier_uids.retain(|&uid| uid != user.uid && uid != 0);
        Self {
            user,
            takes,
            earlier_uids,
            top: &top.path,
            top_device: top.status.id.0,
            mount_roots: OnceLock::new(),
        }
    }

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
