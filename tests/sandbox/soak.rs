//! A thousand starts, each killed at some moment of its set-up.

use crate::support::{Quiet, Sandbox};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::time::{Duration, Instant};

const KILLS: u32 = 1000;
const FILES: usize = 100;

/// Kills rocm-init alone, and then waits for every process that it leaves to end by itself.
/// It is PID 1, so `wait` sees them all.
const KILLER: &str = r#"#!/usr/bin/perl
my ($signal, $delay, @command) = @ARGV;
my $start = fork // die;
exec @command unless $start;
select undef, undef, undef, $delay;
kill $signal, $start;
1 while wait > 0;
"#;

#[test]
fn a_killed_start_never_harms_the_next() {
    let mut sandbox = Sandbox::with_volume();
    sandbox
        .env("ROCM_INIT_CACHE_DIR=/data/cache")
        .env("ROCM_INIT_WARMUP=before")
        .env("ROCM_INIT_GPU=require");
    sandbox
        .env("ROCM_INIT_WARMUP_COMMAND=/opt/warm")
        .program("/opt/killer", KILLER);
    sandbox.program(
        "/opt/warm",
        "#!/bin/sh\necho kernel >$MIOPEN_CUSTOM_CACHE_DIR/warmed\n",
    );
    sandbox
        .plug_in_gpu()
        .fill("/data/models/a", FILES)
        .fill("/data/models/b", FILES)
        .write("/data/voice", "kept");

    // The moments are spread over the length of a whole start, however fast this machine is.
    let (mut random, mut length) = (
        TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]),
        Duration::ZERO,
    );
    let (mut in_the_pass, mut after_the_pass) = (0, 0);
    for round in 0..KILLS {
        let _ = std::fs::remove_dir_all(sandbox.path("/data/cache"));
        sandbox.fill("/data/cache/miopen/db", 1);
        let uid = 2000 + round;
        let (signal, delay) = (
            ["KILL", "KILL", "TERM"][round as usize % 3],
            length.mul_f64(random.random()),
        );
        let killed = sandbox.run(&format!(
            "PUID={uid} /opt/killer {signal} {} rocm-init echo up",
            delay.as_secs_f64()
        ));
        let owners = ["/data", "/data/voice"].map(|path| sandbox.owner(path).0 == uid);
        in_the_pass += u32::from(owners == [false, true]);
        after_the_pass += u32::from(owners[0] && killed.exited(0).stdout.is_empty());

        let began = Instant::now();
        let next = sandbox.run(&format!(
            "PUID={uid} rocm-init find /data -printf '%U %f\n'"
        ));
        length = if round == 0 {
            began.elapsed()
        } else {
            length.min(began.elapsed()).mul_f64(1.01)
        };
        let names: Vec<_> = next
            .is_quiet()
            .stdout
            .lines()
            .map(|line| line.strip_prefix(&format!("{uid} ")))
            .collect();
        assert!(
            !names.contains(&None) && names.contains(&Some("warmed")),
            "round {round}: {next}"
        );
        let numbered = names
            .iter()
            .flatten()
            .filter(|name| name.parse::<usize>().is_ok());
        assert_eq!(
            (numbered.count(), sandbox.read("/data/voice").as_str()),
            (2 * FILES + 1, "kept")
        );
    }
    println!(
        "{in_the_pass} kills fell in the ownership pass, and {after_the_pass} in the rest of the set-up"
    );
    assert!(in_the_pass > 0 && after_the_pass > 0);
}
