//! Why a GPU is out of reach, and the exact fix for the engine in use.

use super::nodes::{DeviceNode, KFD};
use super::plan::Choice;
use super::{Gfx, OVERRIDE, Survey, Torch, TorchBuild};
use crate::context::Context;
use crate::identity::Identity;
use crate::settings::{Action, GpuMode};
use crate::{files, host, text};
use nix::errno::Errno;
use std::path::Path;

pub const WSL_FIX: &str = "mount /usr/lib/wsl/lib/libdxcore.so and /opt/rocm/lib/librocdxg.so into /usr/lib, and set HSA_ENABLE_DXG_DETECTION=1";
pub const SELINUX_FIX: &str =
    "on the host, run `setsebool -P container_use_devices 1`, or add --security-opt label=disable";
const DOCKERS_SHM_BYTES: u64 = 64 << 20;

fn pass_devices(context: &Context) -> String {
    let flags = "add --device /dev/kfd --device /dev/dri";
    for_engine(
        context,
        flags,
        "devices",
        "request amd.com/gpu from AMD's device plugin (a hostPath grants no access)",
    )
}

/// For flags that Docker and Podman share.
fn for_engine(context: &Context, flags: &str, compose_key: &str, kubernetes: &str) -> String {
    let flags = format!("{flags} (`{compose_key}:` in Compose)");
    context.engine().advise(&flags, &flags, kubernetes)
}

/// The cause and the fix for a node that cannot be opened.
pub fn denied(
    context: &Context,
    identity: &Identity,
    nodes: &[DeviceNode],
    path: &str,
    errno: Errno,
) -> (String, String) {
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
        return (
            format!("cannot open {path}: {cause}"),
            pass_devices(context),
        );
    };
    let DeviceNode { gid, mode, .. } = *node;
    let fix = if identity.user_namespace && gid == identity.overflow_gid {
        let podman = "put your user in the host's render group, and add --runtime crun --group-add keep-groups";
        let other = "its group has no number in this user namespace; give the host's user access with a udev rule or setfacl";
        context
            .engine()
            .advise(other, podman, "set hostUsers: true")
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
            context,
            &flags,
            "group_add",
            &format!("set supplementalGroups: {gids:?}"),
        )
    };
    (
        format!("cannot open {path} (gid {gid}, mode {mode:04o})"),
        fix,
    )
}

/// The cause and the fix when ROCr would list no GPU.
pub fn absent(context: &Context, survey: &Survey<'_>) -> (String, String) {
    let topology = &survey.topology;
    let cause = match topology.not_passed.first() {
        _ if !survey.has_kfd() && !files::exists("/sys/module/amdgpu") => {
            return no_driver(context);
        }
        _ if !survey.has_kfd() => format!("the host has an AMD GPU, but {KFD} is not passed in"),
        Some(render_node) => format!("the GPU's render node {render_node} is not passed in"),
        None if topology.denied_by_cgroup > 0 => "the device cgroup denies every GPU".to_owned(),
        None => {
            return (
                "the driver lists no GPU".into(),
                "check on the host that amdgpu supports the card and that /sys is mounted".into(),
            );
        }
    };
    (cause, pass_devices(context))
}

fn no_driver(context: &Context) -> (String, String) {
    let cause = "no AMD GPU found".to_owned();
    // Most likely a CPU host, whose starts need no advice.
    if context.is(Action::Start) && context.settings.gpu == GpuMode::Auto {
        return (cause, String::new());
    }
    let fix = if host::kernel_release().contains("microsoft") {
        format!("this is WSL, so add --device /dev/dxg, {WSL_FIX}")
    } else {
        format!(
            "load the amdgpu driver on the host (Docker Desktop's VM has none), then {}",
            pass_devices(context)
        )
    };
    (
        cause,
        format!("{fix}. To run without a GPU, set ROCM_INIT_GPU=off"),
    )
}

/// What is wrong with the image, whichever GPU it runs on.
pub fn check_image(context: &mut Context, survey: &Survey<'_>) {
    let torch = survey.torch.as_ref();
    if let Some(torch) =
        torch.filter(|torch| torch.build != TorchBuild::Rocm && survey.stack.is_some())
    {
        let (message, fix) = foreign_torch(torch);
        // A server that is not PyTorch's often has a CPU build beside it, for its tools.
        match torch.build {
            TorchBuild::Cpu => context.findings.warning("torch-not-rocm", message, fix),
            _ => context.findings.problem("torch-not-rocm", message, fix),
        }
    }
    if let Some(stack) = &survey.stack
        && let Some((folder, version)) = stack.stranger(&context.environment, torch)
    {
        let (own, main) = (
            stack.version(torch).unwrap_or_default(),
            stack.folders[0].display(),
        );
        let message = format!(
            "LD_LIBRARY_PATH mixes ROCm {version} in {} with the server's ROCm {own} in {main}",
            folder.display()
        );
        context.findings.warning(
            "rocm-mixed",
            message,
            "take one of them out of LD_LIBRARY_PATH",
        );
    }
}

pub fn foreign_torch(torch: &Torch) -> (String, String) {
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
    (message, "rebuild the image with torch from a ROCm index, and check that no later pip install replaces it".into())
}

pub fn check_shared_memory(context: &mut Context, gpus: usize) {
    if gpus > 1
        && host::mounts::size(Path::new("/dev/shm")).is_some_and(|bytes| bytes <= DOCKERS_SHM_BYTES)
    {
        let fix = for_engine(
            context,
            "add --shm-size 8g",
            "shm_size",
            "mount an emptyDir with medium: Memory there",
        );
        let message = format!(
            "/dev/shm has at most {} MiB, too little for a server that spreads over {gpus} GPUs",
            DOCKERS_SHM_BYTES >> 20
        );
        context.findings.warning("shm-small", message, fix);
    }
}

/// The cause and the fix when the image has no kernels for these GPUs.
pub fn missing_kernels(survey: &Survey<'_>, choices: &[Choice<'_>]) -> (String, String) {
    let targets = survey
        .stack
        .as_ref()
        .map(|stack| stack.targets.list())
        .unwrap_or_default();
    let chips = text::tally(choices.iter().map(Choice::name));
    let fix = match (&choices[0].users_override, choices[0].gpu.gfx) {
        (Some(variable), _) => format!("remove {variable}"),
        (None, chip) => chip
            .map(|chip| other_kernels(chip, &targets))
            .unwrap_or_default(),
    };
    (
        format!(
            "the image has no kernels for {chips}, only for {}",
            targets.join(" ")
        ),
        fix,
    )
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
