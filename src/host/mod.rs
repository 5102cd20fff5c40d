//! What the container looks like from inside.

pub mod accounts;
mod id_maps;
pub mod live_file;
pub mod mounts;
pub mod nodes;
pub mod processes;
pub mod shortage;
mod system_folders;
pub mod trusted_path;

pub use id_maps::{FIRST_PERSONAL_UID, IdMaps};
pub use system_folders::is_system_folder;

use crate::base::files;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Docker,
    Podman,
    Kubernetes,
    Unknown,
}

/// The engine that runs this container, by the marks that each leaves.
pub fn engine() -> Engine {
    let says_podman = std::env::var_os("container").is_some_and(|name| name == "podman");
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
        Engine::Kubernetes
    } else if says_podman || files::exists("/run/.containerenv") {
        Engine::Podman
    } else if files::exists("/.dockerenv") {
        Engine::Docker
    } else {
        Engine::Unknown
    }
}

/// Whether this process runs in a container of any engine.
pub fn is_container() -> bool {
    /// The kernel's fixed number for the host's own PID namespace.
    const HOST_PIDS: &str = "pid:[4026531836]";
    std::process::id() == 1
        || std::fs::read_link("/proc/self/ns/pid").is_ok_and(|pids| pids.as_os_str() != HOST_PIDS)
        || engine() != Engine::Unknown
}

impl Engine {
    /// The advice for this engine, or for all three if it is unknown.
    pub fn advise(self, docker: &str, podman: &str, kubernetes: &str) -> String {
        match self {
            Self::Docker => docker.to_owned(),
            Self::Podman => podman.to_owned(),
            Self::Kubernetes => kubernetes.to_owned(),
            Self::Unknown if docker == podman => format!("{docker}; in Kubernetes, {kubernetes}"),
            Self::Unknown => {
                format!("in Docker, {docker}; in Podman, {podman}; in Kubernetes, {kubernetes}")
            }
        }
    }
}

pub fn kernel_release() -> String {
    files::read("/proc/sys/kernel/osrelease")
        .unwrap_or_default()
        .trim()
        .to_owned()
}

/// Changes when the host reboots.
pub fn boot_id() -> String {
    files::read("/proc/sys/kernel/random/boot_id")
        .unwrap_or_default()
        .trim()
        .to_owned()
}

/// The container's memory limit, if it has one.
pub fn memory_limit() -> Option<u64> {
    let places = [
        "/sys/fs/cgroup/memory.max",
        "/sys/fs/cgroup/memory/memory.limit_in_bytes",
    ];
    places
        .into_iter()
        .find_map(|path| files::read(path).ok()?.trim().parse().ok())
}

/// The cores that affinity and the CPU quota allow.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn protects_hard_links() -> bool {
    files::read("/proc/sys/fs/protected_hardlinks").is_ok_and(|state| state.trim() == "1")
}

pub fn is_confined_by_selinux() -> bool {
    files::read("/proc/self/attr/current").is_ok_and(|label| label.contains(":container_t:"))
}
