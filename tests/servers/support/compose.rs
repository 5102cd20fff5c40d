//! A Compose project on a copy of the shipped files, with a real server as Voicebox.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{Container, Engine, Finish, Image, ROCM_INIT, Rig, in_checkout};

const FILES: [&str; 4] = [
    "docker-compose.yml",
    "docker-compose.rocm.yml",
    "sim.yml",
    "test.yml",
];

/// The shipped Dockerfile adds rocm-init to the image, and Docker makes the volumes. Taken down when dropped.
pub struct Compose {
    /// Only for its image, GPU and scratch folder.
    rig: Rig,
    folder: PathBuf,
    /// Of the project, and of the image that carries rocm-init.
    name: String,
    base_image: String,
}

impl Compose {
    /// `services` is laid over the shipped files. The service `voicebox` runs the image's server.
    pub fn new(image: Image, mut services: Value) -> Self {
        let rig = Rig::new(image);
        let (scratch, carrier) = (rig.folder(""), rig.folder("carrier"));
        let name = scratch
            .file_name()
            .unwrap()
            .to_string_lossy()
            .to_lowercase();

        copy(Path::new(ROCM_INIT), &carrier);
        fs::write(carrier.join("Dockerfile"), "FROM scratch\nCOPY rocm-init /").unwrap();
        let mut build = Engine::Docker.client("build --network=none --tag");
        build.arg(&name).arg(carrier).succeed();

        let folder = scratch.join("compose");
        copy(&in_checkout("compose"), &scratch);
        copy(&in_checkout("docker"), &scratch);
        copy(&in_checkout("tests/engines/fixtures/sim.yml"), &folder);
        if services["voicebox"]["command"].is_null() {
            services["voicebox"]["command"] = image.command().into();
        }
        let overlay = json!({ "services": services });
        fs::write(folder.join("test.yml"), overlay.to_string()).unwrap();
        Self {
            rig,
            folder,
            name,
            base_image: Engine::Docker.provide(image),
        }
    }

    /// `docker compose` for this project, with these words as its first arguments.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Engine::Docker.client("compose");
        if Engine::Docker.client("compose version").finish().code != Some(0) {
            command = Command::new("docker-compose");
        }
        command
            .current_dir(&self.folder)
            .env("BASE_IMAGE", &self.base_image)
            .env("ROCM_INIT_IMAGE", &self.name)
            .env("HARDWARE", self.rig.hardware())
            .env("VOICEBOX_PORT", "0")
            .args(["--project-name", &self.name])
            .args(FILES.iter().flat_map(|file| ["--file", file]))
            .args(words.split_whitespace());
        command
    }

    /// Starts every service, and returns the server's container. Once that is dropped, the next is a new one.
    #[track_caller]
    pub fn up(&self) -> Container {
        self.command("up --detach").succeed();
        let listed = self.command("ps --quiet voicebox").succeed();
        Container::in_engine(self.rig.image, Engine::Docker, listed.stdout.trim())
    }
}

impl Drop for Compose {
    fn drop(&mut self) {
        self.command("down --volumes --rmi local").finish();
        Engine::Docker.client("rmi").arg(&self.name).finish();
    }
}

fn copy(source: &Path, folder: &Path) {
    Command::new("cp")
        .arg("-r")
        .args([source, folder])
        .succeed();
}
