//! GPUs that are missing or out of reach: the cause, and the fix for the engine in use.

use super::rig::{NODES, Rig, container, host, steering};

const AS_APP: &str = "setpriv --reuid 1000 --regid 1000 --clear-groups";

#[test]
fn a_cpu_host_gets_one_calm_line_and_no_mask() {
    let sandbox = container("", "gfx1201");
    sandbox.serve("");
    let start = sandbox.serve("");
    assert_eq!(
        start.stderr,
        "rocm-init: running as app (1000:1000) on the CPU: no AMD GPU found\n"
    );
    assert_eq!(
        steering(start.has("ROCM_INIT_DEVICE", "cpu").lacks("ROCM_INIT_GFX")),
        ""
    );
}

#[test]
fn whoever_asks_for_the_missing_gpu_is_told_the_causes() {
    let sandbox = host("");
    sandbox
        .run("rocm-init --gpu require printenv")
        .exited(125)
        .logged("Docker Desktop")
        .lacks("PATH");
    sandbox
        .run("rocm-init doctor")
        .exited(1)
        .printed("--device /dev/kfd");
    sandbox
        .run("rocm-init health")
        .exited(1)
        .printed("ROCM_INIT_GPU=off");
    sandbox.write("/release", "6.6.87.2-microsoft-standard-WSL2");
    sandbox
        .sh("mount --bind /release /proc/sys/kernel/osrelease; rocm-init doctor")
        .printed("--device /dev/dxg");
}

#[test]
fn a_healthy_start_logs_at_most_five_lines_and_no_warning() {
    let sandbox = container("gfx1036 gfx1201", "gfx1030 gfx1201");
    let start =
        sandbox.serve("HSA_OVERRIDE_GFX_VERSION= ROCM_INIT_VOLUME=/data ROCM_INIT_GPU=require");
    assert!(
        start.never_mentions("warning").stderr.lines().count() <= 5,
        "{start}"
    );
}

#[test]
fn the_nodes_group_is_joined_whatever_its_number() {
    let sandbox = container("gfx1201", "gfx1201");
    sandbox
        .chown("/dev/kfd", 0, 110)
        .write("/etc/group", "render:x:109:app\napp:x:1000:\n");
    sandbox
        .run("rocm-init --gpu require sh -c ': <>/dev/kfd <>/dev/dri/renderD128'")
        .exited(0);
}

#[test]
fn each_obstacle_is_named_with_its_fix() {
    let hide_gpu = format!("chmod 0 {NODES}/1/properties;");
    let no_gpu = format!("rm -r {NODES}/1;");
    let rootless = "chown 1001 /dev/kfd; ROCM_INIT_USER=root unshare --user --map-root-user";
    let kubernetes = "export KUBERNETES_SERVICE_HOST=k8s;";
    for (obstacle, cause, fix) in [
        (
            "rm /dev/kfd;",
            "/dev/kfd is not passed in",
            "add --device /dev/kfd --device /dev/dri (`devices:` in Compose)\n",
        ),
        (
            "rm -r /dev/dri;",
            "/dev/dri/renderD128 is not passed in",
            "add --device",
        ),
        (&no_gpu, "the driver lists no GPU", "check on the host"),
        (
            &hide_gpu,
            "the device cgroup denies every GPU",
            "add --device",
        ),
        (
            &format!("{kubernetes} chattr +i /dev/kfd;"),
            "/dev/kfd: the device cgroup denies it",
            "request amd.com/gpu",
        ),
        (
            AS_APP,
            "cannot open /dev/kfd (gid 992, mode 0660)",
            "add --group-add 992 (`group_add:` in Compose)\n",
        ),
        (
            &format!("chgrp 44 /dev/dri/*; {AS_APP}"),
            "gid 992",
            "add --group-add 44 --group-add 992",
        ),
        (
            &format!("{kubernetes} {AS_APP}"),
            "gid 992",
            "set supplementalGroups: [992]\n",
        ),
        (
            "chgrp 0 /dev/dri/*;",
            "renderD128 (gid 0, mode 0660)",
            "on the host, give the node to the render group",
        ),
        (
            &format!("touch /run/.containerenv; {rootless}"),
            "gid 65534",
            "put your user in the host's render group, and add --runtime crun --group-add keep-groups\n",
        ),
        (
            rootless,
            "gid 65534",
            "its group has no number in this user namespace",
        ),
    ] {
        let sandbox = container("gfx1201", "gfx1201");
        sandbox.chmod("/data", 0o777);
        let run = |words| sandbox.sh(&format!("{obstacle} rocm-init {words}"));
        let start = run(
            "sh -c 'printenv; rocm-init health || echo health=$?; rocm-init --gpu require true || echo require=$?'",
        );
        start
            .exited(0)
            .logged(cause)
            .logged(&format!("Fix: {fix}"))
            .has("ROCM_INIT_DEVICE", "cpu");
        assert_eq!(steering(start.has("health", "1").has("require", "125")), "");
        assert_eq!(sandbox.probe_runs(), 0);
    }
}

