//! The test kernel, the memory of its result, and `health`.

use super::libraries::elf;
use super::rig::{Rig, container, steering, target};
use crate::support::Sandbox;

/// Stands in for waiting ten minutes.
pub const END_BACKOFFS: &str =
    r#"find /data -name '*.json' -exec sed -i 's/"until":[0-9]*/"until":1/' {} +"#;
const HIDDEN: &str = "HIP=-1 ROCR=-1";

#[test]
fn a_working_gpu_is_checked_once_as_the_final_user() {
    let sandbox = container("gfx1201 gfx1201", "gfx1201");
    sandbox
        .run("rocm-init health")
        .exited(1)
        .printed("no start has checked");
    sandbox.run("rocm-init exec true").exited(0);
    sandbox.run("rocm-init --gpu require sh").exited(0);
    sandbox.serve("ROCM_INIT_VERIFY=off");
    assert_eq!(sandbox.probe_runs(), 0);
    for line in ["--gpu require true", "true", "warm", "doctor"] {
        sandbox.run(&format!("rocm-init {line}")).exited(0);
    }
    sandbox
        .run("rocm-init health")
        .exited(0)
        .printed("healthy: 2 x gfx1201\n");
    assert_eq!(sandbox.read("/control/runs"), "uid 1000, override none\n");
}

#[test]
fn a_definite_failure_fails_health_and_require_but_one_witness_hides_nothing() {
    for (fault, cause, fix) in [
        (
            "abort",
            "SIGABRT (rocBLAS error: Cannot read TensileLibrary.dat)",
            "use an image built for gfx1201",
        ),
        (
            "segfault",
            "failed on gfx1201: the probe died of SIGSEGV",
            "dmesg",
        ),
        (
            "invalid-image",
            "hipErrorInvalidImage (200)",
            "use an image built for gfx1201",
        ),
        (
            "wrong",
            "wrong result on gfx1201: 1 of 4096 numbers",
            "dmesg",
        ),
    ] {
        let sandbox = container("gfx1201", "gfx1201");
        assert_eq!(
            steering(
                sandbox
                    .fault(fault)
                    .serve("")
                    .has("ROCM_INIT_DEVICE", "gpu")
                    .logged(cause)
                    .logged(fix)
            ),
            ""
        );
        sandbox.run("rocm-init health").exited(1).printed(cause);
        sandbox.run("rocm-init doctor").exited(1).printed(cause);
        sandbox
            .run("rocm-init --gpu require printenv")
            .exited(125)
            .logged(cause)
            .lacks("PATH");
        // Each but `health` has asked anew.
        assert_eq!(sandbox.probe_runs(), 3);
        sandbox
            .fault("none")
            .serve("ROCM_INIT_GPU=require")
            .never_mentions("warning");
        sandbox.run("rocm-init health").exited(0);
    }
}

#[test]
fn a_failure_is_blamed_on_the_users_override_or_on_selinux() {
    let sandbox = container("gfx1103", "gfx1100 gfx1103");
    sandbox
        .fault("segfault")
        .serve("HSA_OVERRIDE_GFX_VERSION=11.0.0")
        .logged("Fix: remove HSA_OVERRIDE_GFX_VERSION;");
    sandbox.write("/label", "system_u:system_r:container_t:s0:c1,c2");
    sandbox
        .sh("mount --bind /label /proc/1/attr/current; exec rocm-init true")
        .logged("container_use_devices");
}

