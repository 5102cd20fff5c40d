//! The device nodes. They are never opened here: an open of `/dev/kfd` can block, and lasts.

use crate::base::files;
use nix::unistd::{AccessFlags, access};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub const KFD: &str = "/dev/kfd";
pub const DXG: &str = "/dev/dxg";
const DRM_MAJOR: u32 = 226;

#[derive(Clone, Debug)]
pub struct DeviceNode {
    pub path: String,
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
    /// Its major and minor number, which are zero if it is no device.
    number: (u32, u32),
}

impl DeviceNode {
    pub fn is_open_to_all(&self) -> bool {
        self.mode & 0o006 == 0o006
    }

    /// How this node differs from the device that sysfs describes under its name, if sysfs does.
    pub fn mismatch(&self) -> Option<String> {
        let (major, minor) = self.number;
        let described = match self.path.strip_prefix("/dev/dri/") {
            // A render node's number follows from its name, which spares most starts the read.
            Some(name) if major == DRM_MAJOR && name == format!("renderD{minor}") => return None,
            Some(name) => files::read(format!("/sys/class/drm/{name}/dev")),
            None if self.path == KFD => files::read("/sys/class/kfd/kfd/dev"),
            None => return None,
        };
        let (path, described) = (&self.path, described.ok()?);
        let (found, described) = (format!("{major}:{minor}"), described.trim());
        (found != described)
            .then(|| format!("{path} is device {found}, but the host's driver has {described}"))
    }

    /// A symlink in a node's place could name any group, so it counts as none.
    fn at(path: String) -> Option<Self> {
        let found = Path::new(&path).symlink_metadata().ok()?;
        if found.is_symlink() {
            return None;
        }
        Some(Self {
            path,
            uid: found.uid(),
            gid: found.gid(),
            mode: found.mode() & 0o777,
            number: (libc::major(found.rdev()), libc::minor(found.rdev())),
        })
    }
}

/// `/dev/kfd`, the render nodes, and the nodes of NPUs.
pub fn device_nodes() -> Vec<DeviceNode> {
    let mut paths = vec![KFD.to_owned()];
    for (folder, prefix) in [("/dev/dri", "renderD"), ("/dev/accel", "accel")] {
        for name in files::names_starting(Path::new(folder), prefix) {
            paths.push(format!("{folder}/{name}"));
        }
    }
    paths.into_iter().filter_map(DeviceNode::at).collect()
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
