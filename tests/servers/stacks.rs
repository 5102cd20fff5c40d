//! rocm-init finds the libraries that each real server loads, and their targets.

use crate::support::{Finish, Image, Outcome, Rig};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const SYSTEM: &str = "/usr/lib/x86_64-linux-gnu";
const ROCM_LIBRARIES: [&str; 6] = [
    "libMIOpen",
    "librocblas",
    "libamdhip64",
    "libhiprtc",
    "libhsa-runtime64",
    "libamd_comgr",
];

fn report(image: Image) -> Value {
    let command = format!(
        "rocm-init doctor --verify off --json -- {}",
        image.command()
    );
    let outcome = Rig::new(image).run(&command);
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|error| panic!("{error} in {outcome}"))
}

fn has(list: &Value, target: &str) -> bool {
    list.as_array().unwrap().contains(&json!(target))
}

fn sh(rig: &Rig, script: &str) -> Outcome {
    rig.container().args(["sh", "-ec", script]).finish()
}

#[test]
fn llama_cpp_is_judged_by_its_back_end_and_the_older_of_two_rocms_in_one_folder() {
    let report = report(Image::Llama);
    let (server, stack) = (&report["server"], &report["stack"]);
    assert_eq!(server["framework"], "llama-cpp");
    assert_eq!(
        server["libraries"][1],
        format!("{SYSTEM}/ggml/backends0/libggml-hip.so")
    );
    assert_eq!(server["own_targets_known"], true);
    assert_eq!(stack["version"], "6.4");
    assert_eq!(stack["rocblas"], format!("{SYSTEM}/librocblas.so.4"));
    assert!(stack["miopen"].is_null());
    assert!(has(&stack["targets"], "gfx1100") && !has(&stack["targets"], "gfx1201"));
}

#[test]
fn jax_is_judged_by_the_compressed_kernels_of_its_plugin() {
    let report = report(Image::Jax);
    let (server, stack) = (&report["server"], &report["stack"]);
    assert_eq!(server["framework"], "jax");
    assert_eq!(server["python"]["prefix"], "/opt/jax");
    assert!(has(
        &server["targets"]["xla_rocm_plugin.so"],
        "gfx11-generic"
    ));
    assert_eq!(stack["version"], "7.2");
    assert!(stack["miopen"].is_string());
    // Its rocBLAS has both.
    assert!(has(&stack["targets"], "gfx1100") && !has(&stack["targets"], "gfx906"));
}

#[test]
fn servers_that_compile_their_kernels_have_no_targets_of_their_own_and_no_miopen() {
    for (image, framework) in [(Image::Cupy, "cupy"), (Image::Triton, "triton")] {
        let report = report(image);
        assert_eq!(report["server"]["framework"], framework);
        assert_eq!(report["server"]["own_targets_known"], false);
        assert!(report["stack"]["rocblas"].is_string() && report["stack"]["miopen"].is_null());
    }
}

/// The ROCm libraries that any process loaded, from the loader's own logs.
fn loaded_libraries(rig: &Rig) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for log in fs::read_dir(rig.folder("logs")).unwrap() {
        let log = log.unwrap().path();
        for line in fs::read_to_string(&log).unwrap().lines() {
            if let Some((_, path)) = line.split_once("calling init: ")
                && ROCM_LIBRARIES.iter().any(|name| path.contains(name))
            {
                paths.insert(path.to_owned());
            }
        }
        fs::remove_file(log).unwrap();
    }
    paths
}