#[test]
fn a_hang_a_full_gpu_and_an_unloadable_library_are_no_witnesses() {
    for (fault, phrase) in [
        ("hang", "timed out after 2s"),
        ("full", "hipErrorOutOfMemory"),
        ("unloadable", "--rocm-path"),
    ] {
        let mut sandbox = container("gfx803", "gfx1201");
        match fault {
            "hang" => sandbox.env("ROCM_INIT_WARMUP_TIMEOUT=2s"),
            "unloadable" => sandbox.write("/opt/rocm/lib/librocblas.so.5", "no library"),
            _ => &sandbox,
        };
        let start = sandbox.fault(fault).serve("ROCM_INIT_GPU=require");
        assert_eq!(
            steering(
                start
                    .has("ROCM_INIT_DEVICE", "gpu")
                    .logged("could not check gfx803")
                    .logged(phrase)
            ),
            ""
        );
        sandbox.run("rocm-init health").exited(0);
        sandbox
            .run("rocm-init doctor")
            .exited(0)
            .printed("doubtful");
        let again = sandbox.serve("ROCM_INIT_LOG_LEVEL=debug");
        assert_eq!(
            again.logged(phrase).mentions("started the probe"),
            fault != "hang"
        );
    }
}

#[test]
fn a_longer_timeout_tries_a_hung_gpu_again() {
    let sandbox = container("gfx1201", "gfx1201");
    sandbox
        .fault("hang")
        .serve("ROCM_INIT_WARMUP_TIMEOUT=100ms")
        .logged("timed out");
    sandbox.fault("none").serve("").never_mentions("warning");
}

#[test]
fn starts_back_off_from_a_hang_for_minutes_and_say_so() {
    let mut sandbox = container("gfx1201", "gfx1201");
    sandbox.env("ROCM_INIT_WARMUP_TIMEOUT=2s");
    let notice = "timed out after 2s; starts skip it for the next 10 min";
    sandbox.fault("hang").serve("").logged(notice);
    let start = || sandbox.serve("ROCM_INIT_LOG_LEVEL=debug");
    start().logged(notice).never_mentions("started the probe");
    sandbox.prepare(END_BACKOFFS);
    start().logged("started the probe");
    sandbox
        .run("rocm-init warm --log-level debug")
        .logged("started the probe");
}

#[test]
fn a_model_that_another_left_no_time_is_checked_at_the_next_start() {
    let mut sandbox = container("gfx1100 gfx1201", "gfx1100 gfx1201");
    sandbox.env("ROCM_INIT_WARMUP_TIMEOUT=3s");
    sandbox
        .fault("hang")
        .serve("")
        .logged("could not check gfx1201");
    sandbox
        .serve("")
        .logged("could not check gfx1100")
        .never_mentions("could not check gfx1201");
}

#[test]
fn a_shortage_is_named_and_hides_no_gpu() {
    let limits = |files: &str| {
        format!(
            "mkdir -p /sys/fs/cgroup; mount -t tmpfs limits /sys/fs/cgroup; cd /sys/fs/cgroup; {files}"
        )
    };
    for (shortage, cause, fix) in [
        (
            "mount -t tmpfs -o size=8k small /tmp".into(),
            "/tmp has only 8 KiB free",
            "free some space",
        ),
        (
            "mount -t tmpfs -o nr_inodes=9 few /tmp".into(),
            "inodes free",
            "free some space",
        ),
        (
            limits("echo 3 > pids.max; echo 1 > pids.current"),
            "only 3 processes",
            "raise its pids limit",
        ),
        (
            limits("echo oom_kill 1 > memory.events"),
            "run out of memory",
            "raise its memory limit",
        ),
    ] {
        // The files are one witness against this GPU already.
        let sandbox = container("gfx803", "gfx1201");
        let start = sandbox
            .fault("abort")
            .sh(&format!("{shortage}; exec rocm-init printenv"));
        start
            .has("ROCM_INIT_DEVICE", "gpu")
            .logged(cause)
            .logged(fix)
            .never_mentions("dmesg");
        sandbox.run("rocm-init health").exited(1).printed(cause);
        sandbox.fault("none").serve("ROCM_INIT_GPU=require");
        sandbox.run("rocm-init health").exited(0);
    }
}

/// A server whose own kernels, by its files, are for another chip than the GPU.
fn server_for_another_chip() -> Sandbox {
    let sandbox = container("gfx1201", "gfx1100 gfx1201");
    sandbox.rocblas("/opt/rocm/lib/libamdhip64.so.7");
    elf(
        &sandbox,
        "/srv/server",
        "librocblas.so.5 libamdhip64.so.7 -rpath=/opt/rocm/lib gfx1100",
    );
    sandbox
}

