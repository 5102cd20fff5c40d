//! One test's machine: an engine, a simulated GPU and a scratch folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Finish, Image, PATIENCE, ROCM_INIT, Run, fixture, in_checkout};

pub const ROOTLESS_UID: u32 = 54321;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Engine {
    Docker,
    Podman,
    RootlessPodman,
}

impl Engine {
    pub fn program(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman | Self::RootlessPodman => "podman",
        }
    }
}

pub struct Host {
    pub engine: Engine,
    scratch: TempDir,
}

impl Host {
    pub fn new(engine: Engine) -> Self {
        assert!(nix::unistd::geteuid().is_root(), "these tests need root");
        // /tmp may be mounted nodev or noexec.
        let scratch = TempDir::with_prefix_in("rocm-init-test-", "/var/tmp").unwrap();
        fs::set_permissions(&scratch, Permissions::from_mode(0o755)).unwrap();
        let host = Self { engine, scratch };
        Command::new(in_checkout("tests/sim/hardware.sh"))
            .arg(host.path("hardware"))
            .arg("gfx1201")
            .succeed();
        // A rootless engine may not be able to read the checkout.
        host.copy(&fixture("containers.conf"), "containers.conf");
        host
    }

    /// Tells this test's containers and volumes from all others.
    pub fn name(&self) -> String {
        self.scratch
            .path()
            .file_name()
            .unwrap()
            .to_string_lossy()
            .to_lowercase()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn folder(&self, name: &str, owner: u32) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(&path).unwrap();
        chown(&path, Some(owner), Some(owner)).unwrap();
        path
    }

    pub fn copy(&self, source: &Path, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        Command::new("cp")
            .arg("-rLT")
            .arg(source)
            .arg(&path)
            .succeed();
        path
    }

    pub fn copy_rocm_init(&self, name: &str) -> PathBuf {
        self.copy(Path::new(ROCM_INIT), name)
    }

    /// A program with a time limit, and with the settings that Podman needs.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new("timeout");
        command.args([
            "--foreground",
            "--kill-after=5",
            &PATIENCE.as_secs().to_string(),
        ]);
        command
            .arg(program.as_ref())
            .env("CONTAINERS_CONF", self.path("containers.conf"));
        command
    }

    /// The engine's client, with these words as its first arguments.
    pub fn engine(&self, words: &str) -> Command {
        let mut command;
        if self.engine == Engine::RootlessPodman {
            command = self.program(fixture("as-user.sh"));
            command.arg(ROOTLESS_UID.to_string()).arg(self.path("home"));
            command.args(["podman", "--storage-driver=vfs"]);
        } else {
            command = self.program(self.engine.program());
        }
        command.args(words.split_whitespace());
        command
    }

    pub fn run(&self, image: Image) -> Run<'_> {
        Run::new(self, image.provide(self))
    }
}

pub fn owner(path: &Path) -> u32 {
    fs::symlink_metadata(path).unwrap().uid()
}
