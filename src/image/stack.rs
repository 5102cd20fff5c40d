//! The stack: the one installation of ROCm that the server will load.

use super::kernel_files::KernelFiles;
use super::libraries::Libraries;
use super::loader::{Depth, Loader};
use super::search::{self, library};
use super::torch::Torch;
use super::{Framework, Image};
use crate::base::{files, text};
use crate::environment::Environment;
use serde::Serialize;
use std::path::{Path, PathBuf};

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
    /// `None` also where the image has one that the server cannot load.
    pub miopen: Option<PathBuf>,
    /// Known where the server's libraries lead to it. One folder may hold two versions.
    hip: Option<PathBuf>,
    /// The folders that the server loads from before any other.
    pub(super) bundled: Vec<PathBuf>,
    /// The targets of rocBLAS and of kpacks.
    pub targets: KernelFiles,
}

impl Stack {
    pub(super) fn find(image: &Image<'_>) -> Option<Self> {
        let mut stack = match &image.settings.rocm_path {
            Some(path) => Self::among(Layout::RocmPath, search::named_folders(path))?,
            None => Self::loaded_by(image.libraries(), &image.environment)
                .or_else(|| Self::search(image))?,
        };
        if image.loads_miopen() == Some(false) {
            stack.miopen = None;
        }
        stack.targets =
            KernelFiles::find(stack.rocblas.as_deref(), image.torch(), &image.environment);
        Some(stack)
    }

    fn loaded_by(libraries: &Libraries, environment: &Environment) -> Option<Self> {
        let loaded = |stem| libraries.loader.path_of(stem).map(Path::to_owned);
        let hip = loaded("amdhip64");
        let mut folders = folders_of([&loaded("rocblas"), &loaded("MIOpen"), &hip]);
        let is_bundled = libraries.bundled.contains(folders.first()?);
        let bundled = if is_bundled {
            libraries.bundled.clone()
        } else {
            Vec::new()
        };
        add_new(&mut folders, &bundled);

        // What the server opens only as it runs lies beside the rest, and is built on the same HIP.
        let beside = |stem| {
            let path = folders.iter().find_map(|folder| library(folder, stem))?;
            let mut loader = Loader::new(environment, &folders, Depth::Telling);
            loader.load(&path);
            (loader.path_of("amdhip64") == hip.as_deref()).then_some(path)
        };
        let may_open_miopen = !matches!(
            libraries.framework,
            Some(Framework::LlamaCpp | Framework::Ggml)
        );
        Some(Self {
            layout: if is_bundled {
                libraries.layout
            } else {
                Layout::System
            },
            rocblas: loaded("rocblas").or_else(|| beside("rocblas")),
            miopen: loaded("MIOpen").or_else(|| may_open_miopen.then(|| beside("MIOpen"))?),
            hip,
            folders,
            bundled,
            targets: KernelFiles::default(),
        })
    }

    /// The first of the usual places that has rocBLAS or MIOpen.
    fn search(image: &Image<'_>) -> Option<Self> {
        let (program, environment) = (&image.program, &image.environment);
        let ollama = || Self::among(Layout::Ollama, search::ollama_folders(program));
        let system = |folders| Self::among(Layout::System, folders);
        Self::in_wheels(image)
            .or_else(|| image.torch().is_none().then(ollama)?)
            .or_else(|| system(search::folders_beside(program)))
            .or_else(|| system(search::system_folders(environment)))
            .or_else(|| system(search::linker_cache_folders()))
    }

    fn in_wheels(image: &Image<'_>) -> Option<Self> {
        let python = image.python_with_rocm()?;
        let torch = || Some(vec![python.package("torch/lib")?.folder]);
        Self::among(Layout::TherockWheel, search::therock_folders(python))
            .or_else(|| Self::among(Layout::PytorchWheel, torch()?))
    }

    fn among(layout: Layout, mut candidates: Vec<PathBuf>) -> Option<Self> {
        candidates.retain(|folder| files::exists(folder));
        let first = |stem| candidates.iter().find_map(|folder| library(folder, stem));
        let (rocblas, miopen) = (first("rocblas"), first("MIOpen"));
        let mut folders = folders_of([&rocblas, &miopen]);
        if folders.is_empty() {
            return None;
        }
        let mut bundled = Vec::new();
        if layout != Layout::System {
            add_new(&mut folders, &candidates);
            bundled.clone_from(&folders);
        }
        Some(Self {
            layout,
            folders,
            rocblas,
            miopen,
            hip: None,
            bundled,
            targets: KernelFiles::default(),
        })
    }

