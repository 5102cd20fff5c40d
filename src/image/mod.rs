//! What the server will run and load: the command, its Python, its ROCm libraries and their targets.

mod code;
mod program;
mod python;
mod stack;
mod targets;

pub use program::{Program, running_command};
pub use python::{Torch, TorchBuild};
pub use stack::{Layout, Stack, has_wsl_library};

use crate::environment::Environment;
use crate::root::User;
use crate::settings::Settings;
use code::Code;
use std::cell::OnceCell;
use std::ffi::OsString;

/// Each part is looked for when it is first needed, so a start without a GPU pays for none.
pub struct Image<'start> {
    pub program: Program,
    settings: &'start Settings,
    environment: Environment,
    libraries: OnceCell<(Option<Stack>, Option<Torch>)>,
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
            settings,
            environment: environment.clone(),
            libraries: OnceCell::new(),
        }
    }

    /// The ROCm libraries that the server will load.
    pub fn stack(&self) -> Option<&Stack> {
        self.libraries().0.as_ref()
    }

    /// The PyTorch that the server would import.
    pub fn torch(&self) -> Option<&Torch> {
        self.libraries().1.as_ref()
    }

    fn libraries(&self) -> &(Option<Stack>, Option<Torch>) {
        self.libraries
            .get_or_init(|| stack::find(self.settings, &self.environment, &self.program))
    }
}