#[test]
fn one_denied_render_node_fails_the_runtime_even_behind_a_mask() {
    let sandbox = container("gfx1201 gfx1100", "gfx1201");
    let start = sandbox
        .chmod("/dev/dri/renderD129", 0o600)
        .serve("ROCR_VISIBLE_DEVICES=0");
    start
        .has("ROCM_INIT_DEVICE", "cpu")
        .logged("cannot open /dev/dri/renderD129");
}

#[test]
fn wsl_counts_as_a_gpu_only_with_its_bridge() {
    let sandbox = container("", "gfx1201");
    sandbox
        .write("/dev/dxg", "")
        .serve("")
        .has("ROCM_INIT_DEVICE", "cpu")
        .logged("librocdxg.so");
    sandbox
        .write("/opt/rocm/lib/librocdxg.so", "")
        .write("/extra/wsl/lib/libdxcore.so", "")
        .extend_usr_lib();
    sandbox
        .serve("")
        .has("ROCM_INIT_DEVICE", "gpu")
        .logged("set HSA_ENABLE_DXG_DETECTION=1");
    let start = sandbox
        .serve("HSA_ENABLE_DXG_DETECTION=1 HSA_OVERRIDE_GFX_VERSION=11.0.0 ROCM_INIT_GPU=require");
    assert_eq!(
        steering(start.never_mentions("warning").lacks("ROCM_INIT_GFX")),
        "OVERRIDE=11.0.0"
    );
    sandbox
        .serve("HIP_VISIBLE_DEVICES=-1")
        .has("ROCM_INIT_DEVICE", "cpu");
    assert_eq!(sandbox.probe_runs(), 0);
}

#[test]
fn an_npus_group_is_joined_too() {
    let sandbox = container("gfx1201", "gfx1201");
    let npu = "/dev/accel/accel0";
    sandbox.device(npu).chown(npu, 0, 777);
    sandbox
        .run(&format!("rocm-init sh -c ': <>{npu}'"))
        .exited(0);
}

#[test]
fn a_stale_node_is_named_even_after_a_pass_but_only_if_the_test_fails() {
    for (described, node) in [
        ("/sys/class/kfd/kfd/dev", "/dev/kfd"),
        ("/sys/class/drm/renderD128/dev", "/dev/dri/renderD128"),
    ] {
        let sandbox = container("gfx1201", "gfx1201");
        // The stand-in for a node is a plain file, whose number is 0:0.
        sandbox.write(described, "0:0\n").serve("");
        sandbox.write(described, "235:0\n").fault("abort");
        sandbox
            .serve("")
            .has("ROCM_INIT_DEVICE", "cpu")
            .logged(&format!(
                "{node} is device 0:0, but the host's driver has 235:0. Fix: recreate the container"
            ))
            .never_mentions("dmesg");
        sandbox.run("rocm-init health").exited(1).printed("235:0");

        let working = sandbox.fault("none").serve("");
        working
            .has("ROCM_INIT_DEVICE", "gpu")
            .never_mentions("warning");
        let untested = sandbox.serve("ROCM_INIT_VERIFY=off");
        assert_eq!(
            steering(untested.has("ROCM_INIT_DEVICE", "gpu").logged("235:0")),
            ""
        );
    }
}

#[test]
fn a_card_that_another_driver_holds_is_named() {
    const HELD: &str = "the AMD card at 0000:03:00.0 is held by the driver vfio-pci";
    let with_card = |gpus| {
        let sandbox = container(gpus, "gfx1030");
        for (address, vendor, class, driver) in [
            ("01:00.0", "0x10de", "0x030000", "nvidia"),
            ("02:00.0", "0x1002", "0x030000", "amdgpu"),
            ("02:00.1", "0x1002", "0x040300", "snd_hda_intel"),
            ("03:00.0", "0x1002", "0x030000", "vfio-pci"),
        ] {
            let device = format!("/sys/bus/pci/devices/0000:{address}");
            sandbox
                .write(&format!("{device}/vendor"), format!("{vendor}\n"))
                .write(&format!("{device}/class"), format!("{class}\n"))
                .symlink(
                    &format!("../../drivers/{driver}"),
                    &format!("{device}/driver"),
                );
        }
        sandbox.folder("/sys/module/vfio_pci");
        sandbox
    };
    with_card("").serve("").logged(HELD);

    let sandbox = with_card("gfx1036");
    sandbox.serve("").never_mentions("vfio");
    sandbox.run("rocm-init doctor").exited(0).printed(HELD);
    sandbox
        .prepare(&format!("rm -r {NODES}/1"))
        .serve("")
        .logged(HELD)
        .logged("virtual machines");
}
