//! The basics only. The sandbox suite tests the init as PID 1.

use crate::scratch::{Scratch, run};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn without_an_init_the_command_takes_rocm_inits_place() {
    let own = std::process::id().to_string();
    for (flags, stays) in [
        ("", false),
        ("--init never", false),
        ("-s", true),
        ("--warmup background", true),
    ] {
        let outcome = run(&[], &format!("--cpu {flags} sh -c 'echo parent=$PPID'"));
        assert_eq!(
            outcome.exited(0).get("parent") != Some(&own),
            stays,
            "{outcome}"
        );
    }
}

#[test]
fn term_is_forwarded_as_it_is_or_rewritten() {
    for (flags, signal) in [
        ("", Signal::SIGTERM),
        ("-g", Signal::SIGTERM),
        ("-r term:SIGUSR1", Signal::SIGUSR1),
    ] {
        let scratch = Scratch::new();
        let mut command = scratch.rocm_init(&format!(
            "--init always {flags} sh -c 'echo ready; exec sleep 300'"
        ));
        let mut init = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        BufReader::new(init.stdout.take().unwrap())
            .read_line(&mut String::new())
            .unwrap();
        kill(Pid::from_raw(init.id().cast_signed()), Signal::SIGTERM).unwrap();
        assert_eq!(init.wait().unwrap().code(), Some(128 + signal as i32));
    }
}

#[test]
fn an_orphan_is_adopted_and_reaped() {
    let script = "orphan=$(sleep 300 >/dev/null & echo $!)
        [ $(cut -d\" \" -f4 /proc/$orphan/stat) = $PPID ] && echo adopted
        kill $orphan
        timeout 300 sh -c \"while [ -e /proc/$orphan ]; do sleep 0.01; done\"";
    run(&[], &format!("--init always sh -c '{script}'"))
        .exited(0)
        .printed("adopted");
}
