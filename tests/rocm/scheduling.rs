//! When the warm-up runs, for how long, and beside what.

use crate::common::Finish;
use crate::sim::Sim;
use crate::workloads::{LAYER, SHAPE};
use std::fs::{self, File};

/// Shapes that each need a kernel of their own.
fn distinct_shapes(count: u32) -> String {
    (2..2 + count)
        .map(|width| format!("MIOpenDriver conv -n 1 -c 4 -H 80 -W 80 -k 4 -y 2 -x {width} -F 1\n"))
        .collect()
}

#[test]
fn eight_containers_on_one_cache_compile_once() {
    let mut sim = Sim::new();
    fs::write(sim.path("layers"), LAYER).unwrap();
    sim.workload(SHAPE);
    let starts: Vec<_> = std::thread::scope(|scope| {
        let starts = [(); 8].map(|()| scope.spawn(|| sim.request("", "layers /app/data/layers")));
        starts.map(|start| start.join().unwrap()).into()
    });
    assert_eq!(
        starts
            .iter()
            .filter(|start| start.mentions("warming MIOpen"))
            .count(),
        1
    );
    for start in starts {
        start
            .has("compiled", "0")
            .never_mentions("rocm-init: warning");
    }
    let check = "sqlite3 $(find /app/data -name '*.ukdb') 'pragma integrity_check'";
    sim.command(&["rocm-init", "exec", "sh", "-c", check])
        .succeed()
        .printed("ok");
}

#[test]
fn a_container_waits_for_another_only_until_its_timeout() {
    let mut sim = Sim::new();
    sim.workload(SHAPE).run("rocm-init warm").exited(0);
    let lock = File::open(&sim.files("warm.lock")[0]).unwrap();
    lock.lock().unwrap();
    sim.workload(&distinct_shapes(1))
        .env("ROCM_INIT_WARMUP_TIMEOUT=200ms");
    sim.run("rocm-init echo served")
        .printed("served")
        .logged("another container");
    sim.run("rocm-init warm").exited(1);
}

#[test]
fn progress_survives_a_kill() {
    let mut sim = Sim::new();
    sim.workload(&distinct_shapes(30));
    let script = "rocm-init warm & until find /app/data -name '*.done' -size +0 | grep -q .; do sleep 0.05; done; kill -9 $!";
    sim.command(&["sh", "-c", script]).succeed();
    sim.run("rocm-init warm")
        .exited(0)
        .logged("warming")
        .never_mentions("with 30 shapes")
        .logged("holds 30 kernels");
}

#[test]
fn two_stalls_make_starts_back_off_until_there_is_more_time() {
    let mut sim = Sim::new();
    sim.workload(SHAPE).env("ROCM_INIT_VERIFY=off");
    sim.env("SIM_FAULT=hang").env("ROCM_INIT_WARMUP_TIMEOUT=2s");
    sim.run("rocm-init echo served")
        .printed("served")
        .logged("the next start goes on");
    sim.run("rocm-init true").logged("starts skip it");
    sim.run("rocm-init true")
        .exited(0)
        .logged("starts skip it")
        .never_mentions("warming");
    sim.env("SIM_FAULT=")
        .run("rocm-init --warmup-timeout 10m true")
        .logged("warmed");
}

#[test]
fn a_small_tmp_is_named_and_the_next_start_warms() {
    let mut sim = Sim::new();
    sim.workload(SHAPE).env("ROCM_INIT_VERIFY=off");
    let script = "mount -t tmpfs -o size=300k small /tmp; exec rocm-init sh -c 'echo left=$(find /tmp -type f -size +0)'";
    sim.command(&["sh", "-ec", script])
        .succeed()
        .has("left", "")
        .logged("/tmp has only 300 KiB")
        .never_mentions("warmed");
    sim.run("rocm-init true")
        .logged("warmed")
        .never_mentions("warning");
}

#[test]
fn a_variable_that_changes_the_solvers_warms_again_and_a_folder_does_not() {
    let mut sim = Sim::new();
    sim.workload(SHAPE).run("rocm-init true").logged("warmed");
    sim.env("TRITON_CACHE_DIR=/tmp/triton")
        .run("rocm-init true")
        .exited(0)
        .never_mentions("warming");
    sim.env("MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_FWD=0")
        .run("rocm-init true")
        .logged("warming");
}

