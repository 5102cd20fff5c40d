//! The ROCm libraries that the server will load, found without searching the disk.

use super::python::{self, Torch};
use super::targets::Targets;
use crate::base::files;
use crate::environment::Environment;
use crate::image::Program;
use crate::settings::Settings;
use serde::Serialize;
use std::path::{Path, PathBuf};

const DISTRIBUTION: [&str; 4] = [
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];
const NEWEST_SONAME: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    RocmPath,
    PytorchWheel,
    TherockWheel,
    Ollama,
    System,
}

pub struct Stack {
    pub layout: Layout,
    /// The folders of its libraries. The first is the main one.
    pub folders: Vec<PathBuf>,
    pub rocblas: Option<PathBuf>,
    pub miopen: Option<PathBuf>,
    pub targets: Targets,
}

/// The stack, and the PyTorch that the server would import.
pub fn find(
    settings: &Settings,
    environment: &Environment,
    program: &Program,
) -> (Option<Stack>, Option<Torch>) {
    let is_ollama = program
        .path
        .as_ref()
        .is_some_and(|path| path.ends_with("ollama"));
    let site = if is_ollama {
        None
    } else {
        python::site_packages(environment, program)
    };
    let torch = site.as_deref().and_then(Torch::in_site);
    let at = |layout, folders| Stack::at(layout, folders, environment, torch.as_ref());
    let stack = match &settings.rocm_path {
        Some(path) => {
            let core = path
                .ancestors()
                .nth(2)
                .map(|site| site.join("_rocm_sdk_core/lib"))
                .filter(|core| core.is_dir());
            at(
                Layout::RocmPath,
                [path.clone(), path.join("lib"), path.join("lib64")]
                    .into_iter()
                    .chain(core)
                    .collect(),
            )
        }
        None => (site
            .as_ref()
            .and_then(|site| at(Layout::TherockWheel, python::therock_folders(site))))
        .or_else(|| {
            at(
                Layout::PytorchWheel,
                vec![torch.as_ref()?.folder.join("lib")],
            )
        })
        .or_else(|| {
            at(Layout::Ollama, ollama_folders(program)).filter(|_| is_ollama || torch.is_none())
        })
        .or_else(|| at(Layout::System, system_folders(environment)))
        .or_else(|| at(Layout::System, linker_cache_folders())),
    };
    (stack, torch)
}

impl Stack {
    fn at(
        layout: Layout,
        candidates: Vec<PathBuf>,
        environment: &Environment,
        torch: Option<&Torch>,
    ) -> Option<Self> {
        let candidates: Vec<_> = candidates
            .into_iter()
            .filter(|folder| files::exists(folder))
            .collect();
        // One stack's MIOpen must not be paired with another's rocBLAS, except as the loader would.
        let rocblas = candidates
            .iter()
            .find_map(|folder| library(folder, "rocblas"));
        let miopen = candidates
            .iter()
            .find_map(|folder| library(folder, "MIOpen"));
        let mut folders: Vec<_> = [&rocblas, &miopen]
            .into_iter()
            .flatten()
            .filter_map(|path| Some(path.parent()?.to_owned()))
            .collect();
        folders.first()?;
        if layout != Layout::System {
            folders.extend(candidates);
        }
        let mut seen = std::collections::HashSet::new();
        folders.retain(|folder| seen.insert(folder.clone()));
        let targets = Targets::find(rocblas.as_deref(), torch, environment);
        Some(Self {
            layout,
            folders,
            rocblas,
            miopen,
            targets,
        })
    }

    /// Another library of this stack, such as `amdhip64`.
    pub fn library(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().find_map(|folder| library(folder, name))
    }

    /// Whether the runtime reads `HSA_OVERRIDE_GFX_VERSION_n`.
    pub fn takes_overrides_per_node(&self) -> bool {
        self.library("hsa-runtime64")
            .is_some_and(|path| files::contains(&path, b"HSA_OVERRIDE_GFX_VERSION_%d"))
    }

    pub fn version(&self, torch: Option<&Torch>) -> Option<String> {
        let of_wheel = torch
            .filter(|_| self.layout == Layout::PytorchWheel)
            .and_then(Torch::rocm_version);
        of_wheel.or_else(|| self.folders.iter().find_map(|folder| version_in(folder)))
    }

