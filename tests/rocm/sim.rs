//! Throw-away containers on the simulated GPU, which share one data volume.

use crate::common::{Finish, Outcome, ROCM_INIT, in_checkout};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

/// The image's own settings. No kernel executes here, so the check of one is off unless a test wants it.
const IMAGE: [&str; 5] = [
    "ROCM_INIT_USER=voicebox",
    "ROCM_INIT_VOLUME=/app/data",
    "ROCM_INIT_CACHE_DIR=/app/data/cache",
    "ROCM_INIT_VERIFY=off",
    "ROCM_INIT_WARMUP_TIMEOUT=10m",
];

pub struct Sim {
    data: TempDir,
    options: Vec<String>,
}

impl Sim {
    pub fn new() -> Self {
        let data = TempDir::new().unwrap();
        fs::set_permissions(data.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let mut sim = Self { data, options: Vec::new() };
        sim.option("--bind", &format!("{}:/app/data", sim.data.path().display()));
        sim.option("--bind", &format!("{ROCM_INIT}:/usr/local/bin/rocm-init:ro"));
        for variable in IMAGE {
            sim.env(variable);
        }
        sim
    }

    /// An option of `tests/sim/run.sh`, for every later container.
    pub fn option(&mut self, name: &str, value: &str) -> &mut Self {
        self.options.extend([name.to_owned(), value.to_owned()]);
        self
    }

    /// `NAME=VALUE`. A later one wins.
    pub fn env(&mut self, variable: &str) -> &mut Self {
        self.option("--env", variable)
    }

    /// A path in the volume, which is `/app/data` inside.
    pub fn path(&self, name: &str) -> PathBuf {
        self.data.path().join(name)
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(in_checkout("tests/sim/run.sh"));
        command.args(&self.options).arg("--").args(words);
        command
    }

    /// Runs a command whose words hold no spaces.
    pub fn run(&self, words: &str) -> Outcome {
        self.command(&words.split_whitespace().collect::<Vec<_>>()).finish()
    }
}