#[test]
fn no_probe_runs_before_an_interactive_shell() {
    Sim::new()
        .run("rocm-init --verify on --log-level debug bash")
        .exited(0)
        .never_mentions("started the probe");
}

#[test]
fn the_background_probe_is_nice_and_ends_while_the_server_runs() {
    let script = "
        probes() { grep -ls '^rocm-init-probe' /proc/[0-9]*/cmdline; }
        until probe=$(probes | head -n 1) && [ -n \"$probe\" ]; do sleep 0.02; done
        echo nice=$(cut -d ' ' -f 19 $(dirname $probe)/stat) server=$(nice)
        until grep -qrs complete /app/data/cache/miopen --include 'warm-*.json'; do sleep 0.1; done
        echo left=$(probes | wc -l)";
    let mut sim = Sim::new();
    sim.workload(&distinct_shapes(4));
    let start = sim
        .command(&["rocm-init", "--warmup", "background", "sh", "-c", script])
        .succeed();
    start.printed("nice=19 server=0").has("left", "0");
    sim.run("rocm-init true").never_mentions("warming");
}

#[test]
fn the_background_probe_ends_with_the_server() {
    let wait = "until grep -qs ^rocm-init-probe /proc/[0-9]*/cmdline; do sleep 0.02; done; exit 7";
    let script = format!(
        "env rocm-init --warmup background sh -c '{wait}'; echo status=$?; echo left=$(grep -ls ^rocm-init /proc/[0-9]*/cmdline)"
    );
    Sim::new()
        .command(&["sh", "-c", &script])
        .succeed()
        .has("status", "7")
        .has("left", "")
        .never_mentions("warmed");
}

#[test]
fn a_warm_up_command_runs_once_in_place_of_the_shapes() {
    let mut sim = Sim::new();
    fs::write(sim.path("layers"), LAYER).unwrap();
    sim.env("ROCM_INIT_WARMUP_COMMAND=sim-server layers '/app/data/layers'");
    let first = sim.request("", "layers /app/data/layers");
    first
        .has("compiled", "0")
        .logged("uid=999 gpus=1")
        .never_mentions("shapes");
    sim.run("rocm-init true").never_mentions("warm-up");
    sim.run("rocm-init health").exited(0);
}

#[test]
fn the_workers_fit_the_cores_and_the_memory_limit() {
    let probes = |limit: &str, cores: &str| {
        let mut sim = Sim::new();
        let script = format!(
            "mount -t tmpfs cgroup /sys/fs/cgroup; echo {limit} > /sys/fs/cgroup/memory.max
            exec taskset -c {cores} rocm-init warm --log-level debug"
        );
        sim.workload(&distinct_shapes(8))
            .command(&["sh", "-ec", &script])
            .succeed()
            .stderr
            .matches("started the probe: Compile")
            .count()
    };
    // The first probe is replaced after one shape.
    assert_eq!(
        [
            probes("max", "0,1"),
            probes("max", "0"),
            probes("1000000000", "0,1")
        ],
        [3, 2, 2]
    );
}

#[test]
fn a_probe_that_keeps_crashing_or_cannot_load_never_stops_the_server() {
    let mut sim = Sim::new();
    sim.workload(SHAPE).env("ROCM_INIT_VERIFY=off");
    let crash = "while :; do kill -SEGV $(grep -ls ^rocm-init-probe /proc/[0-9]*/cmdline | cut -d / -f 3); done 2>&-";
    let script = format!("{crash} & exec rocm-init echo served");
    sim.command(&["sh", "-c", &script])
        .succeed()
        .printed("served")
        .logged("the probe died of SIGSEGV");
    sim.run("rocm-init true").exited(0).logged("warmed");

    fs::write(sim.path("libMIOpen.so"), "not a library").unwrap();
    sim.env("ROCM_INIT_ROCM_PATH=/app/data");
    sim.run("rocm-init echo served")
        .exited(0)
        .printed("served")
        .logged("cannot warm MIOpen");
    sim.run("rocm-init warm").exited(1).logged("libMIOpen.so");
}
