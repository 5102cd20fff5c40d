//! What only one server, chip or version needs.

use super::rig::{Rig, container, host, steering, target};
use crate::support::Sandbox;

const SITE: &str = "/opt/venv/lib/python3.12/site-packages";
const PINNING: &str = "GPU_PINNED_MIN_XFER_SIZE";
const IGPU: &str = "OLLAMA_IGPU_ENABLE";

/// With an `ollama` that prints its environment.
fn ollama(gpus: &str) -> Sandbox {
    let sandbox = host(gpus);
    sandbox
        .stack("/usr/local/lib/ollama/rocm", "gfx1030 gfx1102 gfx1201")
        .program("/usr/local/bin/ollama", "#!/bin/sh\nprintenv\n");
    sandbox
}

fn install(sandbox: &Sandbox, package: &str, version: &str) {
    let facts = format!("__version__ = '{version}'\n");
    sandbox.write(&format!("{SITE}/{package}/version.py"), facts);
}

fn jax(gpus: &str, version: &str) -> Sandbox {
    let sandbox = container(gpus, "gfx1100 gfx1102");
    install(&sandbox, "jaxlib", version);
    sandbox.write(
        &format!("{SITE}/jax_plugins/xla_rocm7/xla_rocm_plugin.so"),
        "",
    );
    sandbox
}

fn rocm(gpus: &str, version: &str) -> Sandbox {
    let sandbox = container(gpus, "gfx1151 gfx1201");
    sandbox
        .write("/opt/rocm/.info/version", version)
        .rocblas("/opt/rocm/lib/libamdhip64.so");
    sandbox
}

#[test]
fn ollama_gets_the_plain_override_and_only_rocrs_mask() {
    let start = ollama("gfx90c gfx1031").run("rocm-init ollama");
    assert_eq!(steering(start.lacks(IGPU)), "OVERRIDE=10.3.0 ROCR=1");
}

#[test]
fn the_verdict_on_an_apu_follows_ollamas_switch() {
    let sandbox = ollama("gfx1103");
    sandbox
        .run("rocm-init ollama")
        .has(IGPU, "1")
        .has("ROCM_INIT_DEVICE", "gpu");
    let declined = sandbox.run(&format!("{IGPU}=false rocm-init ollama"));
    declined.has(IGPU, "false").has("ROCM_INIT_DEVICE", "cpu");

    sandbox.gpu(1, &format!("simd_count 4\n{}", target("gfx1036")));
    let tiny = sandbox.run("rocm-init ollama");
    tiny.lacks(IGPU)
        .has("ROCM_INIT_DEVICE", "cpu")
        .logged("set OLLAMA_IGPU_ENABLE=1");
    sandbox
        .run(&format!("{IGPU}=1 rocm-init ollama"))
        .has("ROCM_INIT_DEVICE", "gpu");
}

#[test]
fn each_ray_gets_masks_that_it_accepts() {
    let cases = [
        // The user's variable, and the masks for Ray 2.44, 2.46 and 2.48
        ("", ["ROCR=1", "HIP=1", "HIP=0 ROCR=1"]),
        (
            "ROCR_VISIBLE_DEVICES=1",
            ["ROCR=1", "HIP=1", "HIP=0 ROCR=1"],
        ),
        (
            "CUDA_VISIBLE_DEVICES=1",
            ["CUDA=1", "CUDA=1 HIP=1", "CUDA=1 HIP=1"],
        ),
        (
            "ROCR_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=0",
            ["CUDA=0 ROCR=1", "CUDA=1 HIP=1", "CUDA=0 HIP=0 ROCR=1"],
        ),
        (
            "ROCM_INIT_GPU=off",
            ["CUDA=-1 HIP=-1 ROCR=-1", "CUDA=-1 HIP=-1", "HIP=-1 ROCR=-1"],
        ),
    ];
    for (at, version) in ["2.44.1", "2.46.0", "2.48.0"].into_iter().enumerate() {
        let sandbox = container("gfx1036 gfx1201", "gfx1201");
        install(&sandbox, "ray", version);
        sandbox
            .write("/opt/venv/pyvenv.cfg", "")
            .write("/opt/venv/bin/python", "");
        for (variables, expected) in cases {
            let start = sandbox.serve(variables);
            assert_eq!(
                steering(&start),
                expected[at],
                "Ray {version} with {variables}"
            );
        }
    }
}

