//! The verdict is true of the real server: it serves on the device that rocm-init names.

use crate::support::{Device, Finish, Image, Rig};
use Alone::{Dies, Serves};
use Device::{Cpu, Gpu};

/// What the server does without rocm-init, as root and with no variable set.
#[derive(Debug, PartialEq)]
enum Alone {
    Serves(Device),
    Dies,
}

/// With no `cache-dir`, so that the default warm-up finds nothing worth its time.
fn rig(image: Image, gpus: &str) -> Rig {
    let mut rig = Rig::new(image);
    rig.gpus(&Vec::from_iter(gpus.split_whitespace()))
        .unset("ROCM_INIT_CACHE_DIR");
    rig
}

/// Each row is the GPUs, the verdict's device and words, and the outcome without rocm-init. docs/gpu.md has the same table.
#[track_caller]
fn check(image: Image, rows: &[(&str, Device, &str, Alone)]) {
    for (gpus, device, words, alone) in rows {
        let mut rig = rig(image, gpus);
        let mut server = rig.start("rocm-init --");
        server.answers_on(*device);
        server
            .exec("rocm-init --log-level debug health")
            .exited(i32::from(*device == Cpu))
            .never_mentions("started the probe");
        server
            .exec("rocm-init exec printenv")
            .has("ROCM_INIT_DEVICE", &format!("{device:?}").to_lowercase());
        let log = server.stop();
        log.logged(words).never_mentions("ROCm1");
        let ours = log
            .stderr
            .lines()
            .filter(|line| line.starts_with("rocm-init:"));
        assert!(ours.count() <= 5, "{log}");

        let answer = rig.unset("HSA_OVERRIDE_GFX_VERSION").start("").try_ask();
        let found = answer.as_ref().map_or(Dies, |answer| Serves(answer.device));
        assert_eq!(found, *alone, "alone on {gpus}: {answer:?}");
    }
}

#[test]
fn llama_cpp_serves_where_the_verdict_says() {
    check(
        Image::Llama,
        &[
            ("gfx1030", Gpu, "on gfx1030\n", Serves(Gpu)),
            ("gfx1031", Gpu, "on gfx1031 as gfx1030\n", Dies),
            ("gfx1100", Gpu, "on gfx1100\n", Serves(Gpu)),
            ("gfx1102", Gpu, "on gfx1102\n", Serves(Gpu)),
            ("gfx1103", Gpu, "on gfx1103 as gfx1102\n", Dies),
            ("gfx1201", Cpu, "missing from libggml-hip.so", Dies),
            ("gfx950", Cpu, "no kernels for gfx950", Serves(Cpu)),
            (
                "gfx1036 gfx1100",
                Gpu,
                "on gfx1100, with gfx1036 hidden\n",
                Dies,
            ),
        ],
    );
}

#[test]
fn jax_serves_where_the_verdict_says() {
    check(
        Image::Jax,
        &[
            ("gfx1030", Gpu, "on gfx1030\n", Serves(Gpu)),
            ("gfx1031", Gpu, "on gfx1031 as gfx1030\n", Dies),
            ("gfx1100", Gpu, "on gfx1100\n", Serves(Gpu)),
            ("gfx1102", Cpu, "missing from JAX's compiler XLA", Dies),
            ("gfx1103", Cpu, "no kernels for gfx1103", Dies),
            ("gfx1201", Gpu, "on gfx1201\n", Serves(Gpu)),
            ("gfx950", Cpu, "no kernels for gfx950", Dies),
            (
                "gfx1036 gfx1100",
                Gpu,
                "on gfx1100, with gfx1036 hidden\n",
                Serves(Gpu),
            ),
        ],
    );
}

#[test]
fn both_serve_on_the_cpu_of_a_host_with_no_gpu() {
    for image in [Image::Llama, Image::Jax] {
        check(image, &[("", Cpu, "no AMD GPU found", Serves(Cpu))]);
    }
}

#[test]
fn cpu_is_true_even_against_the_users_variables() {
    for image in [Image::Llama, Image::Jax] {
        let mut rig = rig(image, "gfx1100");
        rig.env("HIP_VISIBLE_DEVICES=0").env("JAX_PLATFORMS=rocm");
        rig.start("rocm-init --cpu --").answers_on(Cpu);
    }
    let mut unsupported = rig(Image::Llama, "gfx1201");
    let mut server = unsupported
        .env("HIP_VISIBLE_DEVICES=0")
        .start("rocm-init --");
    server.answers_on(Cpu);
    server
        .stop()
        .logged("HIP_VISIBLE_DEVICES=\"0\" is overruled");
}

#[test]
fn an_override_is_called_needless_only_if_the_server_has_the_chip() {
    const FORCED: &str = "HSA_OVERRIDE_GFX_VERSION=11.0.0";
    let mut jax = rig(Image::Jax, "gfx1102");
    let mut server = jax.env(FORCED).start("rocm-init --");
    server.answers_on(Gpu);
    server.stop().never_mentions("needless");
    rig(Image::Llama, "gfx1102")
        .env(FORCED)
        .run("rocm-init doctor -- llama-server")
        .printed("is needless: the image has kernels for gfx1102");
}

#[test]
fn both_rays_accept_the_masks_and_a_worker_gets_the_chosen_gpu() {
    const WORKER: &str = "
import subprocess, ray
from ray._private.accelerators import AMDGPUAcceleratorManager as amd
# What Ray does as it starts, and then in a worker that is given its first GPU.
amd.set_current_process_visible_accelerator_ids(amd.get_current_process_visible_accelerator_ids()[:1])
subprocess.run(['sim-server', 'devices'])";
    for python in ["/opt/ray-2.46/bin/python", "/opt/ray/bin/python"] {
        let run = |entrypoint: &[&str], variable| {
            let mut rig = rig(Image::Ray, "gfx1036 gfx1201");
            let mut container = rig.env(variable).container();
            container
                .args(entrypoint)
                .args([python, "-c", WORKER])
                .finish()
        };
        for (variable, expected) in [
            ("ROCM_INIT_GPU=auto", "arch=gfx1201"),
            ("ROCR_VISIBLE_DEVICES=1", "arch=gfx1201"),
            ("CUDA_VISIBLE_DEVICES=1", "arch=gfx1201"),
            ("ROCM_INIT_GPU=off", "gpus=0"),
        ] {
            run(&["rocm-init"], variable).exited(0).printed(expected);
        }
        run(&[], "ROCR_VISIBLE_DEVICES=1").logged("Please use HIP_VISIBLE_DEVICES");
    }
}

#[test]
fn weights_are_copied_to_an_apu_without_pinning() {
    const COPY: &str = "
import ctypes
hip = ctypes.CDLL('libamdhip64.so.7')
size = ctypes.c_size_t(256 << 20)
source, target = ctypes.create_string_buffer(size.value), ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(target), size) == 0
assert hip.hipMemcpy(target, source, size, 1) == 0";
    let pins = |entrypoint: &[&str]| {
        // Any image with a Python will do.
        let mut rig = rig(Image::Ray, "gfx1151");
        rig.unset("HSA_OVERRIDE_GFX_VERSION").env("SIM_LOG=pins");
        let copied = rig
            .container()
            .args(entrypoint)
            .args(["python", "-c", COPY])
            .succeed();
        copied.stderr.matches("simulated GPU: pinned").count()
    };
    assert_ne!(pins(&[]), 0);
    assert_eq!(pins(&["rocm-init"]), 0);
}
