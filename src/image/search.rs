//! The usual places of a ROCm, for a command whose own libraries do not lead to one.

use super::linker_cache::LinkerCache;
use super::program::Program;
use super::python::Python;
use crate::base::files;
use crate::environment::Environment;
use std::path::{Path, PathBuf};

const DISTRIBUTION: [&str; 4] = [
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];
const NEWEST_SONAME: u32 = 10;
/// The first is the package for all targets.
const THEROCK_FAMILIES: [&str; 7] = [
    "",
    "_gfx120X_all",
    "_gfx1151",
    "_gfx1150",
    "_gfx110X_all",
    "_gfx110X_dgpu",
    "_gfx94X_dcgpu",
];

/// The library with this stem in a folder: the one without a version, or else the newest.
pub fn library(folder: &Path, stem: &str) -> Option<PathBuf> {
    let newest = match stem {
        "MIOpen" | "hsa-runtime64" => 1,
        _ => NEWEST_SONAME,
    };
    let bare = format!("lib{stem}.so");
    let versions = (0..=newest)
        .rev()
        .map(|number| format!("lib{stem}.so.{number}"));
    files::existing(folder.to_owned(), [bare].into_iter().chain(versions)).next()
}

/// What the setting `rocm-path` stands for.
pub fn named_folders(path: &Path) -> Vec<PathBuf> {
    let mut folders = vec![path.to_owned(), path.join("lib"), path.join("lib64")];
    // If it is one of TheRock's wheels, HIP is in another.
    let site = path.ancestors().nth(2);
    folders.extend(site.map(|site| site.join("_rocm_sdk_core/lib")));
    folders
}

/// TheRock's wheels keep rocBLAS and MIOpen in one package and HIP in another.
pub fn therock_folders(python: &Python) -> Vec<PathBuf> {
    const LIBRARIES: &str = "_rocm_sdk_libraries";
    let Some(core) = python.package("_rocm_sdk_core/lib") else {
        return Vec::new();
    };
    let site = core.folder.ancestors().nth(2).unwrap_or(&core.folder);
    // The usual names spare a listing of every installed package.
    let usual = THEROCK_FAMILIES.map(|family| format!("{LIBRARIES}{family}"));
    let mut packages = Vec::from_iter(files::existing(site.to_owned(), usual.into_iter()).next());
    if packages.is_empty() {
        let names = files::names_starting(site, LIBRARIES);
        packages.extend(names.iter().map(|name| site.join(name)));
    }
    let mut folders: Vec<_> = packages.iter().map(|package| package.join("lib")).collect();
    folders.push(core.folder);
    folders
}

/// The folders in which ollama may keep its back ends.
pub fn ollama_homes(program: &Program) -> Vec<PathBuf> {
    let real = program
        .path
        .as_ref()
        .and_then(|path| path.canonicalize().ok());
    let own = real.as_deref().and_then(Path::parent);
    let prefixes = [
        own.and_then(Path::parent),
        own,
        Some(Path::new("/usr")),
        Some(Path::new("/usr/local")),
    ];
    prefixes
        .iter()
        .flatten()
        .map(|prefix| prefix.join("lib/ollama"))
        .collect()
}

pub fn ollama_folders(program: &Program) -> Vec<PathBuf> {
    let homes = ollama_homes(program);
    let folders = homes.iter().flat_map(|home| newest_first(home, "rocm"));
    folders.collect()
}

/// An archive that is unpacked anywhere has its libraries beside its programs.
pub fn folders_beside(program: &Program) -> Vec<PathBuf> {
    let folder = program.path.as_deref().and_then(Path::parent);
    let is_shared = |folder: &&Path| folder.starts_with("/usr") || folder.starts_with("/bin");
    Vec::from_iter(
        folder
            .filter(|folder| !is_shared(folder))
            .map(Path::to_owned),
    )
}

pub fn system_folders(environment: &Environment) -> Vec<PathBuf> {
    [
        environment.paths("LD_LIBRARY_PATH"),
        installed_folders(environment),
    ]
    .concat()
}

/// Where an image installs a ROCm for all its programs.
pub fn installed_folders(environment: &Environment) -> Vec<PathBuf> {
    let mut prefixes = Vec::new();
    prefixes.extend(environment.path("ROCM_PATH"));
    prefixes.extend(environment.path("ROCM_HOME"));
    prefixes.push("/opt/rocm".into());
    prefixes.extend(newest_first(Path::new("/opt/rocm"), "core"));
    prefixes.extend(newest_first(Path::new("/opt"), "rocm-"));
    prefixes.extend(environment.path("CONDA_PREFIX"));
    let mut folders: Vec<_> = prefixes.iter().map(|prefix| prefix.join("lib")).collect();
    folders.extend(DISTRIBUTION.map(PathBuf::from));
    folders
}

pub fn linker_cache_folders() -> Vec<PathBuf> {
    let cache = LinkerCache::default();
    let folders = ["rocblas", "MIOpen"].map(|stem| cache.folder_of(stem));
    folders.into_iter().flatten().collect()
}

/// The entries of a folder whose names begin like this, by the numbers in their names.
pub fn newest_first(parent: &Path, start: &str) -> Vec<PathBuf> {
    let numbers = |name: &String| -> Vec<u32> {
        let parts = name.split(|letter: char| !letter.is_ascii_digit());
        parts.filter_map(|part| part.parse().ok()).collect()
    };
    let mut names = files::names_starting(parent, start);
    names.sort_by_key(numbers);
    names.iter().rev().map(|name| parent.join(name)).collect()
}
