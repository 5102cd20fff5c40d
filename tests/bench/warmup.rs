//! What the warm-up gains, measured from the server's side on the real MIOpen.

use crate::common::{Finish, Outcome};
use crate::measure::{compare, median, milliseconds, state};
use crate::servers::{Device, Image, Rig};
use crate::sim::Sim;
use std::fs;
use std::process::{Command, Stdio};

const MODELS: [&str; 4] = ["hifigan-v1", "wav2vec2-base", "sd-vae", "resnet-50"];
/// All that a careful script would set.
const VARIABLES: &str = "env MIOPEN_USER_DB_PATH=/app/data/db MIOPEN_CUSTOM_CACHE_DIR=/app/data/kernels MIOPEN_FIND_MODE=FAST";

fn convolution_time(outcome: &Outcome) -> f64 {
    outcome
        .stdout
        .split("conv_ms=")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

fn compiled(outcome: &Outcome) -> u32 {
    outcome.get("compiled").unwrap().parse().unwrap()
}

fn time(sim: &Sim, words: &str) -> f64 {
    milliseconds(
        sim.command(&words.split(' ').collect::<Vec<_>>())
            .stdout(Stdio::null())
            .stderr(Stdio::null()),
    )
}

fn copy_of(original: &Sim) -> Sim {
    let copy = Sim::new();
    Command::new("cp")
        .arg("-a")
        .args([original.path("."), copy.path("")])
        .succeed();
    copy
}

pub fn run() {
    let warm = Sim::new();
    let one_core = time(&Sim::new(), "taskset -c 0 rocm-init warm");
    compare(
        "cold builtin on two cores",
        "one core",
        [one_core, time(&warm, "taskset -c 0,1 rocm-init warm")],
    );
    builtin(&warm);
    let log = Sim::new()
        .run(&format!(
            "{VARIABLES} MIOPEN_ENABLE_LOGGING_CMD=1 sim-server decoder 300"
        ))
        .stderr;
    replay(&log);
    tune(&log);
    many_shapes();
    own_log();
}

/// JAX's ResNet-50, warmed from its own log and with `builtin`.
fn own_log() {
    let mut logging = Rig::new(Image::Jax);
    logging
        .env("ROCM_INIT_WARMUP=off")
        .env("MIOPEN_ENABLE_LOGGING_CMD=1");
    let mut server = logging.start("rocm-init --");
    server.answers_on(Device::Gpu);
    let log = server.stop().stderr;

    let seconds = |workload: &str| {
        let rig = Rig::new(Image::Jax);
        fs::write(rig.path("server.log"), &log).unwrap();
        let warmed = rig.run(&format!(
            "rocm-init warm --warmup-timeout 10m --workload {workload} -- python"
        ));
        let line = warmed
            .stderr
            .split("warmed MIOpen for gfx1100 in ")
            .nth(1)
            .unwrap();
        line.split(' ').next().unwrap().parse::<f64>().unwrap()
    };
    let times = ["builtin", "/app/data/server.log"].map(|workload| seconds(workload) * 1000.0);
    compare("warming JAX's ResNet-50 from its log", "builtin", times);
}

fn builtin(warm: &Sim) {
    let cold = (0..5)
        .map(|_| convolution_time(&Sim::new().run(&format!("{VARIABLES} sim-server decoder 300"))));
    let first = (0..5).map(|_| convolution_time(&copy_of(warm).request("", "decoder 300")));
    compare(
        "the decoder's first request after builtin",
        "three variables",
        [median(cold.collect()), median(first.collect())],
    );
    for model in MODELS {
        let request = format!("layers /usr/local/share/sim-models/{model}.txt");
        let (all, left) = (
            compiled(&Sim::new().request("--warmup off", &request)),
            compiled(&copy_of(warm).request("", &request)),
        );
        state(
            &format!("compiles that builtin spares {model}"),
            &format!("{} of {all}, {}%", all - left, 100 * (all - left) / all),
        );
    }
}

fn replay(log: &str) {
    let mut sim = Sim::new();
    sim.workload(log).run("rocm-init warm").exited(0);
    let (mut firsts, mut repeats, mut compiles) = (Vec::new(), Vec::new(), 0);
    for frames in [3, 29, 77, 151, 204, 263, 311] {
        let [first, repeat] = [(); 2].map(|()| sim.request("", &format!("decoder {frames}")));
        compiles += compiled(&first);
        firsts.push(convolution_time(&first));
        repeats.push(convolution_time(&repeat));
    }
    compare(
        &format!("7 new lengths after a replayed log: {compiles} compiles"),
        "their repeats",
        [repeats.iter().sum(), firsts.iter().sum()],
    );
}

fn tune(log: &str) {
    for (name, option) in [("without tune", "--warmup off"), ("after tune", "--tune")] {
        let mut sim = Sim::new();
        let request = sim
            .workload(log)
            .request(&format!("--find-mode default {option}"), "decoder 300");
        let recorded = fs::read_to_string(&sim.files(".ufdb.txt")[0])
            .unwrap()
            .lines()
            .count();
        let warnings = request.stderr.matches("workspace required").count();
        state(
            &format!("the decoder in the default find mode, {name}"),
            &format!("{recorded} of 27 shapes recorded, {warnings} workspace warnings"),
        );
    }
}

/// 20 layers of a vocoder at 500 lengths, all run by the server or all given to `warm`.
fn many_shapes() {
    let layers = [512, 256, 128, 64].into_iter().flat_map(|channels| {
        [(3, 1), (3, 3), (7, 1), (7, 3), (11, 1)].map(|filter| (channels, filter))
    });
    let lines = layers.flat_map(|(channels, (filter, dilation))| {
        (1..=500).map(move |frames| {
            format!(
                "conv in={channels} out={channels} size={} kernel={filter} dilation={dilation} dtype=fp16\n",
                frames * 64
            )
        })
    });
    let (server, mut log, mut each) = (Sim::new(), String::new(), 0.0);
    for part in lines.collect::<Vec<_>>().chunks(1000) {
        fs::write(server.path("layers"), part.concat()).unwrap();
        let request = server.run(&format!(
            "{VARIABLES} MIOPEN_ENABLE_LOGGING_CMD=1 sim-server layers /app/data/layers"
        ));
        each += convolution_time(&request);
        log += &request.stderr;
    }
    compare(
        "warming 10,000 logged shapes",
        "running each",
        [each, time(Sim::new().workload(&log), "rocm-init warm")],
    );
}
