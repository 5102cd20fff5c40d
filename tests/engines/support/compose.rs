//! A Compose project on a copy of the shipped files, with the simulated GPU.

use std::fs;
use std::process::Command;

use super::{Container, Finish, Host, Image, fixture, in_checkout};

/// Taken down when dropped.
pub struct Compose<'a> {
    host: &'a Host,
    files: Vec<&'static str>,
    variables: Vec<(&'static str, String)>,
}

impl<'a> Compose<'a> {
    /// The base file and the ROCm overlay, which add rocm-init to `base`.
    pub fn new(host: &'a Host, base: Image) -> Self {
        host.copy(&in_checkout("compose"), "compose");
        host.copy(&in_checkout("docker"), "docker");
        host.copy(&fixture("sim.yml"), "compose/sim.yml");
        Self {
            host,
            files: vec!["docker-compose.yml", "docker-compose.rocm.yml", "sim.yml"],
            variables: vec![
                ("BASE_IMAGE", base.provide(host)),
                ("ROCM_INIT_IMAGE", Image::Carrier.provide(host)),
                ("HARDWARE", host.path("hardware").display().to_string()),
                ("VOICEBOX_PORT", "0".into()),
            ],
        }
    }

    pub fn add_file(&mut self, name: &'static str) {
        self.files.push(name);
    }

    /// Adds these keys to the service.
    pub fn add_overlay(&mut self, service: serde_json::Value) {
        let overlay = serde_json::json!({"services": {"voicebox": service}});
        fs::write(self.host.path("compose/overlay.yml"), overlay.to_string()).unwrap();
        self.add_file("overlay.yml");
    }

    pub fn command(&self, words: &str) -> Command {
        let has_plugin = self.host.engine("compose version").finish().code == Some(0);
        let mut command = if has_plugin {
            self.host.engine("compose")
        } else {
            self.host.program("docker-compose")
        };
        command
            .current_dir(self.host.path("compose"))
            .envs(self.variables.clone());
        command.args(["--project-name", &self.host.name()]);
        command.args(self.files.iter().flat_map(|file| ["--file", file]));
        command.args(words.split_whitespace());
        command
    }

    /// Runs the service in the foreground, with its own command.
    pub fn run(&self) -> Command {
        self.command("build").succeed();
        self.command("run --rm -T voicebox")
    }

    pub fn up(&self) -> Container<'a> {
        self.command("up --build --detach").succeed();
        Container::new(
            self.host,
            self.command("ps --quiet").succeed().stdout.trim(),
        )
    }
}

impl Drop for Compose<'_> {
    fn drop(&mut self) {
        self.command("down --volumes --rmi local").finish();
    }
}
