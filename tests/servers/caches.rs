//! What the real servers compile is kept, and compiled once, even if they are killed.

use crate::support::{Device, Finish, Image, Outcome, Rig};
use std::fs::{self, File};
use std::process::Command;

/// For each library. The variable KILLS asks for more.
const KILLS: usize = 3;
const KILLED: [i32; 2] = [128 + libc::SIGKILL, 128 + libc::SIGXFSZ];

fn rig(image: Image) -> Rig {
    let mut rig = Rig::new(image);
    rig.env("ROCM_INIT_WARMUP=off").env("ROCM_INIT_VERIFY=off");
    if matches!(image, Image::Speech | Image::Jax) {
        // On the CPU their answers can be checked.
        rig.gpus(&[]);
    }
    rig
}

/// The files in a cache's folder that `find` selects with these tests, each with its time.
fn files(rig: &Rig, cache: &str, tests: &[&str]) -> Vec<String> {
    let mut find = Command::new("find");
    find.arg(rig.path("cache").join(cache));
    find.args(["-type", "f", "!", "-name", ".rocm-init*"])
        .args(tests);
    let found = find.args(["-printf", "%p %T@\\n"]).succeed();
    let mut lines: Vec<_> = found.stdout.lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn a_recreated_container_compiles_nothing() {
    for (image, cache, device) in [
        (Image::Speech, "python", Device::Cpu),
        (Image::Cupy, "cupy", Device::Gpu),
        (Image::Triton, "triton", Device::Gpu),
    ] {
        let rig = rig(image);
        let [first, second] = [(); 2].map(|()| {
            rig.start("rocm-init --").answers_on(device);
            [files(&rig, cache, &[]), files(&rig, "python", &[])]
        });
        assert!(first.iter().all(|files| !files.is_empty()), "{cache}");
        let first = first.concat();
        let mut written = second.concat();
        written.retain(|file| !first.contains(file));
        assert!(written.is_empty(), "{written:#?}");
    }
}

fn compile(rig: &Rig, library: &str, arguments: &str) -> Outcome {
    let program = "rocm-init python /srv/killed_compile.py";
    rig.run(&format!("{program} {library} {arguments}"))
}

/// Each start checks the answer whose compile was killed in the start before, and is then killed itself.
fn survives_kills(image: Image, library: &str) {
    let rig = rig(image);
    let wanted = std::env::var("KILLS").map_or(KILLS, |kills| kills.parse().unwrap());
    let (mut round, mut kills) = (0, 0);
    while kills < wanted {
        let start = compile(&rig, library, &format!("{round} seed-{round}"));
        start.printed("answered");
        if KILLED.contains(&start.code.unwrap()) {
            kills += 1;
        } else {
            // It had nothing new to write, or less than the limit.
            start.exited(0);
        }
        round += 1;
        assert!(round < 3 * wanted + 5, "too few starts die: {start}");
    }
    compile(&rig, library, &round.to_string()).exited(0);
}

#[test]
fn bytecode_survives_kills() {
    survives_kills(Image::Jax, "bytecode");
}

#[test]
fn numba_survives_kills() {
    survives_kills(Image::Speech, "numba");
}

#[test]
fn jax_survives_kills() {
    survives_kills(Image::Jax, "jax");
}

#[test]
fn cupy_survives_kills() {
    survives_kills(Image::Cupy, "cupy");
}

#[test]
fn triton_survives_kills() {
    survives_kills(Image::Triton, "triton");
}

/// As a power cut leaves them.
#[test]
fn entries_that_are_cut_short_are_compiled_again_and_then_kept() {
    for (image, library, patterns) in [
        (Image::Jax, "jax", &["*-cache"][..]),
        (Image::Speech, "numba", &["*.nbc", "*.nbi"]),
        (Image::Cupy, "cupy", &["*.hsaco"]),
        (Image::Triton, "triton", &["*.json", "*.hsaco", "*.so"]),
    ] {
        let rig = rig(image);
        compile(&rig, library, "0").exited(0);
        for pattern in patterns {
            let entries = || files(&rig, library, &["-name", pattern]);
            assert!(!entries().is_empty(), "{library} {pattern}");
            for entry in entries() {
                let path = entry.rsplit_once(' ').unwrap().0;
                let half = fs::metadata(path).unwrap().len() / 2;
                let file = File::options().write(true).open(path).unwrap();
                file.set_len(half).unwrap();
            }
            let cut = entries();
            compile(&rig, library, "0").exited(0);
            let mended = entries();
            assert!(
                mended.iter().all(|entry| !cut.contains(entry)),
                "{mended:?}"
            );
            compile(&rig, library, "0").exited(0);
            assert_eq!(entries(), mended, "{library} {pattern}");
        }
    }
}
