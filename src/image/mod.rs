//! What the server will run and load: the command, its Python, its ROCm libraries and their targets.
//!
//! In every answer here, `None` means that it is unknown. docs/libraries.md has the rules.

mod bundle;
mod device_code;
mod elf;
mod frameworks;
mod guess;
mod hints;
mod installed;
mod kernel_files;
mod libraries;
mod linker_cache;
mod loader;
mod obstacle;
mod program;
mod python;
mod search;
mod stack;
mod targets;
mod torch;

pub use bundle::Bundle;
pub use device_code::{BundleKey, DeviceCode, Memory};
pub use frameworks::Framework;
pub use obstacle::Obstacle;
pub use program::{Program, Runs};
pub use python::{Package, Python};
pub use stack::{Layout, Stack, has_wsl_library};
pub use targets::Targets;
pub use torch::{Torch, TorchBuild};

use crate::base::findings::Findings;
use crate::environment::Environment;
use crate::root::User;
use crate::settings::Settings;
use installed::Installed;
use libraries::Libraries;
use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::PathBuf;

/// Each part is looked for when it is first needed, so a start without a GPU pays for few.
pub struct Image<'start> {
    pub program: Program,
    /// Where targets that were slow to read are kept, if anywhere.
    pub memory: Option<Box<dyn Memory>>,
    settings: &'start Settings,
    environment: Environment,
    runs: OnceCell<Runs>,
    guessed_python: OnceCell<Option<Python>>,
    torch: OnceCell<Option<Torch>>,
    installed: OnceCell<Vec<Installed>>,
    libraries: OnceCell<Libraries>,
    stack: OnceCell<Option<Stack>>,
    targets: OnceCell<Targets>,
}

impl<'start> Image<'start> {
    pub fn new(
        user: &User,
        command: &[OsString],
        settings: &'start Settings,
        environment: &Environment,
    ) -> Self {
        Self {
            program: Program::find(user, command, environment),
            memory: None,
            settings,
            environment: environment.clone(),
            runs: OnceCell::new(),
            guessed_python: OnceCell::new(),
            torch: OnceCell::new(),
            installed: OnceCell::new(),
            libraries: OnceCell::new(),
            stack: OnceCell::new(),
            targets: OnceCell::new(),
        }
    }

    pub fn runs(&self) -> &Runs {
        self.runs
            .get_or_init(|| self.program.runs(&self.environment))
    }

    /// The command's Python, or a guess if the command may start one.
    pub fn python(&self) -> Option<&Python> {
        match self.runs() {
            Runs::Python(python) => Some(python),
            _ if self.is_native_server() => None,
            _ => self.guessed_python(),
        }
    }

    /// A package that this Python can import.
    pub fn package(&self, name: &str) -> Option<Package> {
        self.python()?.package(name)
    }

    /// The PyTorch that the server would import.
    pub fn torch(&self) -> Option<&Torch> {
        self.torch
            .get_or_init(|| Torch::of(self.python()?))
            .as_ref()
    }

    /// The known server that the command is, or else the first framework that it can use.
    pub fn framework(&self) -> Option<Framework> {
        self.frameworks().first().copied()
    }

    pub fn uses(&self, framework: Framework) -> bool {
        self.frameworks().contains(&framework)
    }

    /// Whether the command's own GPU libraries were found, with no guess.
    pub fn knows_libraries(&self) -> bool {
        self.libraries().are_known() && self.python().is_none_or(|python| python.is_certain)
    }

    /// The server's program, and the GPU libraries that it opens.
    pub fn own_libraries(&self) -> &[PathBuf] {
        &self.libraries().roots
    }

    pub fn loads_miopen(&self) -> Option<bool> {
        if self.python().is_some_and(|python| !python.is_certain) {
            return None;
        }
        if self.libraries().loader.needs("MIOpen") {
            return Some(true);
        }
        let frameworks = self.frameworks();
        let may_open = |framework: &Framework| framework.row().may_open_miopen;
        let is_python_unknown = self.python().is_some() && self.installed().is_empty();
        let is_unknown =
            frameworks.is_empty() || is_python_unknown || frameworks.iter().any(may_open);
        (!is_unknown).then_some(false)
    }

