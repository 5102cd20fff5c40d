//! A temp folder that is rocm-init's HOME, TMPDIR and working folder.

use crate::common::{Finish, Outcome, ROCM_INIT};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        // As root, a settings file counts only if no other user can write to its folders.
        Self(
            tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir_in("/tmp")
                .unwrap(),
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, mode: u32, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
        fs::set_permissions(self.path(name), PermissionsExt::from_mode(mode)).unwrap();
    }

    /// Writes `c.yaml`.
    pub fn config(&self, yaml: impl AsRef<[u8]>) -> &Self {
        self.write("c.yaml", 0o644, yaml);
        self
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(&self.0)
            .env("PATH", "/usr/bin:/bin");
        command
            .env("HOME", self.0.path())
            .env("TMPDIR", self.0.path());
        // A machine that has a GPU starts no probe.
        command
            .env("ROCM_INIT_VERIFY", "off")
            .env("ROCM_INIT_WARMUP", "off");
        command
    }

    /// `line` is split as a shell would split it.
    pub fn rocm_init(&self, line: &str) -> Command {
        let mut command = self.command(ROCM_INIT);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.rocm_init(line).finish()
    }

    /// Any start that gets past its settings makes MIOpen's folders here.
    pub fn is_untouched(&self) -> bool {
        fs::read_dir(&self.0)
            .unwrap()
            .all(|entry| entry.unwrap().file_name() == "c.yaml")
    }

    /// The run ended with one line of error that has all of `phrases`, and changed nothing.
    #[track_caller]
    pub fn refused(&self, outcome: &Outcome, phrases: &[&str]) {
        outcome.exited(125).logged("rocm-init: error: ");
        for phrase in phrases {
            outcome.logged(phrase);
        }
        assert!(
            outcome.stdout.is_empty() && outcome.stderr.lines().count() == 1,
            "{outcome}"
        );
        assert!(self.is_untouched(), "files were made by {outcome}");
    }
}

/// One run in a folder of its own.
pub fn run(variables: &[(&str, &str)], line: &str) -> Outcome {
    Scratch::new()
        .rocm_init(line)
        .envs(variables.iter().copied())
        .finish()
}
