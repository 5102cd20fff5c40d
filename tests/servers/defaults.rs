//! With default settings, each server works behind rocm-init where it fails without.

use crate::support::{Device, Engine, Image, Rig};

/// The control: it drops root, and does nothing else.
const GOSU: &str = "gosu voicebox";

#[track_caller]
fn fails_without_rocm_init(rig: &Rig, cause: &str) {
    let failure = rig.start(GOSU).try_ask().unwrap_err();
    assert!(failure.contains(cause), "no {cause:?} in {failure}");
}

#[track_caller]
fn serves_behind_rocm_init(rig: &Rig, device: Device) {
    let mut server = rig.start("rocm-init --");
    server.answers_on(device);
    server.exec("rocm-init health").exited(0);
    server.stop().exited(0).logged("running as voicebox");
}

/// `story.rs` has the start with rocm-init.
#[test]
fn jax_finds_no_gpu_without_rocm_init() {
    let rig = Rig::in_engine(Image::Jax, Engine::Docker);
    fails_without_rocm_init(&rig, "Unable to initialize backend 'rocm'");
}

#[test]
fn llama_server_gets_the_gpu() {
    let rig = Rig::new(Image::Llama);
    rig.start(GOSU).answers_on(Device::Cpu);
    serves_behind_rocm_init(&rig, Device::Gpu);
}

#[test]
fn cupy_compiles_and_loads_its_kernels() {
    let rig = Rig::new(Image::Cupy);
    fails_without_rocm_init(&rig, "hipErrorNoDevice");
    serves_behind_rocm_init(&rig, Device::Gpu);
}

#[test]
fn triton_compiles_and_loads_its_kernel() {
    let rig = Rig::new(Image::Triton);
    fails_without_rocm_init(&rig, "from libamdhip64.so");
    serves_behind_rocm_init(&rig, Device::Gpu);
}

/// Numba needs a writable cache, and the engine made `~/.cache` as root to mount the models in it.
#[test]
fn librosa_can_keep_what_it_compiles() {
    let mut rig = Rig::new(Image::Speech);
    fails_without_rocm_init(&rig, "cannot cache function");
    serves_behind_rocm_init(&rig, Device::Cpu);
    rig.gpus(&[]).start("rocm-init --").answers_on(Device::Cpu);
}