    /// A folder on the library path that holds another ROCm version, and that version.
    pub fn other_version_on_path(
        &self,
        environment: &Environment,
        torch: Option<&Torch>,
    ) -> Option<(PathBuf, String)> {
        let others = environment
            .paths("LD_LIBRARY_PATH")
            .into_iter()
            .filter(|folder| !self.folders.contains(folder));
        let others: Vec<_> = others
            .filter_map(|folder| version_in(&folder).map(|version| (folder, version)))
            .collect();
        others.first()?;
        let own = self.version(torch)?;
        let differs = |version: &str| {
            version
                .split('.')
                .zip(own.split('.'))
                .take(2)
                .any(|(theirs, ours)| theirs != ours)
        };
        others.into_iter().find(|(_, version)| differs(version))
    }
}

pub fn library(folder: &Path, name: &str) -> Option<PathBuf> {
    let newest = if ["MIOpen", "hsa-runtime64"].contains(&name) {
        1
    } else {
        NEWEST_SONAME
    };
    let versions = (0..=newest)
        .rev()
        .map(|version| format!("lib{name}.so.{version}"));
    files::existing(
        folder.to_owned(),
        [format!("lib{name}.so")].into_iter().chain(versions),
    )
    .next()
}

/// The version of the HIP in a folder.
fn version_in(folder: &Path) -> Option<String> {
    let hip = library(folder, "amdhip64")?;
    let stated = files::read(folder.join("../.info/version"))
        .ok()
        .and_then(|text| Some(text.trim().split('-').next()?.to_owned()));
    stated.or_else(|| {
        let real = hip.canonicalize().ok()?;
        let numbers = real.file_name()?.to_str()?.split_once(".so.")?.1;
        Some(crate::base::text::join(numbers.split('.').take(2), "."))
    })
}

fn ollama_folders(program: &Program) -> Vec<PathBuf> {
    let own = program
        .path
        .as_ref()
        .and_then(|path| path.ancestors().nth(2));
    let parents = own
        .into_iter()
        .chain(["/usr", "/usr/local"].map(Path::new))
        .map(|prefix| prefix.join("lib/ollama"));
    parents
        .flat_map(|parent| newest_first(&parent, "rocm"))
        .collect()
}

fn system_folders(environment: &Environment) -> Vec<PathBuf> {
    let named = ["ROCM_PATH", "ROCM_HOME"]
        .into_iter()
        .filter_map(|name| environment.path(name));
    let mut prefixes: Vec<_> = named.chain(["/opt/rocm".into()]).collect();
    prefixes.extend(newest_first(Path::new("/opt/rocm"), "core"));
    prefixes.extend(newest_first(Path::new("/opt"), "rocm-"));
    prefixes.extend(environment.path("CONDA_PREFIX"));
    let mut folders = environment.paths("LD_LIBRARY_PATH");
    folders.extend(prefixes.iter().map(|prefix| prefix.join("lib")));
    folders.extend(DISTRIBUTION.map(PathBuf::from));
    folders
}

fn newest_first(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut names = files::names_starting(parent, prefix);
    let numbers = |name: &String| {
        name.split(|letter: char| !letter.is_ascii_digit())
            .filter_map(|part| part.parse().ok())
            .collect::<Vec<u32>>()
    };
    names.sort_by_cached_key(numbers);
    names.iter().rev().map(|name| parent.join(name)).collect()
}

/// `/etc/ld.so.cache` holds each library's path as a C string.
fn linker_cache_folders() -> Vec<PathBuf> {
    let cache = files::read("/etc/ld.so.cache").unwrap_or_default();
    let folder = |name| {
        Some(PathBuf::from(
            cache[..cache.find(name)?].rsplit('\0').next()?,
        ))
    };
    ["/librocblas.so", "/libMIOpen.so"]
        .into_iter()
        .filter_map(folder)
        .collect()
}

/// Where WSL's bridge libraries are mounted, besides the stack's own folders.
pub fn has_wsl_library(stack: Option<&Stack>, environment: &Environment, name: &str) -> bool {
    let mut folders = system_folders(environment);
    folders.push("/usr/lib/wsl/lib".into());
    stack.is_some_and(|stack| stack.library(name).is_some())
        || folders.iter().any(|folder| library(folder, name).is_some())
}