/// Which probes a run starts. The server itself cannot run, which comes too late to matter.
fn probes(sandbox: &Sandbox) -> Vec<String> {
    let start = sandbox.run("rocm-init --log-level debug /srv/server");
    let tasks = start.stderr.split("started the probe: ").skip(1);
    tasks
        .map(|rest| rest.split(' ').next().unwrap().to_owned())
        .collect()
}

#[test]
fn a_refusal_of_the_servers_code_is_asked_again_and_an_acceptance_lasts_until_the_server_changes() {
    let sandbox = server_for_another_chip();
    sandbox.fault("refuse");
    assert_eq!([probes(&sandbox), probes(&sandbox)], [["Load"], ["Load"]]);
    sandbox.fault("none");
    assert_eq!(probes(&sandbox), ["Load", "Verify"]);
    assert_eq!(probes(&sandbox), [""; 0]);
    sandbox.prepare("echo >> /srv/server");
    assert_eq!(probes(&sandbox), ["Load"]);
}

#[test]
fn a_probe_that_cannot_tell_about_the_servers_code_slows_only_one_start() {
    let sandbox = server_for_another_chip();
    sandbox.fault("unsure");
    assert_eq!(probes(&sandbox), ["Load", "Verify"]);
    assert_eq!(probes(&sandbox), [""; 0]);
}

#[test]
fn a_shell_is_not_refused_for_an_earlier_failure() {
    let sandbox = container("gfx1201", "gfx1201");
    sandbox.fault("abort").serve("");
    sandbox.run("rocm-init --gpu require sh").exited(0);
    assert_eq!(sandbox.probe_runs(), 1);
}

#[test]
fn the_fall_to_the_cpu_takes_missing_files_and_a_failed_probe() {
    let cause = "on the CPU: the image has no kernels for gfx803, only for gfx1010 gfx1030. Fix: use an image built for gfx803\n";
    let sandbox = container("gfx803", "gfx1030 gfx1010");
    assert_eq!(
        steering(sandbox.serve("ROCM_INIT_VERIFY=off").logged(cause)),
        HIDDEN
    );
    assert_eq!(
        steering(
            sandbox
                .fault("abort")
                .serve("")
                .logged(cause)
                .has("ROCM_INIT_DEVICE", "cpu")
        ),
        HIDDEN
    );
    assert_eq!(steering(&sandbox.run("rocm-init exec printenv")), HIDDEN);
    assert_eq!(
        steering(
            sandbox
                .serve("HIP_VISIBLE_DEVICES=0")
                .logged("=\"0\" is overruled")
        ),
        HIDDEN
    );
    sandbox.run("rocm-init health").exited(1);
    sandbox.run("rocm-init --gpu require true").exited(125);
    assert_eq!(
        sandbox.read("/control/runs"),
        "uid 1000, override none\n".repeat(3)
    );

    sandbox.fault("none");
    assert_eq!(
        steering(
            sandbox
                .serve("")
                .has("ROCM_INIT_DEVICE", "gpu")
                .logged("warning: the image has no kernels")
        ),
        ""
    );
}

#[test]
fn a_hopeless_card_beside_a_working_apu_is_hidden() {
    let sandbox = container("gfx803 gfx1151", "gfx1151");
    let start = sandbox
        .write("/control/fault-1", "abort")
        .serve("ROCM_INIT_GPU=require");
    assert_eq!(
        steering(start.logged("on gfx1151, with gfx803 hidden")),
        "HIP=0 ROCR=1"
    );
    sandbox.run("rocm-init health").exited(0);
}

#[test]
fn each_model_is_checked_on_its_own_device() {
    let sandbox = container("gfx1100 gfx1100 gfx1201", "gfx1100 gfx1201");
    sandbox
        .write("/control/fault-2", "wrong")
        .serve("")
        .logged("wrong result on gfx1201");
    assert_eq!(sandbox.probe_runs(), 2);
}