#[test]
fn xlas_own_list_counts_only_where_it_is_known() {
    const FORCED: &str = "HSA_OVERRIDE_GFX_VERSION=11.0.0";
    let sandbox = jax("gfx1102", "0.9.2");
    sandbox
        .serve("")
        .has("JAX_PLATFORMS", "cpu")
        .logged("XLA")
        .logged("11.0.0 is often tried");
    sandbox
        .serve(FORCED)
        .has("ROCM_INIT_DEVICE", "gpu")
        .never_mentions("needless");
    sandbox
        .serve("ROCM_INIT_TARGETS=gfx1102")
        .has("ROCM_INIT_DEVICE", "gpu");
    jax("gfx1100", "0.9.2")
        .run("HSA_OVERRIDE_GFX_VERSION=11.0.2 rocm-init --gpu require true")
        .exited(125)
        .logged("XLA refuses");

    let later = jax("gfx1102", "0.11.0");
    later
        .serve("")
        .has("ROCM_INIT_DEVICE", "gpu")
        .lacks("JAX_PLATFORMS");
    later.serve(FORCED).logged("may be needless");
}

#[test]
fn a_cpu_verdict_takes_from_jax_only_the_platforms_that_would_kill_it() {
    let sandbox = jax("", "0.9.2");
    for (variables, expected) in [
        ("", "cpu"),
        ("JAX_PLATFORMS=", "cpu"),
        ("JAX_PLATFORMS=rocm", "cpu"),
        ("JAX_PLATFORMS=cuda,rocm", "cuda"),
        ("JAX_PLATFORMS=cuda ROCM_INIT_GPU=off", "cpu"),
    ] {
        sandbox
            .serve(variables)
            .has("JAX_PLATFORMS", expected)
            .lacks("JAX_PLATFORM_NAME");
    }
    sandbox
        .serve("JAX_PLATFORMS=tpu")
        .has("JAX_PLATFORMS", "tpu")
        .never_mentions("warning");
    sandbox
        .serve("JAX_PLATFORM_NAME=GPU")
        .has("JAX_PLATFORM_NAME", "cpu")
        .logged("warning: took GPU out of JAX_PLATFORM_NAME");
}

#[test]
fn a_fall_to_the_cpu_leaves_an_nvidia_gpu_to_the_server() {
    let sandbox = container("gfx90c", "gfx1201");
    let alone = sandbox.fault("abort").serve("CUDA_VISIBLE_DEVICES=0");
    assert_eq!(
        steering(alone.has("JAX_PLATFORMS", "cpu")),
        "CUDA=-1 HIP=-1 ROCR=-1"
    );

    let beside = sandbox
        .device("/dev/nvidiactl")
        .serve("CUDA_VISIBLE_DEVICES=0");
    assert_eq!(
        steering(beside.lacks("JAX_PLATFORMS")),
        "CUDA=0 HIP=-1 ROCR=-1"
    );
    let off = sandbox.serve("ROCM_INIT_GPU=off");
    off.has("JAX_PLATFORMS", "cpu")
        .has("CUDA_VISIBLE_DEVICES", "-1")
        .has("GGML_VK_VISIBLE_DEVICES", "");
}

#[test]
fn only_an_apu_on_rocm_7_gets_a_high_threshold_for_pinning() {
    let sandbox = rocm("gfx1151", "7.2.0");
    sandbox
        .serve("")
        .has(PINNING, "4194304")
        .never_mentions("warning");
    sandbox.serve(&format!("{PINNING}=32")).has(PINNING, "32");
    rocm("gfx1151", "6.4.3").serve("").lacks(PINNING);
    rocm("gfx1151 gfx1201", "7.2.0").serve("").lacks(PINNING);
    container("gfx1151", "gfx1151").serve("").lacks(PINNING);
}

#[test]
fn strix_halo_is_warned_of_rocm_before_7_2() {
    const FIX: &str = "Fix: use an image with ROCm 7.2 or later";
    let sandbox = rocm("gfx1151", "7.1.1");
    let failed = sandbox.fault("abort").serve("");
    failed
        .has("ROCM_INIT_DEVICE", "gpu")
        .logged(FIX)
        .never_mentions("dmesg");
    sandbox.fault("none").serve("").logged(FIX);
    rocm("gfx1201", "7.1.1").serve("").never_mentions("warning");
}

#[test]
fn only_doctor_gives_the_hints_that_may_not_apply() {
    let sandbox = container("gfx1151", "gfx1100");
    let run = |release: &str, words| {
        sandbox.write("/release", release).sh(&format!(
            "mount --bind /release /proc/sys/kernel/osrelease; HSA_OVERRIDE_GFX_VERSION=11.0.0 rocm-init {words}"
        ))
    };
    run("7.0.0-28-generic", "true")
        .exited(0)
        .never_mentions("warning");
    run("7.0.0-28-generic", "doctor")
        .exited(0)
        .printed("known to stall")
        .printed("Linux 6.18.4")
        .printed("runs gfx1151 as gfx1100, which is not known to be safe");
    run("7.0.12-200.fc44.x86_64", "doctor").printed("known to stall");

    sandbox.gpu(1, &format!("cwsr_size 4096\n{}", target("gfx1151")));
    run("7.0.12-arch1-1", "doctor")
        .never_mentions("stall")
        .never_mentions("6.18.4");
    container("gfx1031", "gfx1030")
        .run("rocm-init doctor")
        .never_mentions("safe");
}
