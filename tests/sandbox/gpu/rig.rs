//! Made-up GPUs and ROCm stacks in a sandbox.

use crate::common::{Finish, Outcome, in_checkout};
use crate::support::Sandbox;
use nix::mount::MsFlags;
use serde_json::Value;
use std::process::Command;
use std::sync::LazyLock;

pub const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";
pub const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
pub const MASKS: [&str; 3] = [
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
];
pub const RENDER_GID: u32 = 992;

static ROCBLAS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let library = tempfile::NamedTempFile::new().unwrap();
    let source = in_checkout("tests/sandbox/gpu/rocblas.c");
    Command::new("cc")
        .args(["-shared", "-fPIC", "-o"])
        .arg(library.path())
        .arg(source)
        .succeed();
    std::fs::read(library.path()).unwrap()
});

/// A Docker container with these GPUs, such as `gfx1036 gfx1201`, after one CPU node. It has no ROCm.
pub fn host(gpus: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox
        .env("ROCM_INIT_USER=app")
        .env("ROCM_INIT_CACHE_DIR=/data/cache")
        .volume("/data")
        .write("/.dockerenv", "");
    sandbox
        .write("/control/runs", "")
        .chmod("/control/runs", 0o666);
    if !gpus.is_empty() {
        sandbox
            .device("/dev/kfd")
            .cpu(0)
            .folder("/sys/module/amdgpu");
    }
    for (name, node) in gpus.split_whitespace().zip(1..) {
        sandbox.gpu(node, &target(name));
    }
    sandbox
}

/// The same with a ROCm in /opt/rocm that has kernels for `targets`.
pub fn container(gpus: &str, targets: &str) -> Sandbox {
    let sandbox = host(gpus);
    sandbox.stack("/opt/rocm/lib", targets);
    sandbox
}

/// The line by which KFD names a chip.
pub fn target(name: &str) -> String {
    let (major, rest) = name["gfx".len()..].split_at(name.len() - "gfx".len() - 2);
    let rest = u32::from_str_radix(rest, 16).unwrap();
    format!("gfx_target_version {major}{:02}{:02}", rest / 16, rest % 16)
}

pub trait Rig {
    fn device(&self, path: &str) -> &Self;
    fn cpu(&self, node: u32) -> &Self;
    /// Adds a GPU with the render node 127 + `node`. These `properties` win over the usual ones.
    fn gpu(&self, node: u32, properties: &str) -> &Self;
    fn rocblas(&self, path: &str) -> &Self;
    fn kernels(&self, folder: &str, targets: &str) -> &Self;
    fn stack(&self, folder: &str, targets: &str) -> &Self;
    /// Adds what is in `/extra` to the read-only `/usr/lib`.
    fn extend_usr_lib(&self) -> &Self;
    /// How the stand-in fails on HIP's device 0.
    fn fault(&self, name: &str) -> &Self;
    fn probe_runs(&self) -> usize;
    /// Starts a server that prints its environment. `variables` are for this start only.
    fn serve(&self, variables: &str) -> Outcome;
    fn report(&self, variables: &str) -> Value;
}

impl Rig for Sandbox {
    // rocm-init never opens a node, so a plain file does.
    fn device(&self, path: &str) -> &Self {
        self.write(path, "")
            .chown(path, 0, RENDER_GID)
            .chmod(path, 0o660)
    }

    fn cpu(&self, node: u32) -> &Self {
        self.write(
            &format!("{NODES}/{node}/properties"),
            "cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0\n",
        )
    }

    fn gpu(&self, node: u32, properties: &str) -> &Self {
        let usual = format!(
            "simd_count 64\nsimd_per_cu 2\ndrm_render_minor {}\nunique_id {node}\n",
            127 + node
        );
        self.write(
            &format!("{NODES}/{node}/properties"),
            format!("{properties}\n{usual}"),
        );
        self.device(&format!("/dev/dri/renderD{}", 127 + node))
    }

    fn rocblas(&self, path: &str) -> &Self {
        self.write(path, &*ROCBLAS)
    }

    fn kernels(&self, folder: &str, targets: &str) -> &Self {
        for target in targets.split_whitespace() {
            self.write(&format!("{folder}/TensileLibrary_lazy_{target}.dat"), "");
        }
        self
    }

    fn stack(&self, folder: &str, targets: &str) -> &Self {
        self.write(
            &format!("{folder}/libhsa-runtime64.so.1"),
            "HSA_OVERRIDE_GFX_VERSION_%d",
        );
        self.rocblas(&format!("{folder}/librocblas.so.5"))
            .kernels(&format!("{folder}/rocblas/library"), targets)
    }

    fn extend_usr_lib(&self) -> &Self {
        let layers = format!("lowerdir={}:/usr/lib", self.folder("/extra").display());
        self.mount("overlay", "/usr/lib", MsFlags::MS_RDONLY, &layers)
    }

    fn fault(&self, name: &str) -> &Self {
        self.write("/control/fault-0", name)
    }

    fn probe_runs(&self) -> usize {
        self.read("/control/runs").lines().count()
    }

    #[track_caller]
    fn serve(&self, variables: &str) -> Outcome {
        let outcome = self.run(&format!("{variables} rocm-init printenv"));
        outcome.exited(0);
        outcome
    }

    fn report(&self, variables: &str) -> Value {
        let outcome = self.run(&format!("{variables} rocm-init doctor --json"));
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|error| panic!("{error} in {outcome}"))
    }
}

/// The server's masks and overrides in short, such as `CUDA=0 HIP=0 OVERRIDE_2=10.3.0 ROCR=1`.
pub fn steering(outcome: &Outcome) -> String {
    let is_steering =
        |line: &&str| line.starts_with(OVERRIDE) || MASKS.iter().any(|mask| line.starts_with(mask));
    let short = |line: &str| {
        line.replace(OVERRIDE, "OVERRIDE")
            .replace("_VISIBLE_DEVICES", "")
    };
    let mut lines: Vec<_> = outcome
        .stdout
        .lines()
        .filter(is_steering)
        .map(short)
        .collect();
    lines.sort();
    lines.join(" ")
}
