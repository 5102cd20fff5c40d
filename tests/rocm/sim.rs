//! Throw-away containers on the simulated GPU, which share one data volume.

use crate::common::{Finish, Outcome, ROCM_INIT, in_checkout};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

/// The image's own settings.
const IMAGE: [&str; 4] = [
    "ROCM_INIT_USER=voicebox",
    "ROCM_INIT_VOLUME=/app/data",
    "ROCM_INIT_CACHE_DIR=/app/data/cache",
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
        let mut sim = Self {
            data,
            options: Vec::new(),
        };
        sim.option(
            "--bind",
            &format!("{}:/app/data", sim.data.path().display()),
        );
        sim.option(
            "--bind",
            &format!("{ROCM_INIT}:/usr/local/bin/rocm-init:ro"),
        );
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
        self.command(&words.split_whitespace().collect::<Vec<_>>())
            .finish()
    }
}

/// The warm-up, from the server's side.
impl Sim {
    /// Makes this text the workload, as `/app/data/workload.txt`.
    pub fn workload(&mut self, text: &str) -> &mut Self {
        fs::write(self.path("workload.txt"), text).unwrap();
        self.env("ROCM_INIT_WORKLOAD=/app/data/workload.txt")
    }

    /// Starts rocm-init with these options and `sim-server` with these words. The outcome has `compiled`,
    /// the number of kernels that the request added.
    #[track_caller]
    pub fn request(&self, options: &str, words: &str) -> Outcome {
        let script = format!(
            "before=$(sim-kernels /app/data); sim-server {words}; echo compiled=$(($(sim-kernels /app/data) - before))"
        );
        let start = ["rocm-init"]
            .into_iter()
            .chain(options.split_whitespace())
            .chain(["--", "sh", "-ec", &script]);
        self.command(&start.collect::<Vec<_>>()).succeed()
    }

    /// The files in the volume whose names end like this.
    pub fn files(&self, ending: &str) -> Vec<PathBuf> {
        let found = Command::new("find")
            .arg(self.path(""))
            .args(["-name", &format!("*{ending}")])
            .succeed();
        found.stdout.lines().map(PathBuf::from).collect()
    }
}
