//! Repairing a volume, against `chown -R`.

use crate::common::wait_for;
use crate::measure::{command, compare, race, state};
use std::fs;
use std::path::Path;
use std::time::Duration;

const FILES: usize = 200_000;
const ROUNDS: usize = 5;

/// Gives the path of file number n.
type Naming = fn(usize) -> String;

const TREES: [(&str, Naming); 4] = [
    ("wide", |n| format!("{}/{}/{n}", n / 10_000, n / 100)),
    ("flat", |n| n.to_string()),
    ("deep", |n| format!("{}{n}", "d/".repeat(n / 200))),
    ("model cache", |n| {
        format!(
            "models--{}/{}/{n:040x}",
            n / 20,
            if n % 2 == 0 {
                "blobs"
            } else {
                "snapshots/main"
            }
        )
    }),
];

fn plant(top: &str, files: usize, name: Naming) {
    for path in (0..files).map(|n| Path::new(top).join(name(n))) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if path.parent().unwrap().ends_with("main") {
            std::os::unix::fs::symlink("../../blobs/0", path).unwrap();
        } else {
            fs::write(path, "").unwrap();
        }
    }
    nix::unistd::sync();
}

fn ours(top: &str, rest: &str) -> String {
    format!("/usr/local/bin/rocm-init -s --user voicebox --volume {top} {rest}")
}

pub fn run() {
    for (index, (shape, name)) in TREES.into_iter().enumerate() {
        let top = format!("/app/data/{index}");
        plant(&top, FILES, name);
        let peer = format!("/usr/bin/chown -R 999:999 {top}");
        let spoil = |_| {
            assert!(
                command(&format!("chown -R 0:0 {top}"))
                    .status()
                    .unwrap()
                    .success()
            )
        };
        let [start, full] = ["/bin/true", "--chown full /bin/true"].map(|rest| ours(&top, rest));
        compare(
            &format!("first repair of {FILES} files, {shape}"),
            "chown -R",
            race(ROUNDS, spoil, [&peer, &start]),
        );
        let [theirs, full, restart] = race(ROUNDS, |_| (), [&peer, &full, &start]);
        compare(
            &format!("chown=full, all right already, {shape}"),
            "chown -R",
            [theirs, full],
        );
        compare(&format!("restart, {shape}"), "chown -R", [theirs, restart]);
    }
    let (small, large) = ("/app/data/0", "/app/data/large");
    plant(large, 10 * FILES, TREES[0].1);
    idle(small, FILES);
    idle(large, 10 * FILES);
    compare(
        "restart with ten times the files",
        "the wide tree",
        race(
            100,
            |_| (),
            [&ours(small, "/bin/true"), &ours(large, "/bin/true")],
        ),
    );
}

/// The init after a full pass, and the most memory that the pass had.
fn idle(top: &str, files: usize) {
    let mut init = command(&ours(top, "--chown full sleep 600"))
        .spawn()
        .unwrap();
    let number = |pid: &str, file: &str, key: &str| -> Option<u64> {
        let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix(key))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    let (pid, mut peak) = (init.id().to_string(), 0);
    wait_for("the server", || {
        let child = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))
            .ok()?
            .trim()
            .to_owned();
        peak = peak.max(number(&child, "status", "RssAnon:")?);
        (fs::read_to_string(format!("/proc/{child}/comm")).ok()? == "sleep\n").then_some(())
    });
    std::thread::sleep(Duration::from_millis(500));
    let switches = || number(&pid, "status", "voluntary_ctxt_switches:").unwrap();
    let before = switches();
    std::thread::sleep(Duration::from_secs(5));
    let (wake_ups, dirty) = (
        switches() - before,
        number(&pid, "smaps_rollup", "Private_Dirty:").unwrap(),
    );
    state(
        &format!("idle init after a pass over {files} files"),
        &format!("{wake_ups} wake-ups in 5 s, {dirty} kB private dirty; the pass used {peak} kB"),
    );
    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(init.id().cast_signed()),
        nix::sys::signal::SIGTERM,
    )
    .unwrap();
    init.wait().unwrap();
}
