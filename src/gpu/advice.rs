//! Why a GPU is out of reach, and the exact fix for the engine in use.

use super::plan::Choice;
use super::{Code, Gfx, OVERRIDE, Survey};
use crate::base::findings::{Advice, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::host;
use crate::host::nodes::{DeviceNode, KFD};
use crate::image::{Torch, TorchBuild};
use crate::root::User;
use nix::errno::Errno;
use std::path::Path;

pub const WSL_FIX: &str = "mount /usr/lib/wsl/lib/libdxcore.so and /opt/rocm/lib/librocdxg.so into /usr/lib, and set HSA_ENABLE_DXG_DETECTION=1";
pub const SELINUX_FIX: &str =
    "on the host, run `setsebool -P container_use_devices 1`, or add --security-opt label=disable";
const DOCKERS_SHM_BYTES: u64 = 64 << 20;

fn pass_devices() -> String {
    let flags = "add --device /dev/kfd --device /dev/dri";
    for_engine(
        flags,
        "devices",
        "request amd.com/gpu from AMD's device plugin (a hostPath grants no access)",
    )
}

/// For flags that Docker and Podman share.
fn for_engine(flags: &str, compose_key: &str, kubernetes: &str) -> String {
    let flags = format!("{flags} (`{compose_key}:` in Compose)");
    host::engine().advise(&flags, &flags, kubernetes)
}

/// Why a node cannot be opened.
pub fn denied(user: &User, path: &str, errno: Errno) -> Advice {
    let (identity, nodes) = (user.identity(), user.nodes());
    let Some(node) = nodes
        .iter()
        .find(|node| node.path == path)
        .filter(|_| errno == Errno::EACCES)
    else {
        let cause = if errno == Errno::EPERM {
            "the device cgroup denies it"
        } else {
            errno.desc()
        };
        return Advice::new(format!("cannot open {path}: {cause}"), pass_devices());
    };
    let DeviceNode { gid, mode, .. } = *node;
    let fix = if identity.user_namespace && gid == identity.overflow_gid {
        let podman = "put your user in the host's render group, and add --runtime crun --group-add keep-groups";
        let other = "its group has no number in this user namespace; give the host's user access with a udev rule or setfacl";
        host::engine().advise(other, podman, "set hostUsers: true")
    } else if gid == 0 || gid == identity.overflow_gid || mode & 0o060 != 0o060 {
        "on the host, give the node to the render group with mode 0660, by a udev rule".to_owned()
    } else if identity.gid == gid || identity.groups.contains(&gid) || node.is_open_to_all() {
        format!("a security module such as SELinux seems to deny it; {SELINUX_FIX}")
    } else {
        let mut gids: Vec<_> = nodes
            .iter()
            .map(|node| node.gid)
            .filter(|gid| *gid != 0 && !identity.groups.contains(gid))
            .collect();
        gids.sort_unstable();
        gids.dedup();
        let flags = format!("add --group-add {}", text::join(&gids, " --group-add "));
        for_engine(
            &flags,
            "group_add",
            &format!("set supplementalGroups: {gids:?}"),
        )
    };
    Advice::new(
        format!("cannot open {path} (gid {gid}, mode {mode:04o})"),
        fix,
    )
}

/// The cause and the fix when ROCr would list no GPU.
pub fn absent(survey: &Survey<'_>) -> Advice {
    let topology = &survey.topology;
    let cause = match topology.not_passed.first() {
        _ if !survey.has_kfd() => format!("the host has an AMD GPU, but {KFD} is not passed in"),
        Some(render_node) => format!("the GPU's render node {render_node} is not passed in"),
        None if topology.denied_by_cgroup > 0 => "the device cgroup denies every GPU".to_owned(),
        None => {
            return Advice::new(
                "the driver lists no GPU",
                "check on the host that amdgpu supports the card and that /sys is mounted",
            );
        }
    };
    Advice::new(cause, pass_devices())
}

pub fn no_driver() -> Advice {
    let cause = "no AMD GPU found".to_owned();
    let fix = if host::kernel_release().contains("microsoft") {
        format!("this is WSL, so add --device /dev/dxg, {WSL_FIX}")
    } else {
        format!(
            "load the amdgpu driver on the host (Docker Desktop's VM has none), then {}",
            pass_devices()
        )
    };
    Advice::new(
        cause,
        format!("{fix}. To run without a GPU, set ROCM_INIT_GPU=off"),
    )
}

/// What is wrong with the image, whichever GPU it runs on.
pub fn check_image(survey: &Survey<'_>, environment: &Environment, findings: &mut Findings) {
    let torch = survey.image.torch();
    if let Some(torch) =
        torch.filter(|torch| torch.build != TorchBuild::Rocm && survey.image.stack().is_some())
    {
        let advice = foreign_torch(torch);
        // A server that is not PyTorch's often has a CPU build beside it, for its tools.
        match torch.build {
            TorchBuild::Cpu => findings.warning(Code::TorchNotRocm, advice),
            _ => findings.problem(Code::TorchNotRocm, advice),
        }
    }
    if let Some(stack) = survey.image.stack()
        && let Some((folder, version)) = stack.other_version_on_path(environment, torch)
    {
        let (own, main) = (
            stack.version(torch).unwrap_or_default(),
            stack.folders[0].display(),
        );
        let message = format!(
            "LD_LIBRARY_PATH mixes ROCm {version} in {} with the server's ROCm {own} in {main}",
            folder.display()
        );
        findings.warning(
            Code::RocmMixed,
            Advice::new(message, "take one of them out of LD_LIBRARY_PATH"),
        );
    }
}

pub fn foreign_torch(torch: &Torch) -> Advice {
    let kind = if torch.build == TorchBuild::Cuda {
        "CUDA"
    } else {
        "CPU"
    };
    let message = format!(
        "PyTorch {} in {} is a {kind} build, which cannot use an AMD GPU",
        torch.version,
        torch.folder.display()
    );
    Advice::new(
        message,
        "rebuild the image with torch from a ROCm index, and check that no later pip install replaces it",
    )
}

pub fn check_shared_memory(gpus: usize, findings: &mut Findings) {
    if gpus > 1
        && host::mounts::size(Path::new("/dev/shm")).is_some_and(|bytes| bytes <= DOCKERS_SHM_BYTES)
    {
        let fix = for_engine(
            "add --shm-size 8g",
            "shm_size",
            "mount an emptyDir with medium: Memory there",
        );
        let message = format!(
            "/dev/shm has at most {} MiB, too little for a server that spreads over {gpus} GPUs",
            DOCKERS_SHM_BYTES >> 20
        );
        findings.warning(Code::ShmSmall, Advice::new(message, fix));
    }
}

/// For when the image has no kernels for these GPUs.
pub fn missing_kernels(survey: &Survey<'_>, choices: &[Choice<'_>]) -> Advice {
    let targets = survey
        .image
        .stack()
        .map(|stack| stack.targets.list())
        .unwrap_or_default();
    let chips = text::tally(choices.iter().map(Choice::name));
    let fix = match (&choices[0].users_override, choices[0].gpu.gfx) {
        (Some(variable), _) => Some(format!("remove {variable}")),
        (None, chip) => chip.map(|chip| other_kernels(chip, &targets)),
    };
    Advice {
        cause: format!(
            "the image has no kernels for {chips}, only for {}",
            targets.join(" ")
        ),
        fix,
    }
}

fn other_kernels(chip: Gfx, targets: &[String]) -> String {
    let fix = format!("use an image built for {chip}");
    match chip
        .safe_override()
        .filter(|target| targets.contains(&target.to_string()))
    {
        Some(target) => format!("{fix}, or set {OVERRIDE}={}", target.version()),
        None => match targets
            .iter()
            .filter_map(|name| Gfx::from_name(name))
            .find(|&target| chip.may_run_as(target))
        {
            Some(target) => format!(
                "{fix}. {OVERRIDE}={} is often tried, but some kernels can fail or hang on this chip",
                target.version()
            ),
            None => fix,
        },
    }
}
