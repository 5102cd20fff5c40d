//! The images, built from local files, once in each run of the suite.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::{Engine, Finish, Host, fixture, in_checkout};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Image {
    /// `docker/prebuilt.Dockerfile`: the file under test, alone.
    Carrier,
    /// Busybox, with Voicebox's account and entrypoint, and without rocm-init.
    Foreign,
    /// `docker/voicebox` on `Foreign`.
    Server,
    /// The simulated GPU's root, without rocm-init.
    Rocm,
    /// `docker/voicebox` on `Rocm`.
    RocmServer,
}

type Names = HashMap<(Engine, Image), Arc<OnceLock<String>>>;
static BUILT: LazyLock<Mutex<Names>> = LazyLock::new(Mutex::default);

impl Image {
    /// Makes sure that the host's engine has this image, and returns its name.
    pub fn provide(self, host: &Host) -> String {
        if host.engine == Engine::RootlessPodman {
            return self.load_from_rootful_podman(host);
        }
        let name = BUILT
            .lock()
            .unwrap()
            .entry((host.engine, self))
            .or_default()
            .clone();
        name.get_or_init(|| self.make(host)).clone()
    }

    pub fn foreign_context(host: &Host, folder: &str) -> PathBuf {
        host.copy(Path::new("/bin/busybox"), &format!("{folder}/busybox"));
        host.copy(&fixture("foreign"), folder)
    }

    fn make(self, host: &Host) -> String {
        match self {
            Self::Carrier => {
                host.copy_rocm_init("carrier/rocm-init");
                let dockerfile = in_checkout("docker/prebuilt.Dockerfile");
                host.copy(&dockerfile, "carrier/Dockerfile");
                for name in ["LICENSE-APACHE", "LICENSE-MIT"] {
                    host.copy(&in_checkout(name), &format!("carrier/{name}"));
                }
                self.build(host, &host.path("carrier"), &[])
            }
            Self::Foreign => self.build(host, &Self::foreign_context(host, "foreign"), &[]),
            Self::Server => self.add_rocm_init_to(Self::Foreign, host),
            Self::RocmServer => self.add_rocm_init_to(Self::Rocm, host),
            Self::Rocm => {
                let mut import = host.program(in_checkout("tests/sim/import.sh"));
                import
                    .arg(host.engine.program())
                    .succeed()
                    .stdout
                    .trim()
                    .to_owned()
            }
        }
    }

    fn add_rocm_init_to(self, base: Self, host: &Host) -> String {
        let arguments = [
            format!("--build-arg=BASE_IMAGE={}", base.provide(host)),
            format!(
                "--build-arg=ROCM_INIT_IMAGE={}",
                Self::Carrier.provide(host)
            ),
        ];
        self.build(host, &in_checkout("docker/voicebox"), &arguments)
    }

    fn build(self, host: &Host, context: &Path, arguments: &[String]) -> String {
        let name = format!("localhost/rocm-init-test/{self:?}").to_lowercase();
        host.engine("build --network=none --tag")
            .arg(&name)
            .args(arguments)
            .arg(context)
            .succeed();
        name
    }

    fn load_from_rootful_podman(self, host: &Host) -> String {
        let rootful = Host::new(Engine::Podman);
        let name = self.provide(&rootful);
        let archive = rootful.path("image.tar");
        rootful
            .engine("save --output")
            .arg(&archive)
            .arg(&name)
            .succeed();
        host.engine("load --input").arg(&archive).succeed();
        name
    }
}
