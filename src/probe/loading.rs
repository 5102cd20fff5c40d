//! Makes the probe load a library as the server would.

use crate::environment::Environment;
use crate::image::{Layout, Stack};
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Loading {
    library: PathBuf,
    environment: Environment,
}

impl Loading {
    pub fn new(environment: &Environment, stack: &Stack, library: &Path) -> Self {
        let mut environment = environment.clone();
        // The server finds a bundled stack through its own search path, which the probe lacks.
        let mut folders = environment.paths("LD_LIBRARY_PATH");
        let position = if stack.layout == Layout::System {
            folders.len()
        } else {
            0
        };
        folders.splice(position..position, stack.folders.iter().cloned());
        if let Ok(path) = std::env::join_paths(folders) {
            environment.set("LD_LIBRARY_PATH", path, "the probe");
        }
        Self {
            library: library.to_owned(),
            environment,
        }
    }

    /// Gives the probe its last arguments and its environment.
    pub fn apply(&self, command: &mut Command) {
        command
            .arg(&self.library)
            .env_clear()
            .envs(self.environment.iter());
    }
}
