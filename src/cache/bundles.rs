//! Remembers the targets of a library whose kernels are compressed, which take milliseconds to read.

use super::state;
use crate::base::files;
use crate::image::{Bundle, BundleKey, Memory};
use std::path::PathBuf;

pub struct BundleRecords {
    pub folder: PathBuf,
    pub may_write: bool,
}

impl BundleRecords {
    fn path(&self, key: &BundleKey<'_>) -> Option<PathBuf> {
        let facts = serde_json::to_string(key).ok()?;
        Some(state::path(&self.folder, "targets", &facts))
    }
}

impl Memory for BundleRecords {
    fn recall(&self, key: &BundleKey<'_>) -> Option<Bundle> {
        state::load(&self.path(key)?)
    }

    fn keep(&self, key: &BundleKey<'_>, bundle: &Bundle) {
        // Doing without the record costs too little for a warning.
        if self.may_write
            && std::fs::create_dir_all(&self.folder).is_ok()
            && files::writable(&self.folder).is_ok()
            && let Some(path) = self.path(key)
        {
            state::store(&path, bundle);
        }
    }
}
