//! Voicebox's container, with and without rocm-init.

use crate::sim::Sim;

const AS_VOICEBOX: &str = "setpriv --reuid 999 --regid 999 --groups 993 env HOME=/home/voicebox";

fn voicebox() -> Sim {
    let mut sim = Sim::new();
    std::fs::create_dir(sim.path("models")).unwrap();
    sim.option(
        "--bind",
        &format!(
            "{}:/home/voicebox/.cache/huggingface",
            sim.path("models").display()
        ),
    );
    sim
}

#[test]
fn a_plain_script_fails_in_three_ways() {
    let sim = voicebox();
    let request = |variables| sim.run(&format!("{AS_VOICEBOX} {variables} sim-server decoder 300"));
    request("HSA_OVERRIDE_GFX_VERSION=")
        .exited(1)
        .logged("hipErrorNoDevice");
    request("").exited(1).logged("miopenStatusUnknownError");
    request("HOME=/tmp").logged("workspace required: 516096000, provided ptr: 0");
}

#[test]
fn builtin_leaves_the_decoder_nothing_to_compile_at_any_length() {
    let mut sim = voicebox();
    sim.env("HSA_OVERRIDE_GFX_VERSION=");

    let cold = sim.request("", "decoder 300");
    cold.printed("uid=999 gpus=1")
        .has("compiled", "0")
        .logged("warmed MIOpen")
        .never_mentions("workspace required");
    let lines = cold
        .stderr
        .lines()
        .filter(|line| line.starts_with("rocm-init:") && !line.contains("still at work"));
    assert!(lines.count() <= 5, "{cold}");

    for request in [
        "decoder 1",
        "decoder 2 fp16",
        "decoder 7",
        "decoder 19 fp32",
        "decoder 93",
        "decoder 325 fp16",
    ] {
        sim.request("--log-level debug", request)
            .has("compiled", "0")
            .never_mentions("started the probe");
    }
}

#[test]
fn the_default_cache_works_under_a_root_owned_home() {
    let mut sim = voicebox();
    sim.env("ROCM_INIT_CACHE_DIR=");
    sim.request("", "decoder 40")
        .printed("layers=27")
        .logged("ends with the container")
        .never_mentions("warming");
}

#[test]
fn a_cache_that_miopen_filled_by_itself_stays_in_use() {
    let mut sim = Sim::new();
    sim.option(
        "--bind",
        &format!("{}:/home/voicebox", sim.path("").display()),
    )
    .env("ROCM_INIT_CACHE_DIR=");
    sim.run("env HOME=/home/voicebox MIOPEN_FIND_MODE=FAST sim-server decoder 40")
        .exited(0);
    for _ in 0..2 {
        sim.request("--warmup off", "decoder 40")
            .has("compiled", "0");
    }
}

#[test]
fn the_server_starts_without_a_gpu() {
    let mut sim = Sim::new();
    sim.option("--gpu", "none")
        .request("", "decoder 300")
        .printed("running on the CPU")
        .never_mentions("warning");
}

#[test]
fn doctor_names_the_kernel_folder_of_a_start_without_a_gpu() {
    let mut sim = Sim::new();
    let start = sim.option("--gpu", "none").run("rocm-init env");
    let folder = start.exited(0).get("MIOPEN_CUSTOM_CACHE_DIR").unwrap();
    sim.run("rocm-init doctor")
        .printed(&format!("MIOPEN_CUSTOM_CACHE_DIR={folder} "));
}
