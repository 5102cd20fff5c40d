//! The real container engines.

use std::process::Command;

use super::{Finish, Image, in_checkout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Docker,
    Podman,
}

impl Engine {
    fn program(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
        }
    }

    /// The engine's client, with these words as its first arguments.
    pub fn client(self, words: &str) -> Command {
        let mut client = Command::new(self.program());
        with_podman_settings(&mut client).args(words.split_whitespace());
        client
    }

    /// Imports the image unless the engine has it, and returns its name. It serves on gfx1100 only.
    pub fn provide(self, image: Image) -> String {
        let mut import = Command::new(in_checkout("tests/servers/import.sh"));
        with_podman_settings(&mut import).args([self.program(), &image.name()]);
        import.succeed().stdout.trim().into()
    }

    /// One field of a container, such as `State.Pid`.
    pub fn inspect(self, id: &str, field: &str) -> String {
        let mut inspect = self.client("container inspect --format");
        inspect.arg(format!("{{{{.{field}}}}}")).arg(id);
        inspect.succeed().stdout.trim().into()
    }
}

fn with_podman_settings(command: &mut Command) -> &mut Command {
    let settings = in_checkout("tests/engines/fixtures/containers.conf");
    command.env("CONTAINERS_CONF", settings)
}
