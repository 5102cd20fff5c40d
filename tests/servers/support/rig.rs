//! What lasts from one container to the next.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Container, Engine, Finish, Image, Outcome, ROCM_INIT, in_checkout};

/// The three settings of the shipped Dockerfile, and the empty override that Compose files leave.
const VARIABLES: [&str; 4] = [
    "ROCM_INIT_USER=voicebox",
    "ROCM_INIT_VOLUME=/app/data,/home/voicebox/.cache/huggingface",
    "ROCM_INIT_CACHE_DIR=/app/data/cache",
    "HSA_OVERRIDE_GFX_VERSION=",
];

/// Its containers start as root, with two volumes that are root's at first, and with the built
/// rocm-init in `/usr/local/bin`. The GPU's nodes belong to a group that the image does not know.
pub struct Rig {
    pub image: Image,
    /// With the image's name there. Without an engine, `tests/servers/run.sh` makes the containers.
    engine: Option<(Engine, String)>,
    scratch: TempDir,
    gpus: Vec<String>,
    /// The source of each path inside.
    mounts: BTreeMap<String, PathBuf>,
    variables: BTreeMap<String, String>,
    command: Vec<String>,
}

impl Rig {
    /// With one gfx1100, which every server supports.
    pub fn new(image: Image) -> Self {
        // /tmp may be mounted nodev or noexec.
        let scratch = TempDir::with_prefix_in("rocm-init-test-", "/var/tmp").unwrap();
        fs::set_permissions(&scratch, Permissions::from_mode(0o755)).unwrap();
        let mut rig = Self {
            image,
            engine: None,
            scratch,
            gpus: vec!["gfx1100".into()],
            mounts: BTreeMap::new(),
            variables: BTreeMap::new(),
            command: words(image.command()),
        };
        let (data, models) = (rig.folder("data"), rig.folder("models"));
        rig.mount(&data, "/app/data")
            .mount(&models, "/home/voicebox/.cache/huggingface")
            .mount(Path::new(ROCM_INIT), "/usr/local/bin/rocm-init:ro");
        for variable in VARIABLES {
            rig.env(variable);
        }
        rig
    }

    pub fn in_engine(image: Image, engine: Engine) -> Self {
        Self {
            engine: Some((engine, engine.provide(image))),
            ..Self::new(image)
        }
    }

    /// Replaces the GPUs. There may be none.
    pub fn gpus(&mut self, targets: &[&str]) -> &mut Self {
        self.gpus = targets.iter().map(|&target| target.into()).collect();
        self
    }

    /// `NAME=VALUE`.
    pub fn env(&mut self, variable: &str) -> &mut Self {
        let (name, value) = variable.split_once('=').unwrap();
        self.variables.insert(name.into(), value.into());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.variables.remove(name);
        self
    }

    /// `inside` may end with `:ro`. It replaces an earlier mount that was given the same `inside`.
    pub fn mount(&mut self, source: &Path, inside: &str) -> &mut Self {
        self.mounts.insert(inside.into(), source.into());
        self
    }

    pub fn unmount(&mut self, inside: &str) -> &mut Self {
        self.mounts.remove(inside);
        self
    }

    /// Replaces the image's CMD.
    pub fn command(&mut self, words: &[&str]) -> &mut Self {
        self.command = words.iter().map(|&word| word.into()).collect();
        self
    }

    /// A path in the volume that is `/app/data` inside.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder("data").join(name)
    }

    /// A scratch folder of root's, made if it is new.
    pub fn folder(&self, name: &str) -> PathBuf {
        let folder = self.scratch.path().join(name);
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    /// Starts the server behind an entrypoint, such as `rocm-init --cpu --`, `gosu voicebox` or nothing.
    #[track_caller]
    pub fn start(&self, entrypoint: &str) -> Container {
        let command = [words(entrypoint), self.command.clone()].concat();
        match self.engine {
            Some((engine, _)) => {
                let started = self.launcher("--detach").args(command).succeed();
                Container::in_engine(self.image, engine, started.stdout.trim())
            }
            None => Container::spawn(self.image, self.launcher("").args(command)),
        }
    }

    /// Runs a command whose words hold no spaces in a new container, to its end.
    pub fn run(&self, command: &str) -> Outcome {
        self.container().args(words(command)).finish()
    }

    /// A new container in the foreground, which still needs its command's words as arguments.
    pub fn container(&self) -> Command {
        self.launcher("--rm")
    }

    /// The simulated GPUs as an engine needs them: the nodes in `dev`, and the folders to mount in `sys`.
    pub fn hardware(&self) -> PathBuf {
        let folder = self.folder(&format!("hardware-{}", self.gpus.join("-")));
        if !folder.join("dev").exists() {
            let mut write = Command::new(in_checkout("tests/sim/hardware.sh"));
            write.arg(&folder).args(&self.gpus).succeed();
        }
        folder
    }

    fn launcher(&self, engine_flag: &str) -> Command {
        let Some((engine, image)) = &self.engine else {
            let mut run = Command::new(in_checkout("tests/servers/run.sh"));
            run.arg(self.image.name());
            for gpu in &self.gpus {
                run.args(["--gpu", gpu]);
            }
            if self.gpus.is_empty() {
                run.args(["--gpu", "none"]);
            }
            self.add_mounts_and_variables(&mut run, "--bind");
            run.arg("--");
            return run;
        };

        let mut run = engine.client(&format!("run --network=none {engine_flag}"));
        let hardware = self.hardware().display().to_string();
        if !self.gpus.is_empty() {
            let nodes = ["dev/kfd", "dev/dri"];
            run.args(nodes.map(|node| format!("--device={hardware}/{node}:/{node}")));
        }
        let folders = ["sys/class", "sys/devices/virtual", "sys/module"];
        run.args(folders.map(|folder| format!("--volume={hardware}/{folder}:/{folder}:ro")));
        self.add_mounts_and_variables(&mut run, "--volume");
        run.arg(image);
        run
    }

    fn add_mounts_and_variables(&self, run: &mut Command, mount_option: &str) {
        for (inside, source) in &self.mounts {
            run.args([mount_option, &format!("{}:{inside}", source.display())]);
        }
        for (name, value) in &self.variables {
            run.args(["--env", &format!("{name}={value}")]);
        }
    }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}
