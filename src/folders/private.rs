//! The private folder that stands in for places that cannot be written.

use super::Folders;
use crate::environment::Environment;
use crate::host::mounts;
use crate::settings::Settings;
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Small, and often noexec, so it comes last.
const LAST_RESORT: &str = "/dev/shm";
/// How many names to try where another user holds the first.
const MAX_NAMES: u32 = 100;

/// Where the private folder may go, best first.
pub fn parents(settings: &Settings, environment: &Environment) -> Vec<PathBuf> {
    let mut parents = Vec::from_iter(environment.path("TMPDIR"));
    parents.extend(["/tmp", "/var/tmp"].map(PathBuf::from));
    parents.extend(settings.cache_dir.clone());
    parents.push(LAST_RESORT.into());
    parents
}

impl Folders<'_> {
    /// The folder `name` in the private folder. With `executes`, code will be loaded from it.
    pub fn private(&mut self, name: &str, executes: bool) -> Option<PathBuf> {
        let suits = |folder: &Path| !executes || !mounts::is_noexec(folder);
        if !self.private.as_deref().is_some_and(suits) {
            let mut parents = self.private_parents.iter().filter(|parent| suits(parent));
            self.private = Some(parents.find_map(|parent| self.private_in(parent))?);
        }
        let folder = self.private.as_ref()?.join(name);
        self.provide(&folder).is_ok().then_some(folder)
    }

    fn private_in(&self, parent: &Path) -> Option<PathBuf> {
        if !parent.is_dir() || self.provide(parent).is_err() {
            return None;
        }
        let uid = self.identity.uid;
        for attempt in 0..MAX_NAMES {
            let folder = match attempt {
                0 => parent.join(format!("rocm-init-{uid}")),
                _ => parent.join(format!("rocm-init-{uid}-{attempt}")),
            };
            if self.creates() {
                let _ = DirBuilder::new().mode(0o700).create(&folder);
            }
            // A folder that is already there is used only if nobody else can have filled it.
            let is_ours = match folder.symlink_metadata() {
                Ok(found) => found.is_dir() && found.uid() == uid && found.mode() & 0o077 == 0,
                Err(_) => !self.creates(),
            };
            if is_ours {
                return Some(folder);
            }
        }
        None
    }
}