    /// Whether the command is a Python in which nothing is built for the GPU, nor in any other that it may start.
    /// It may still start a native program that is.
    pub fn has_no_gpu_package(&self) -> bool {
        let Runs::Python(python) = self.runs() else {
            return false;
        };
        self.installed().is_empty()
            && !self.guessed_python().is_some_and(guess::has_gpu_package)
            && !obstacle::has_other_gpu_user(python, &self.environment)
    }

    /// The ROCm libraries that the server will load.
    pub fn stack(&self) -> Option<&Stack> {
        self.stack.get_or_init(|| Stack::find(self)).as_ref()
    }

    pub fn rocm_version(&self) -> Option<String> {
        self.stack()?.version(self.torch())
    }

    pub fn targets(&self) -> &Targets {
        self.targets.get_or_init(|| Targets::find(self))
    }

    /// A sample of the server's own kernels, for the probe to load.
    pub fn code(&self) -> Option<&DeviceCode> {
        self.targets().code()
    }

    /// Why the server, as it is built, cannot use a GPU.
    pub fn obstacle(&self) -> Option<Obstacle> {
        obstacle::in_build(self)
    }

    /// Why its libraries cannot be loaded. This reads them all, so a warm start must not ask.
    pub fn loading_fault(&self) -> Option<Obstacle> {
        obstacle::in_loading(self)
    }

    /// Adds what may go wrong in the server's Python, but may as well never matter.
    pub fn add_hints(&self, findings: &mut Findings) {
        hints::check_torch_companions(self, findings);
        hints::check_c_compiler(self, findings);
    }

    fn named_server(&self) -> Option<Framework> {
        Framework::of_command(self.program.name())
    }

    fn frameworks(&self) -> Vec<Framework> {
        let mut frameworks = Vec::from_iter(self.named_server());
        if self.is_native_server() {
            frameworks.extend(self.libraries().framework);
        }
        frameworks.extend(self.installed().iter().map(|one| one.framework));
        frameworks
    }

    /// Whether the command is itself a server with no Python, and not just some program that may start one.
    fn is_native_server(&self) -> bool {
        let named = self.named_server();
        match self.runs() {
            _ if named == Some(Framework::Ollama) => true,
            Runs::Native(_) => {
                let libraries = self.libraries();
                named.is_some() || libraries.are_known() || libraries.framework.is_some()
            }
            _ => false,
        }
    }

    fn guessed_python(&self) -> Option<&Python> {
        let guess = || guess::python(&self.program, &self.environment);
        self.guessed_python.get_or_init(guess).as_ref()
    }

    /// A Python with no GPU package of its own may be there only to start another.
    fn python_with_rocm(&self) -> Option<&Python> {
        let python = self.python()?;
        let has_own = self.torch().is_some() || python.package("_rocm_sdk_core").is_some();
        if has_own || !self.installed().is_empty() {
            Some(python)
        } else {
            self.guessed_python()
        }
    }

    fn installed(&self) -> &[Installed] {
        self.installed.get_or_init(|| match self.python() {
            Some(python) => installed::find(python, self.torch()),
            None => Vec::new(),
        })
    }

    fn libraries(&self) -> &Libraries {
        let environment = &self.environment;
        self.libraries.get_or_init(|| match self.runs() {
            _ if self.named_server() == Some(Framework::Ollama) => {
                Libraries::of_ollama(&self.program, environment)
            }
            Runs::Native(program) => Libraries::of_native(program, environment),
            Runs::Python(python) => {
                Libraries::of_python(python, self.installed(), self.named_server(), environment)
            }
            Runs::Unknown => Libraries::unknown(environment),
        })
    }
}
