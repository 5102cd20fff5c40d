//! The device nodes. They are never opened here: an open of `/dev/kfd` can block, and lasts.

use crate::base::files;
use nix::unistd::{AccessFlags, access};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub const KFD: &str = "/dev/kfd";
pub const DXG: &str = "/dev/dxg";

#[derive(Clone, Debug)]
pub struct DeviceNode {
    pub path: String,
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
}

impl DeviceNode {
    pub fn is_open_to_all(&self) -> bool {
        self.mode & 0o006 == 0o006
    }
}

/// `/dev/kfd` and the render nodes. A symlink in their place could name any group, so it is skipped.
pub fn device_nodes() -> Vec<DeviceNode> {
    let render = files::names_starting(Path::new("/dev/dri"), "renderD")
        .into_iter()
        .map(|name| format!("/dev/dri/{name}"));
    let describe = |path: String| {
        let found = Path::new(&path)
            .symlink_metadata()
            .ok()
            .filter(|found| !found.is_symlink())?;
        Some(DeviceNode {
            path,
            uid: found.uid(),
            gid: found.gid(),
            mode: found.mode() & 0o777,
        })
    };
    [KFD.to_owned()]
        .into_iter()
        .chain(render)
        .filter_map(describe)
        .collect()
}

/// The kernel asks the device cgroup too, and answers EPERM for it.
pub fn accessible(path: &str) -> nix::Result<()> {
    access(path, AccessFlags::R_OK | AccessFlags::W_OK)
}

/// Whether ROCm has a way to a GPU at all: the Linux driver's node, or WSL's.
pub fn has_gpu_device() -> bool {
    files::exists(KFD) || files::exists(DXG)
}

/// Whether the container has an NVIDIA GPU, or in WSL may have one.
pub fn has_nvidia_gpu() -> bool {
    files::exists("/dev/nvidiactl") || files::exists(DXG)
}