    /// Another library of this stack, such as `amdhip64`.
    pub fn library(&self, stem: &str) -> Option<PathBuf> {
        if stem == "amdhip64" && self.hip.is_some() {
            return self.hip.clone();
        }
        self.folders.iter().find_map(|folder| library(folder, stem))
    }

    /// What a process must load by path, in this order, to get `wanted` on this stack and on no other.
    pub fn files_to_load_before(&self, wanted: &Path, environment: &Environment) -> Vec<PathBuf> {
        let mut loader = Loader::new(environment, &self.bundled, Depth::All);
        // HIP opens comgr by its versioned name as it runs, and would get the system's.
        let mut bundled = self.bundled.iter();
        let comgr = bundled.find_map(|folder| library(folder, "amd_comgr"));
        for path in comgr.iter().chain(&self.hip) {
            loader.load(path);
        }
        loader.load(wanted);

        let is_own = |path: &Path| {
            let is_bundled = self.bundled.iter().any(|folder| path.starts_with(folder));
            is_bundled || Some(path) == self.hip.as_deref()
        };
        let mut paths = loader.needed_first();
        paths.retain(|&path| path != wanted && is_own(path));
        paths.into_iter().map(Path::to_owned).collect()
    }

    /// Whether the runtime reads `HSA_OVERRIDE_GFX_VERSION_n`.
    pub fn takes_overrides_per_node(&self) -> bool {
        self.library("hsa-runtime64")
            .is_some_and(|path| files::contains(&path, b"HSA_OVERRIDE_GFX_VERSION_%d"))
    }

    pub fn version(&self, torch: Option<&Torch>) -> Option<String> {
        if self.layout == Layout::PytorchWheel
            && let Some(version) = torch.and_then(Torch::rocm_version)
        {
            return Some(version);
        }
        version_of(&self.library("amdhip64")?)
    }

    /// A folder on the library path that holds another ROCm version, and that version.
    pub fn other_version_on_path(
        &self,
        environment: &Environment,
        torch: Option<&Torch>,
    ) -> Option<(PathBuf, String)> {
        for folder in environment.paths("LD_LIBRARY_PATH") {
            if !self.folders.contains(&folder)
                && let Some(hip) = library(&folder, "amdhip64")
                && let Some(version) = version_of(&hip)
                && !is_same_release(&version, &self.version(torch)?)
            {
                return Some((folder, version));
            }
        }
        None
    }
}

fn folders_of<const COUNT: usize>(libraries: [&Option<PathBuf>; COUNT]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for library in libraries.into_iter().flatten() {
        add_new(
            &mut folders,
            library.parent().map(Path::to_owned).as_slice(),
        );
    }
    folders
}

fn add_new(folders: &mut Vec<PathBuf>, more: &[PathBuf]) {
    for folder in more {
        if !folders.contains(folder) {
            folders.push(folder.clone());
        }
    }
}

/// The ROCm version of a HIP library: what its installation states, or else what its real name says.
fn version_of(hip: &Path) -> Option<String> {
    if let Some(stated) = super::python::read_text(&hip.parent()?.join("../.info/version")) {
        return Some(text::excerpt(stated.trim().split('-').next()?));
    }
    let real = hip.canonicalize().ok()?;
    let (_, numbers) = real.file_name()?.to_str()?.split_once(".so.")?;
    Some(text::join(numbers.split('.').take(2), "."))
}

pub(super) fn is_same_release(first: &str, second: &str) -> bool {
    let mut pairs = first.split('.').zip(second.split('.')).take(2);
    pairs.all(|(first, second)| first == second)
}

/// Where WSL's bridge libraries are mounted, besides the stack's own folders.
pub fn has_wsl_library(stack: Option<&Stack>, environment: &Environment, name: &str) -> bool {
    let mut folders = search::system_folders(environment);
    folders.push("/usr/lib/wsl/lib".into());
    stack.is_some_and(|stack| stack.library(name).is_some())
        || folders.iter().any(|folder| library(folder, name).is_some())
}
