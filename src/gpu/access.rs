//! Why a GPU is out of reach, and the exact fix for the engine in use.

use super::{State, Survey, Verdict, pci};
use crate::base::findings::{Advice, Code};
use crate::base::{files, text};
use crate::host;
use crate::host::nodes::{DeviceNode, KFD, accessible};
use crate::root::User;
use nix::errno::Errno;

pub const WSL_FIX: &str = "mount /usr/lib/wsl/lib/libdxcore.so and /opt/rocm/lib/librocdxg.so into /usr/lib, and set HSA_ENABLE_DXG_DETECTION=1";
pub const SELINUX_FIX: &str =
    "on the host, run `setsebool -P container_use_devices 1`, or add --security-opt label=disable";

/// The verdict, if ROCr would find no GPU that it can open.
pub fn out_of_reach(survey: &Survey<'_>) -> Option<Verdict> {
    let unusable = |code, advice| Some(Verdict::cpu(State::Unusable, code, advice));
    if !survey.has_kfd() {
        return Some(without_kfd());
    }
    if let Err(errno) = accessible(KFD) {
        return unusable(Code::NodeDenied, denied(survey.user, KFD, errno));
    }
    if let Some((path, errno)) = &survey.topology.blocked {
        return unusable(Code::NodeDenied, denied(survey.user, path, *errno));
    }
    if survey.topology.gpus.is_empty() {
        return unusable(Code::NoGpu, none_listed(survey));
    }
    None
}

/// A node that is not the device that its name says. `/dev/kfd` can get a new number at each boot.
pub fn stale_node(user: &User) -> Option<Advice> {
    let cause = user.nodes().iter().find_map(DeviceNode::mismatch)?;
    let fix = "recreate the container, and pass each node under its own name; update a device number in its configuration too";
    Some(Advice::new(cause, fix))
}

fn without_kfd() -> Verdict {
    let absent = |advice| Verdict::cpu(State::Absent, Code::NoDevice, advice);
    if files::exists("/sys/module/amdgpu") {
        let cause = format!("the host has an AMD GPU, but {KFD} is not passed in");
        return absent(Advice::new(cause, pass_devices()));
    }
    if pci::has_rival_driver()
        && let Some(advice) = pci::card_with_another_driver()
    {
        return absent(advice);
    }
    let fix = if host::kernel_release().contains("microsoft") {
        format!("this is WSL, so add --device /dev/dxg, {WSL_FIX}")
    } else {
        let pass = pass_devices();
        format!("load the amdgpu driver on the host (Docker Desktop's VM has none), then {pass}")
    };
    let fix = format!("{fix}. To run without a GPU, set ROCM_INIT_GPU=off");
    Verdict::on_cpu_host(Advice::new("no AMD GPU found", fix))
}

fn none_listed(survey: &Survey<'_>) -> Advice {
    if let Some(render_node) = survey.topology.not_passed.first() {
        let cause = format!("the GPU's render node {render_node} is not passed in");
        return Advice::new(cause, pass_devices());
    }
    if survey.topology.denied_by_cgroup > 0 {
        return Advice::new("the device cgroup denies every GPU", pass_devices());
    }
    pci::card_with_another_driver().unwrap_or_else(|| {
        let fix = "check on the host that amdgpu supports the card and that /sys is mounted";
        Advice::new("the driver lists no GPU", fix)
    })
}

/// Why a node cannot be opened.
fn denied(user: &User, path: &str, errno: Errno) -> Advice {
    let node = user.nodes().iter().find(|node| node.path == path);
    match (errno, node) {
        (Errno::EACCES, Some(node)) => {
            let cause = format!(
                "cannot open {path} (gid {}, mode {:04o})",
                node.gid, node.mode
            );
            Advice::new(cause, permission_fix(user, node))
        }
        (Errno::EPERM, _) => stale_node(user).unwrap_or_else(|| {
            let cause = format!("cannot open {path}: the device cgroup denies it");
            Advice::new(cause, pass_devices())
        }),
        _ => Advice::new(
            format!("cannot open {path}: {}", errno.desc()),
            pass_devices(),
        ),
    }
}

fn permission_fix(user: &User, node: &DeviceNode) -> String {
    let (identity, gid) = (user.identity(), node.gid);
    if identity.user_namespace && gid == identity.overflow_gid {
        let podman = "put your user in the host's render group, and add --runtime crun --group-add keep-groups";
        let other = "its group has no number in this user namespace; give the host's user access with a udev rule or setfacl";
        return host::engine().advise(other, podman, "set hostUsers: true");
    }
    if gid == 0 || gid == identity.overflow_gid || node.mode & 0o060 != 0o060 {
        return "on the host, give the node to the render group with mode 0660, by a udev rule"
            .to_owned();
    }
    if identity.gid == gid || identity.groups.contains(&gid) || node.is_open_to_all() {
        return format!("a security module such as SELinux seems to deny it; {SELINUX_FIX}");
    }
    let mut gids: Vec<_> = user.nodes().iter().map(|node| node.gid).collect();
    gids.retain(|gid| *gid != 0 && !identity.groups.contains(gid));
    gids.sort_unstable();
    gids.dedup();
    let flags = format!("add --group-add {}", text::join(&gids, " --group-add "));
    for_engine(
        &flags,
        "group_add",
        &format!("set supplementalGroups: {gids:?}"),
    )
}

fn pass_devices() -> String {
    for_engine(
        "add --device /dev/kfd --device /dev/dri",
        "devices",
        "request amd.com/gpu from AMD's device plugin (a hostPath grants no access)",
    )
}

/// For flags that Docker and Podman share.
pub fn for_engine(flags: &str, compose_key: &str, kubernetes: &str) -> String {
    let flags = format!("{flags} (`{compose_key}:` in Compose)");
    host::engine().advise(&flags, &flags, kubernetes)
}
