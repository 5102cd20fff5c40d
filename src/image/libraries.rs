//! The server's own GPU libraries, and what they make the loader load.

use super::frameworks::Framework;
use super::installed::Installed;
use super::loader::{Depth, Loader};
use super::program::Program;
use super::python::Python;
use super::search;
use super::stack::Layout;
use crate::base::files;
use crate::environment::Environment;
use std::path::{Path, PathBuf};

const GGML_HIP: &str = "libggml-hip.so";
/// Where builds of ggml keep their back ends, from the folder of `libggml.so`. The last is Debian's.
const GGML_FOLDERS: [&str; 3] = ["", "ggml", "ggml/backends0"];

/// The files from which the server reaches the GPU.
pub struct Libraries {
    /// What the server starts as, or opens by path. It is empty if they are unknown.
    pub roots: Vec<PathBuf>,
    /// The files that may hold its own kernels. The first that does counts.
    pub with_code: Vec<PathBuf>,
    /// The folders of a ROCm that it brings along.
    pub bundled: Vec<PathBuf>,
    pub layout: Layout,
    pub loader: Loader,
    /// The program's own, if it has one.
    pub framework: Option<Framework>,
}

impl Libraries {
    pub fn unknown(environment: &Environment) -> Self {
        Self::new(environment, Layout::System, Vec::new())
    }

    fn new(environment: &Environment, layout: Layout, bundled: Vec<PathBuf>) -> Self {
        Self {
            roots: Vec::new(),
            with_code: Vec::new(),
            loader: Loader::new(environment, &bundled, Depth::Telling),
            bundled,
            layout,
            framework: None,
        }
    }

    pub fn are_known(&self) -> bool {
        !self.roots.is_empty()
    }

    fn open(&mut self, path: &Path) {
        if self.loader.load(path) {
            self.roots.push(path.to_owned());
        }
    }

    pub fn of_native(program: &Path, environment: &Environment) -> Self {
        let mut found = Self::unknown(environment);
        found.open(program);
        let linked = found.loader.path_of("ggml-hip").map(Path::to_owned);
        if let Some(back_end) = linked.or_else(|| found.ggml_back_end(program, environment)) {
            found.open(&back_end);
            found.with_code.push(back_end);
        }

        let has = |stem| found.loader.path_of(stem).is_some();
        found.framework = if has("llama") {
            Some(Framework::LlamaCpp)
        } else if has("ggml") || has("ggml-hip") {
            Some(Framework::Ggml)
        } else if has("torch_hip") {
            Some(Framework::PyTorch)
        } else {
            None
        };
        found.with_code.extend(found.loader.callers_of_hip());
        found.with_code.push(program.to_owned());
        if !found.needs_rocm() {
            found.roots.clear();
            found.with_code.clear();
        }
        found
    }

    fn needs_rocm(&self) -> bool {
        let stems = ["amdhip64", "rocblas", "hipblas", "MIOpen"];
        stems.iter().any(|stem| self.loader.needs(stem))
    }

    /// The folders in which ggml looks for back ends as it runs.
    pub fn ggml_folders(&self, program: &Path) -> Vec<PathBuf> {
        let mut folders = Vec::from_iter(program.parent().map(Path::to_owned));
        if let Some(home) = self.loader.path_of("ggml").and_then(Path::parent) {
            folders.extend(GGML_FOLDERS.map(|folder| home.join(folder)));
            folders.extend(std::env::current_dir());
        }
        folders
    }

    fn ggml_back_end(&self, program: &Path, environment: &Environment) -> Option<PathBuf> {
        let named = environment.path("GGML_BACKEND_PATH");
        let named = named.filter(|path| path.ends_with(GGML_HIP));
        let folders = self.ggml_folders(program);
        let usual = folders.iter().map(|folder| folder.join(GGML_HIP));
        usual.chain(named).find(|path| files::exists(path))
    }

    /// ollama starts a runner, with its own folders first on the library path.
    pub fn of_ollama(program: &Program, environment: &Environment) -> Self {
        let homes = search::ollama_homes(program);
        let Some(home) = homes.iter().find(|home| files::exists(home)) else {
            return Self::unknown(environment);
        };
        let mut folders = search::newest_first(home, "rocm");
        folders.truncate(1);
        folders.push(home.clone());
        let mut back_ends = folders.iter().map(|folder| folder.join(GGML_HIP));
        let back_end = back_ends.find(|path| files::exists(path));

        let mut found = Self::new(environment, Layout::Ollama, folders);
        if let Some(back_end) = back_end {
            found.open(&back_end);
            found.with_code.push(back_end);
        }
        found
    }

    /// `installed` has the main framework first. `named` is the server on PyTorch that the command is, if any.
    pub fn of_python(
        python: &Python,
        installed: &[Installed],
        named: Option<Framework>,
        environment: &Environment,
    ) -> Self {
        let Some(main) = installed.first() else {
            return Self::unknown(environment);
        };
        let therock = search::therock_folders(python);
        let beside = main.libraries.first().and_then(|library| library.parent());
        let mut found = match beside {
            Some(_) if !therock.is_empty() => Self::new(environment, Layout::TherockWheel, therock),
            Some(folder) if main.framework == Framework::PyTorch => {
                Self::new(environment, Layout::PytorchWheel, vec![folder.to_owned()])
            }
            _ => Self::unknown(environment),
        };
        for library in &main.libraries {
            found.open(library);
        }
        // With two frameworks, it is unknown whose kernels the server will run.
        let is_named = named.is_some() && main.framework == Framework::PyTorch;
        let has_kernels = |one: &Installed| one.framework.row().needs_own_code;
        if is_named || (has_kernels(main) && !installed[1..].iter().any(has_kernels)) {
            found.with_code.extend(found.roots.first().cloned());
        }
        found
    }
}