#[test]
fn a_new_gpu_image_driver_or_variable_brings_a_new_verdict() {
    let sandbox = container("gfx1201", "gfx1100 gfx1201");
    let runs_after = |variables| {
        sandbox.serve(variables);
        sandbox.probe_runs()
    };
    assert_eq!(
        [
            runs_after(""),
            runs_after("UNRELATED=1 HIP_VISIBLE_DEVICES=0 MIOPEN_FIND_MODE=NORMAL")
        ],
        [1, 1]
    );
    assert_eq!(
        [
            runs_after("HSA_ENABLE_SDMA=0"),
            runs_after("LD_LIBRARY_PATH=/srv")
        ],
        [2, 3]
    );
    sandbox.gpu(1, &target("gfx1100"));
    assert_eq!(runs_after(""), 4);
    sandbox.prepare("echo >> /opt/rocm/lib/librocblas.so.5");
    assert_eq!(runs_after(""), 5);
    sandbox.write("/sys/module/amdgpu/version", "6.16.6");
    assert_eq!(runs_after(""), 6);
    sandbox.prepare("find /data -name 'verdict-*' -exec truncate -s 9 {} +");
    assert_eq!([runs_after(""), runs_after("")], [7, 7]);
}

#[test]
fn health_forgets_a_failure_at_a_reboot_but_not_a_pass() {
    let sandbox = container("gfx1201", "gfx1201");
    let in_boot = |id, words| {
        let script = format!("mount --bind /id /proc/sys/kernel/random/boot_id; rocm-init {words}");
        sandbox.write("/id", id).sh(&script)
    };
    sandbox.fault("abort");
    in_boot("first", "true").logged("SIGABRT");
    sandbox.fault("none");
    in_boot("first", "health").exited(1).printed("SIGABRT");
    in_boot("second", "health")
        .exited(1)
        .printed("no start has checked");
    in_boot("second", "true").never_mentions("warning");
    in_boot("third", "health").exited(0);
    in_boot("third", "true").never_mentions("warning");
    assert_eq!(sandbox.probe_runs(), 2);
}

#[test]
fn health_rechecks_the_nodes() {
    let sandbox = container("gfx1201", "gfx1201");
    sandbox.serve("");
    sandbox
        .chmod("/dev/kfd", 0o600)
        .run("rocm-init health")
        .exited(1)
        .printed("unhealthy: cannot open /dev/kfd");
    sandbox
        .chmod("/dev/kfd", 0o660)
        .run("rocm-init health")
        .exited(0);
}

#[test]
fn health_and_exec_judge_the_stack_of_the_running_server() {
    let sandbox = container("gfx1031", "gfx1031");
    sandbox.stack("/srv/env/lib/python3.12/site-packages/torch/lib", "gfx1030");
    sandbox.write(
        "/srv/env/lib/python3.12/site-packages/torch/version.py",
        "__version__ = '2.9.1+rocm6.4'",
    );
    let as_docker_exec = "env -u HSA_OVERRIDE_GFX_VERSION rocm-init";
    sandbox.symlink("/bin/sh", "/srv/env/bin/python").write(
        "/srv/app",
        format!("{as_docker_exec} health && {as_docker_exec} exec printenv"),
    );
    let outcome = sandbox.run("rocm-init /srv/env/bin/python /srv/app");
    outcome
        .exited(0)
        .printed("healthy: gfx1031 as gfx1030")
        .has("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
}

#[test]
fn a_result_that_a_full_disk_cannot_hold_still_reaches_health() {
    let sandbox = container("gfx1201", "gfx1201");
    sandbox
        .tmpfs("/data", "size=8k")
        .write("/data/model", [1; 8 << 10]);
    let start = sandbox.run("rocm-init sh -c 'rocm-init health'");
    start
        .exited(0)
        .logged("the next start repeats this work")
        .printed("healthy: gfx1201");
}
