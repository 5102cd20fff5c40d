//! The verdict against the real runtime: what rocm-init sets and expects is what ROCm then does.

use crate::common::{Finish, Outcome};
use crate::sim::Sim;
use std::fs;

const ONE_SHAPE: &str = "16-1-202-1x3-16-1-200-1-0x0-1x1-1x1-0-NCHW-FP32-F\n";

fn host(gpus: &str) -> Sim {
    let mut sim = Sim::new();
    for gpu in gpus.split_whitespace() {
        sim.option("--gpu", gpu);
    }
    sim.env("ROCM_INIT_WARMUP=off");
    sim
}

fn sh(sim: &Sim, script: &str) -> Outcome {
    sim.command(&["sh", "-ec", script]).succeed()
}

/// The targets of HIP's devices, from `sim-server devices`.
fn hip_targets(output: &str) -> Vec<&str> {
    let list = output
        .split_once("arch=")
        .expect(output)
        .1
        .lines()
        .next()
        .unwrap();
    list.split(',')
        .filter(|name| *name != "none")
        .map(|name| name.split(':').next().unwrap())
        .collect()
}

/// The targets of ROCr's agents, from `rocminfo`.
fn rocr_targets(output: &str) -> Vec<&str> {
    output
        .lines()
        .filter_map(|line| line.strip_prefix("  Name:"))
        .map(str::trim)
        .filter(|name| name.starts_with("gfx"))
        .collect()
}

/// Debian's rocBLAS has gfx1030, gfx1100, gfx1102 and gfx1201, but not gfx1031, gfx1036, gfx1103 or gfx1150.
#[test]
fn rocm_obeys_the_overrides_and_masks_that_a_start_sets() {
    let cases = [
        // GPUs, the user's variable, what ROCm then sees, and a variable that does it
        ("gfx1031", "", "gfx1030", "HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        (
            "gfx1201 gfx1031",
            "",
            "gfx1201 gfx1030",
            "HSA_OVERRIDE_GFX_VERSION_2=10.3.0",
        ),
        (
            "gfx1103 gfx1031",
            "",
            "gfx1030",
            "HSA_OVERRIDE_GFX_VERSION_2=10.3.0",
        ),
        // HIP does not know the first, and leaves it out of its numbers.
        ("gfx1199 gfx1201", "", "gfx1201", "ROCR_VISIBLE_DEVICES=1"),
        ("gfx1036 gfx1201", "", "gfx1201", "ROCR_VISIBLE_DEVICES=1"),
        ("gfx1201 gfx1036", "", "gfx1201", "HIP_VISIBLE_DEVICES=0"),
        (
            "gfx1151 gfx1201",
            "",
            "gfx1201 gfx1151",
            "HIP_VISIBLE_DEVICES=1,0",
        ),
        (
            "gfx1201 gfx1031",
            "HSA_OVERRIDE_GFX_VERSION=10.3.0",
            "gfx1030",
            "ROCR_VISIBLE_DEVICES=1",
        ),
        (
            "gfx1201 gfx1031",
            "HIP_VISIBLE_DEVICES=0,1",
            "gfx1201 gfx1030",
            "HSA_OVERRIDE_GFX_VERSION_2=10.3.0",
        ),
        (
            "gfx1201",
            "HSA_OVERRIDE_GFX_VERSION=",
            "gfx1201",
            "ROCM_INIT_GFX=gfx1201",
        ),
        (
            "gfx1201",
            "HSA_OVERRIDE_GFX_VERSION=0.0.0",
            "gfx1201",
            "ROCM_INIT_GFX=gfx1201",
        ),
        (
            "gfx1201",
            "HSA_OVERRIDE_GFX_VERSION_0=12.0.0",
            "gfx1201",
            "ROCM_INIT_GFX=gfx1201",
        ),
        (
            "gfx1101",
            "HSA_OVERRIDE_GFX_VERSION=gfx1100",
            "gfx1100",
            "HSA_OVERRIDE_GFX_VERSION=11.0.0",
        ),
        (
            "gfx1151",
            "HSA_OVERRIDE_GFX_VERSION=12.0.1",
            "gfx1151",
            "ROCM_INIT_GFX=gfx1151",
        ),
        (
            "gfx1201 gfx1100",
            "ROCM_INIT_GPU=off",
            "",
            "ROCR_VISIBLE_DEVICES=-1",
        ),
    ];
    for (gpus, variable, expected, set) in cases {
        let outcome = sh(
            &host(gpus),
            &format!("{variable} rocm-init sh -ec 'env; sim-server devices; rocminfo'"),
        );
        let expected: Vec<_> = expected.split_whitespace().collect();
        assert_eq!(
            hip_targets(outcome.printed(set).stdout.as_str()),
            expected,
            "{outcome}"
        );
        if outcome.get("ROCR_VISIBLE_DEVICES").is_some() {
            assert_eq!(rocr_targets(&outcome.stdout), expected, "{outcome}");
        }
    }
}

