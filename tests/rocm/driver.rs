//! The simulated GPU itself: that it computes, wakes its waiters and fails as a GPU would, and that
//! rocm-init gives each of its faults the right verdict. The C programs are in `tests/sim/checks`.

use crate::common::{Finish, Outcome, in_checkout};
use crate::sim::Sim;

const ABORTED: i32 = 134;
const HIP_LIBRARIES: &str = "-lrocblas -lamdhip64 -lhsa-runtime64";

fn host(gpus: &str) -> Sim {
    let mut sim = Sim::new();
    for gpu in gpus.split_whitespace() {
        sim.option("--gpu", gpu);
    }
    let sources = in_checkout("tests/sim");
    sim.option("--bind", &format!("{}:/sim:ro", sources.display()))
        .env("ROCM_INIT_WARMUP=off");
    sim
}

fn sh(sim: &Sim, script: &str) -> Outcome {
    sim.command(&["bash", "-ec", script]).finish()
}

/// Compiles a program into the volume, where later containers find it as `data/NAME`.
fn compile(sim: &Sim, name: &str, more_inputs: &str) {
    let gcc = "gcc -std=gnu23 -Wall -Wextra -Werror -D_GNU_SOURCE -D__HIP_PLATFORM_AMD__";
    let script = format!("{gcc} -o data/{name} /sim/checks/{name}.c {more_inputs}");
    sh(sim, &script).exited(0);
}

#[test]
fn a_sleeping_thread_wakes_when_its_packet_is_done() {
    let sim = host("gfx1201");
    compile(&sim, "wake_up", "-lhsa-runtime64");
    // Not as PID 1, which would ignore the alarm that ends a hang.
    sh(&sim, "data/wake_up; exit").exited(0).has("woken", "5");
}

#[test]
fn single_instructions_do_what_the_manuals_say() {
    let sim = host("none");
    let families = "/sim/interpreter/{parse,scalar,vector,comparison,transfer,matrix,flow}.c -lm";
    compile(&sim, "instructions", families);
    sh(&sim, "data/instructions; exit")
        .exited(0)
        .printed("all passed");
}

#[test]
fn copies_and_fills_are_right_and_pins_are_logged_on_request() {
    let sim = host("gfx1100");
    compile(&sim, "copies", HIP_LIBRARIES);
    let copy = |variables| sh(&sim, &format!("{variables} data/copies; exit"));
    copy("")
        .exited(0)
        .printed("all passed")
        .never_mentions("simulated GPU:");
    // The program copies 8 MiB, and HIP's variable counts in MiB.
    copy("SIM_LOG=pins").logged("simulated GPU: pinned 8");
    copy("SIM_LOG=pins GPU_PINNED_MIN_XFER_SIZE=1024")
        .exited(0)
        .never_mentions("pinned 8");
}

#[test]
fn small_products_of_any_shape_are_right_on_each_generation() {
    let mut sim = host("gfx1201 gfx1100 gfx1030 gfx90a gfx942");
    compile(sim.env("SIM_LOG=kernels"), "product", HIP_LIBRARIES);
    let script = "for gpu in 0 1 2 3 4; do
            for shape in '37 19 21 1 0 2' '5 70 33 0 1 1' '65 3 40 1 1 0'; do
                ROCR_VISIBLE_DEVICES=$gpu data/product $shape
            done
        done";
    let outcome = sh(&sim, script);
    assert_eq!(outcome.stdout, "wrong=0\n".repeat(15), "{outcome}");
}

#[test]
fn a_large_or_long_product_is_not_computed() {
    let mut sim = host("gfx1201");
    compile(sim.env("SIM_LOG=kernels"), "product", HIP_LIBRARIES);
    sh(&sim, "data/product 1024 1024 1 0 0 0")
        .exited(0)
        .logged("skipped Cijk");
    sh(&sim, "data/product 64 64 1000 0 0 0")
        .exited(0)
        .logged("too long");
}

#[test]
fn an_address_outside_any_allocation_is_a_fault() {
    let sim = host("gfx1201");
    compile(&sim, "product", HIP_LIBRARIES);
    // The runtime would otherwise keep the freed memory for later.
    let script = "FREE_A=1 HSA_DISABLE_FRAGMENT_ALLOCATOR=1 data/product 64 64 64 0 0 0; exit";
    sh(&sim, script)
        .exited(ABORTED)
        .logged("memory access fault");
}

#[test]
fn code_for_another_generation_is_a_fault() {
    let sim = host("gfx1201");
    compile(&sim, "product", HIP_LIBRARIES);
    let script = "HSA_OVERRIDE_GFX_VERSION=11.0.0 data/product 64 64 64 0 0 0; exit";
    sh(&sim, script)
        .exited(ABORTED)
        .logged("illegal instruction: code for gfx11 on a gfx12 chip");
}

#[test]
fn the_test_kernel_passes_with_default_settings() {
    let hosts = [
        ("gfx1201", "gfx1201"),
        ("gfx1100", "gfx1100"),
        ("gfx1101", "gfx1101"),
        ("gfx1102", "gfx1102"),
        ("gfx1151", "gfx1151"),
        ("gfx1030", "gfx1030"),
        ("gfx1031", "gfx1031 as gfx1030"),
        ("gfx1036", "gfx1036 as gfx1030"),
        ("gfx1103", "gfx1103 as gfx110"),
        ("gfx1036 gfx1201", "gfx1201"),
        ("gfx90a", "gfx90a"),
        ("gfx942", "gfx942"),
    ];
    let script = "rocm-init doctor --json; rocm-init --gpu require true; rocm-init health";
    for (gpus, in_use) in hosts {
        sh(&host(gpus), script)
            .exited(0)
            .printed(r#""state": "good""#)
            .printed(&format!("healthy: {in_use}"))
            .never_mentions("rocm-init: warning");
    }
}

#[test]
fn a_gpu_that_computes_wrongly_or_crashes_is_unhealthy() {
    let faults = [
        ("skip", "4096 of 4096 numbers"),
        ("lane", "128 of 4096 numbers"),
        ("address", "memory access fault"),
    ];
    for (fault, evidence) in faults {
        let mut sim = host("gfx1201");
        sim.env(&format!("SIM_FAULT={fault}"));
        sim.run("rocm-init sim-server devices")
            .exited(0)
            .logged("warning: a test kernel")
            .logged(evidence)
            .printed("gpus=1");
        sim.run("rocm-init health").exited(1).printed(evidence);
        sim.run("rocm-init doctor").exited(1).printed(evidence);
        sim.run("rocm-init --gpu require true").exited(125);
    }
}

#[test]
fn a_gpu_that_hangs_is_reported_as_unchecked_and_the_server_starts() {
    let mut sim = host("gfx1201");
    sim.env("SIM_FAULT=hang")
        .run("rocm-init --warmup-timeout 5s sim-server devices")
        .exited(0)
        .logged("could not check gfx1201")
        .logged("timed out")
        .printed("gpus=1");
    // Once the GPU has recovered, it is checked again.
    sim.workload("16-1-202-1x3-16-1-200-1-0x0-1x1-1x1-0-NCHW-FP32-F\n");
    sim.env("SIM_FAULT=").run("rocm-init warm").exited(0);
    sim.run("rocm-init doctor --json")
        .printed(r#""state": "good""#);
}

#[test]
fn a_fault_can_strike_one_gpu_of_two() {
    let mut sim = host("gfx1201 gfx1100");
    sim.env("SIM_FAULT=lane")
        .env("SIM_FAULT_GPU=1")
        .run("rocm-init true")
        .logged("wrong result on gfx1100")
        .never_mentions("wrong result on gfx1201");
}
