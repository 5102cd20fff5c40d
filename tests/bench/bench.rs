//! rocm-init beside its peers. `run.sh` sets up what this needs; docs/benchmarks.md has the method.

#[path = "../common/mod.rs"]
mod common;
mod measure;
mod ownership;
#[allow(dead_code)]
#[path = "../rocm/sim.rs"]
mod sim;
mod start;
mod warmup;

use sim::Sim;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let mut words: Vec<_> = arguments.iter().map(String::as_str).collect();
    match words[..] {
        ["inside", "without-gpu"] => return start::without_gpu(),
        ["inside", "with-gpu"] => return start::with_gpu(),
        ["inside", "crowded"] => return start::crowded(),
        ["inside", "ownership"] => return ownership::run(),
        // `cargo test --all-targets` runs this too, without the flag.
        [.., "--bench"] => drop(words.pop()),
        _ => return,
    }
    let is_wanted = |part| words.is_empty() || words.contains(&part);
    if is_wanted("start") {
        inside(Sim::new().option("--gpu", "none"), "without-gpu");
        inside(&mut Sim::new(), "with-gpu");
        let mut crowded = Sim::new();
        for _ in 0..64 {
            crowded.option("--gpu", "gfx1201");
        }
        inside(&mut crowded, "crowded");
    }
    if is_wanted("ownership") {
        inside(Sim::new().option("--gpu", "none"), "ownership");
    }
    if is_wanted("warmup") {
        warmup::run();
    }
}

/// Runs a part of this program in a container, so that the container's own start is not timed.
fn inside(sim: &mut Sim, part: &str) {
    for peer in ["/usr/bin/tini", "/usr/sbin/gosu", "/usr/bin/catatonit"] {
        let name = peer.rsplit('/').next().unwrap();
        sim.option("--bind", &format!("{peer}:/peers/{name}:ro"));
    }
    sim.option(
        "--bind",
        &format!(
            "{}:/peers/entrypoint.sh:ro",
            common::in_checkout("tests/bench/entrypoint.sh").display()
        ),
    );
    sim.option(
        "--bind",
        &format!("{}:/bench:ro", std::env::current_exe().unwrap().display()),
    );
    assert!(
        sim.command(&["/bench", "inside", part])
            .status()
            .unwrap()
            .success()
    );
}