fn the_probe_loads_only_the_wheel(layout: &str) {
    let mut rig = Rig::new(Image::Triton);
    let (venv, logs) = (rig.folder("venv"), rig.folder("logs"));
    rig.mount(&venv, "/opt/venv").mount(&logs, "/logs");
    sh(
        &rig,
        &format!("chmod 777 /logs; /srv/wheels.sh {layout} /opt/venv"),
    )
    .exited(0);
    let convolution = "MIOpenDriver conv -n 1 -c 8 -H 8 -W 8 -k 8 -y 3 -x 3 -F 1";
    fs::write(rig.path("workload.txt"), convolution).unwrap();
    rig.env("ROCM_INIT_WORKLOAD=/app/data/workload.txt");

    let system_rocm = ROCM_LIBRARIES
        .map(|name| format!("{SYSTEM}/{name}*"))
        .join(" ");
    for change in [
        "true".to_owned(),
        format!("export LD_LIBRARY_PATH={SYSTEM}"),
        format!("rm {system_rocm}"),
    ] {
        let warm = "LD_DEBUG=libs LD_DEBUG_OUTPUT=/logs/log rocm-init warm --gpu require -- /opt/venv/bin/python";
        sh(&rig, &format!("rm -rf /app/data/cache; {change}; {warm}"))
            .exited(0)
            .never_mentions("warning");
        let loaded = loaded_libraries(&rig);
        assert_eq!(loaded.len(), ROCM_LIBRARIES.len(), "{change}: {loaded:#?}");
        let is_in_wheel = |path: &String| path.starts_with("/opt/venv/");
        assert!(loaded.iter().all(is_in_wheel), "{change}: {loaded:#?}");
    }
}

#[test]
fn the_probe_loads_only_pytorchs_wheel_with_and_without_a_system_rocm() {
    the_probe_loads_only_the_wheel("pytorch");
}

#[test]
fn the_probe_loads_only_therocks_wheels_with_and_without_a_system_rocm() {
    the_probe_loads_only_the_wheel("therock");
}

#[test]
fn a_missing_system_library_is_named_and_stops_a_start_that_requires_the_gpu() {
    let start = "rocm-init --gpu require -- llama-server --version";
    sh(
        &Rig::new(Image::Llama),
        &format!("rm {SYSTEM}/libnuma.so*; {start}"),
    )
    .exited(125)
    .logged("install the package that has libnuma.so.1");
}

#[test]
fn a_hosts_rocblas_that_hides_the_images_is_blamed() {
    // Debian's rocBLAS also knows its kernels' full path, so this copy forgets that.
    let copy = format!(
        "sed 's,/rocblas/,/nowhere/,g' {SYSTEM}/librocblas.so.5 >/.singularity.d/libs/librocblas.so.5"
    );
    let start = "LD_LIBRARY_PATH=/.singularity.d/libs rocm-init --gpu require -- sim-server";
    sh(
        &Rig::new(Image::Triton),
        &format!("mkdir -p /.singularity.d/libs; {copy}; {start}"),
    )
    .exited(125)
    .logged("start Apptainer without --rocm")
    .never_mentions("built for");
}

#[test]
fn compressed_targets_are_unpacked_once_and_a_damaged_record_is_replaced() {
    let mut rig = Rig::new(Image::Jax);
    rig.env("ROCM_INIT_WARMUP=off").env("ROCM_INIT_VERIFY=off");
    let record = || {
        rig.run("rocm-init -- python -V")
            .exited(0)
            .logged("on gfx1100");
        let mut find = Command::new("find");
        let found = find
            .arg(rig.path("cache"))
            .args(["-name", "targets-*"])
            .succeed();
        let path = PathBuf::from(found.stdout.trim());
        (path.metadata().unwrap().modified().unwrap(), path)
    };
    let (written, path) = record();
    assert_eq!(record().0, written);
    fs::write(&path, "{").unwrap();
    assert!(
        fs::read_to_string(record().1)
            .unwrap()
            .contains("gfx11-generic")
    );
}

#[test]
fn llama_cpp_without_a_back_end_for_amd_gpus_runs_on_the_cpu() {
    let rig = Rig::new(Image::Llama);
    let back_ends = format!("cd {SYSTEM}/ggml/backends0; rm libggml-hip.so");
    let doctor = "rocm-init doctor --verify off -- llama-server";
    sh(&rig, &format!("{back_ends}; {doctor}"))
        .exited(1)
        .printed("has no libggml-hip.so");
    sh(
        &rig,
        &format!("{back_ends}; touch libggml-vulkan.so; {doctor}"),
    )
    .never_mentions("libggml-hip.so");
}