#[test]
fn a_gpu_that_is_not_passed_in_shifts_the_per_node_override() {
    let sim = host("gfx1100 gfx1201 gfx1031");
    let outcome = sh(
        &sim,
        "rm /dev/dri/renderD128; rocm-init sh -c 'env; sim-server devices'",
    );
    assert_eq!(
        hip_targets(&outcome.has("HSA_OVERRIDE_GFX_VERSION_2", "10.3.0").stdout),
        ["gfx1201", "gfx1030"]
    );
}

#[test]
fn doctor_reads_masks_as_hip_does() {
    const GPUS: [&str; 3] = ["gfx1201", "gfx1100", "gfx1030"];
    let values = "1|2,0|1,1,0|0,3,1|1,-1,0|-1||all|01|0x1|1, 0|0,|,0|0,,1|0, ,1|1x|+1|GPU-51a0000000000002|gpu-51A0000000000003,0|GPU-51a0|GPU-|GPU-ffff,0";
    let alone = ["ROCR", "HIP"].map(|mask| {
        values
            .split('|')
            .map(move |value| format!("{mask}_VISIBLE_DEVICES='{value}'"))
    });
    let stacked = [
        "CUDA_VISIBLE_DEVICES=2,1",
        "HIP_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=1",
        "HIP_VISIBLE_DEVICES= CUDA_VISIBLE_DEVICES=1",
        "ROCR_VISIBLE_DEVICES=2,0 HIP_VISIBLE_DEVICES=1",
        "ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=1",
        "ROCR_VISIBLE_DEVICES=2,1 HIP_VISIBLE_DEVICES=GPU-51a0000000000002",
    ];
    let masks: Vec<_> = alone
        .into_iter()
        .flatten()
        .chain(stacked.map(String::from))
        .collect();
    // ROCr aborts on some masks. A test kernel for each of them would only cost time.
    let ask = |mask| {
        format!(
            "{mask} rocm-init doctor --verify off --json || :; echo @; {mask} rocm-init exec sim-server devices || echo arch=none; echo @@\n"
        )
    };
    let outcome = sh(
        &host(&GPUS.join(" ")),
        &masks.iter().map(ask).collect::<String>(),
    );
    let answers: Vec<_> = outcome
        .stdout
        .split_terminator("@@\n")
        .map(|answer| answer.split_once("@\n").unwrap())
        .collect();
    assert_eq!(answers.len(), masks.len());
    let differences = masks
        .iter()
        .zip(answers)
        .filter_map(|(mask, (report, devices))| {
            let report: serde_json::Value = serde_json::from_str(report).unwrap();
            let nodes: Vec<usize> =
                serde_json::from_value(report["verdict"]["visible_nodes"].clone()).unwrap();
            let (ours, real): (Vec<_>, _) = (
                nodes.iter().map(|node| GPUS[node - 1]).collect(),
                hip_targets(devices),
            );
            (ours != real).then(|| format!("{mask}: doctor says {ours:?}, HIP {real:?}"))
        });
    assert_eq!(differences.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_wrong_result_warns_and_fails_health_but_the_gpu_stays_and_is_warmed() {
    let mut sim = Sim::new();
    fs::write(sim.path("shapes"), ONE_SHAPE).unwrap();
    sim.env("SIM_FAULT=skip")
        .env("ROCM_INIT_WORKLOAD=/app/data/shapes");
    let start = sim.run("rocm-init sim-server devices");
    start
        .exited(0)
        .logged("warning: a test kernel gave a wrong result on gfx1201")
        .printed("gpus=1");
    assert_ne!(
        sim.run("sim-kernels /app/data/cache")
            .exited(0)
            .stdout
            .trim(),
        "0"
    );
    sim.run("rocm-init --log-level debug true")
        .exited(0)
        .logged("wrong result")
        .logged("started the probe");
    sim.run("rocm-init health")
        .exited(1)
        .printed("unhealthy: a test kernel gave a wrong result");
    sim.run("rocm-init --gpu require echo started")
        .exited(125)
        .logged("wrong result")
        .never_mentions("started\n");
}

#[test]
fn a_chip_that_the_real_rocblas_aborts_on_falls_to_the_cpu() {
    let outcome = host("gfx1150").run("rocm-init sim-server devices");
    outcome
        .exited(0)
        .printed("gpus=0")
        .logged("on the CPU: the image has no kernels for gfx1150, only for gfx803");
}

#[test]
fn doctor_leaves_no_trace_of_the_real_probe() {
    // ROCm's compiler makes files in /tmp, and removes them.
    let list = "find / /app/data /dev/shm -xdev -newer /app/data/mark ! -path /tmp";
    let script = format!("touch /app/data/mark; rocm-init doctor; echo changed=$({list})");
    sh(&Sim::new(), &script).printed("good").has("changed", "");
}

/// Each layout gets the only copy, so nothing can load by the system's search path.
#[test]
fn the_probe_loads_the_real_libraries_from_each_layout() {
    const MOVE: &str = r#"
        system=/usr/lib/x86_64-linux-gnu site=/opt/venv/lib/python3.12/site-packages
        move() { to=$1; shift; mkdir -p $to; for name; do mv $system/lib$name.so* $to; done; }
        kernels() { mkdir $1/rocblas; ln -s $system/rocblas/5/library $1/rocblas; }
        runtime="amdhip64 hsa-runtime64 hiprtc hiprtc-builtins""#;
    let layouts = [
        ("system", "move /opt/rocm/lib rocblas MIOpen $runtime; kernels /opt/rocm/lib"),
        (
            "pytorch-wheel",
            "move $site/torch/lib rocblas MIOpen $runtime; kernels $site/torch/lib; cd $site/torch/lib
             for name in rocblas MIOpen; do
                 mv $(realpath lib$name.so.?) real; rm lib$name.so*; mv real lib$name.so
             done
             patchelf --replace-needed librocblas.so.5 librocblas.so libMIOpen.so",
        ),
        (
            "therock-wheel",
            "move $site/_rocm_sdk_core/lib $runtime; move $site/_rocm_sdk_libraries_gfx120X_all/lib rocblas MIOpen
             kernels $site/_rocm_sdk_libraries_gfx120X_all/lib",
        ),
    ];
    for (layout, arrange) in layouts {
        let mut sim = Sim::new();
        fs::write(sim.path("shapes"), ONE_SHAPE).unwrap();
        sim.env("ROCM_INIT_WORKLOAD=/app/data/shapes");
        let check = "rocm-init --gpu require true; rocm-init doctor --json; rocm-init doctor; echo kernels=$(sim-kernels /app/data/cache)";
        let outcome = sh(&sim, &format!("{MOVE}\n{arrange}\n{check}"));
        outcome
            .printed(r#""state": "good""#)
            .printed(&format!("({layout}), with MIOpen"));
        assert!(
            outcome.get("kernels").unwrap().parse::<u32>().unwrap() > 0,
            "{outcome}"
        );
    }
}
