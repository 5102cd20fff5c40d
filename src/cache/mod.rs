//! Where the GPU caches live.

pub mod bundles;
mod code;
mod kernels;
mod settle;
pub mod state;

use crate::environment::{Environment, table};
use crate::root::{Claim, Extent, Identity};
use crate::settings::Settings;
use code::Code;
use serde::Serialize;
use std::path::{Path, PathBuf};

const DATABASE: &str = "MIOPEN_USER_DB_PATH";
const KERNELS: &str = "MIOPEN_CUSTOM_CACHE_DIR";

#[derive(Serialize)]
pub struct Cache {
    pub variable: &'static str,
    pub path: PathBuf,
}

pub struct Caches {
    /// MIOpen's find-db folder.
    pub database: PathBuf,
    /// MIOpen's compiled kernels.
    pub kernels: PathBuf,
    /// The fingerprint of the server's MIOpen.
    pub build: String,
    pub all: Vec<Cache>,
}

impl Caches {
    /// rocm-init's own records lie beside the kernels, so that they are copied and deleted together.
    pub fn state(&self) -> PathBuf {
        self.kernels.join("rocm-init")
    }
}

/// The caches that root may have to repair, parents first.
pub fn claims(settings: &Settings, environment: &Environment, identity: &Identity) -> Vec<Claim> {
    let mut claims = Vec::new();
    let mut claim = |path: PathBuf, extent, create| {
        claims.push(Claim {
            path,
            extent,
            create,
        })
    };
    if let Some(folder) = &settings.cache_dir {
        claim(folder.clone(), Extent::TopIfEmpty, true);
        claim(folder.join("miopen"), Extent::WholeTree, true);
        for (_, cache) in
            table::caches().filter(|(variable, _)| environment.get(variable).is_none())
        {
            claim(folder.join(cache.name), Extent::Tree, true);
        }
    }
    for (variable, default) in [(DATABASE, ".config/miopen"), (KERNELS, ".cache/miopen")] {
        match (environment.path(variable), &identity.home) {
            (Some(named), home) => claim(
                expand(&named, home.as_deref()),
                Extent::Entries(is_miopens),
                true,
            ),
            (None, Some(home)) if settings.cache_dir.is_none() => {
                claim(home.join(default), Extent::WholeTree, false)
            }
            _ => {}
        }
    }
    claims
}

/// MIOpen reads `~` as the home.
fn expand(path: &Path, home: Option<&Path>) -> PathBuf {
    let in_home = path
        .strip_prefix("~")
        .ok()
        .zip(home)
        .map(|(rest, home)| home.join(rest));
    in_home
        .or_else(|| std::path::absolute(path).ok())
        .unwrap_or_else(|| path.to_owned())
}

fn is_miopens(name: &str) -> bool {
    let is_database = name.starts_with("gfx")
        && [".ukdb", ".ufdb", ".udb"]
            .iter()
            .any(|kind| name.contains(kind));
    is_database || name == "miopen-lockfiles" || name == "rocm-init" || is_version(name)
}

/// Whether a folder is named like `3.5.1.` or `3.4.0.a1b2c3d`.
pub fn is_version(name: &str) -> bool {
    let parts: Vec<_> = name.splitn(4, '.').collect();
    parts.len() == 4 && parts[..3].iter().all(|part| part.parse::<u16>().is_ok())
}
