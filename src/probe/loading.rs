//! Makes the probe load a library as the server would.

use crate::environment::Environment;
use crate::image::Stack;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Loading {
    /// The files to load, in order. The last is the library that the probe calls.
    files: Vec<PathBuf>,
    environment: Environment,
}

impl Loading {
    pub fn new(environment: &Environment, stack: &Stack, library: &Path) -> Self {
        // The probe lacks the server's run path. The loader reuses a library that is already loaded,
        // so loading the stack's own by path keeps out those of any other ROCm.
        let mut files = stack.files_to_load_before(library, environment);
        files.push(library.to_owned());

        // For what the stack opens only as it runs.
        let folders = [environment.paths("LD_LIBRARY_PATH"), stack.folders.clone()].concat();
        let mut environment = environment.clone();
        if let Ok(path) = std::env::join_paths(folders) {
            environment.set("LD_LIBRARY_PATH", path, "the probe");
        }
        Self { files, environment }
    }

    /// Gives the probe its last arguments and its environment.
    pub fn apply(&self, command: &mut Command) {
        command
            .args(&self.files)
            .env_clear()
            .envs(self.environment.iter());
    }
}
