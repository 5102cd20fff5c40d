//! Removes the keyed folders that no container has used for a while.

use super::keys::FolderKey;
use super::usage::{self, Usage};
use super::{OWN_FOLDER, Size, expand, miopen};
use crate::base::files;
use crate::environment::Environment;
use crate::environment::table::{CACHES, Key};
use crate::host::mounts;
use crate::root::User;
use anyhow::{Context as _, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A folder gets this ending before it is emptied, so that no start finds half of one.
const DOOMED: &str = "pruned";
const MAX_MEASURING: Duration = Duration::from_secs(5);

pub struct Unused {
    pub path: PathBuf,
    pub size: Size,
    /// `None` for what an interrupted `prune` left.
    key: Option<FolderKey>,
}

pub struct Pruner<'start> {
    cache_dir: &'start Path,
    /// The places that the user's own variables name.
    named: Vec<PathBuf>,
}

impl<'start> Pruner<'start> {
    pub fn new(_: &User, cache_dir: &'start Path, environment: &Environment) -> Self {
        let variables = CACHES.iter().map(|cache| cache.variable);
        let variables = variables.chain([miopen::DATABASE, miopen::KERNELS]);
        let home = environment.path("HOME");
        let paths = variables.filter_map(|variable| environment.path(variable));
        Self {
            cache_dir,
            named: paths.map(|path| expand(&path, home.as_deref())).collect(),
        }
    }

    /// The folders that are not in use, and have not been for this long. It changes nothing.
    pub fn find(&self, unused_for: Duration) -> Vec<Unused> {
        let usage = Usage::observe(&self.cache_dir.join(OWN_FOLDER));
        let is_held = |key| {
            usage
                .as_ref()
                .is_ok_and(|usage| usage.is_held_by_others(key))
        };
        let mut unused = Vec::new();
        for (path, key) in self.keyed_folders() {
            let is_wanted = key.is_some_and(|key| is_held(key) || was_used(&path, unused_for));
            if !is_wanted && self.is_only_ours(&path) {
                let size = Size::of(&path, MAX_MEASURING);
                unused.push(Unused { path, size, key });
            }
        }
        unused
    }

    /// False if a container has taken the folder into use since it was found.
    pub fn remove(&self, unused: &Unused) -> Result<bool> {
        let doomed = unused.path.with_extension(DOOMED);
        if let Some(key) = unused.key {
            let usage = self.usage()?;
            match usage.if_alone(key, || fs::rename(&unused.path, &doomed)) {
                Some(renamed) => renamed?,
                None => return Ok(false),
            }
        }
        fs::remove_dir_all(doomed)?;
        Ok(true)
    }

    /// A server that runs without the init, or is killed, cannot note when it stopped.
    pub fn stamp_those_in_use(&self) {
        let Ok(usage) = Usage::observe(&self.cache_dir.join(OWN_FOLDER)) else {
            return;
        };
        for (path, key) in self.keyed_folders() {
            if key.is_some_and(|key| usage.is_held_by_others(key)) {
                let _ = usage::touch(&path);
            }
        }
    }

    fn usage(&self) -> Result<Usage> {
        let folder = self.cache_dir.join(OWN_FOLDER);
        Usage::begin(&folder).with_context(|| format!("cannot write to {}", folder.display()))
    }

    /// What an interrupted `prune` left comes first, since it is in the way of a rename.
    fn keyed_folders(&self) -> Vec<(PathBuf, Option<FolderKey>)> {
        let keyed = CACHES.iter().filter(|cache| cache.key != Key::NONE);
        let parents = keyed.map(|cache| cache.folder);
        let mut folders = Vec::new();
        for parent in parents.chain([miopen::KERNELS_FOLDER]) {
            let parent = self.cache_dir.join(parent);
            for name in files::names(&parent) {
                let path = parent.join(&name);
                if let Some(key) = FolderKey::parse(&name) {
                    folders.push((path, Some(key)));
                } else if let Some((key, DOOMED)) = name.split_once('.')
                    && FolderKey::parse(key).is_some()
                {
                    folders.insert(0, (path, None));
                }
            }
        }
        folders
    }

    /// A link, a mount, a place that the user names and tuning results are someone's own doing.
    fn is_only_ours(&self, folder: &Path) -> bool {
        let is_folder = folder.symlink_metadata().is_ok_and(|found| found.is_dir());
        let Ok(real) = folder.canonicalize() else {
            return false;
        };
        let is_mount = mounts::containing(&real).is_some_and(|mount| mount.point == real);
        let holds_mount = mounts::inside(&real).next().is_some();
        let is_named = self.named.iter().any(|path| path.starts_with(folder));
        let names = files::names(folder);
        let holds_tuning = names.iter().any(|name| miopen::is_tuning_result(name));
        is_folder && !is_mount && !holds_mount && !is_named && !holds_tuning
    }
}

/// A start stamps the folder. Release 0.1.0 did not, so the times of the files in it count too.
fn was_used(folder: &Path, within: Duration) -> bool {
    let is_recent = |time: std::io::Result<std::time::SystemTime>| {
        // A time in the future is recent too.
        time.is_ok_and(|time| time.elapsed().ok().is_none_or(|age| age < within))
    };
    let is_recent_file = |name: &String| {
        let found = folder.join(name).symlink_metadata();
        found.is_ok_and(|file| {
            file.is_file() && (is_recent(file.accessed()) || is_recent(file.modified()))
        })
    };
    is_recent(folder.symlink_metadata().and_then(|found| found.modified()))
        || files::names(folder).iter().any(is_recent_file)
}
