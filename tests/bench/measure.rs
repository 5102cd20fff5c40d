//! Timing, and the table of results.

use std::process::{Command, Stdio};
use std::time::Instant;

/// Short commands run several times in a turn, so that none is timed only in its peer's wake.
const MAX_TURNS: usize = 50;

/// A command without rocm-init's variables, so that its flags say all.
pub fn command(words: &str) -> Command {
    let mut words = words.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    let inherited = std::env::vars().filter(|(name, _)| !name.starts_with("ROCM_INIT_"));
    command
        .args(words)
        .env_clear()
        .envs(inherited)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

pub fn milliseconds(command: &mut Command) -> f64 {
    let started = Instant::now();
    let status = command.status().unwrap();
    let elapsed = started.elapsed();
    assert!(status.success(), "{command:?}: {status}");
    elapsed.as_secs_f64() * 1000.0
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The median time of each command. They take turns, so that a change in load hits all alike.
/// `reset` runs before each, with its index.
pub fn race<const N: usize>(rounds: usize, reset: impl Fn(usize), commands: [&str; N]) -> [f64; N] {
    let mut entrants = commands.map(|words| (command(words), Vec::new()));
    let turns = rounds.min(MAX_TURNS);
    for _ in 0..turns {
        for (index, (command, times)) in entrants.iter_mut().enumerate() {
            for _ in 0..rounds / turns {
                reset(index);
                times.push(milliseconds(command));
            }
        }
    }
    entrants.map(|(_, times)| median(times))
}

pub fn compare(work: &str, peer: &str, [theirs, ours]: [f64; 2]) {
    let ratio = if ours <= theirs {
        format!("{:.2} x faster", theirs / ours)
    } else {
        format!("{:.2} x slower", ours / theirs)
    };
    state(
        work,
        &format!("{ratio:>16}: {ours:.2} ms against {theirs:.2} ms for {peer}"),
    );
}

pub fn state(work: &str, result: &str) {
    println!("{work:<52} {result}");
}
