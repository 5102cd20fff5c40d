//! Signals on their way to the command.

use crate::common::wait_for;
use crate::support::{Running, Sandbox};
use libc::{SIGCHLD, SIGKILL, SIGSTOP};

/// Prints the number of each signal, and ends with 7 when its input does.
const LISTENER: &str = r#"#!/usr/bin/perl
use POSIX;
for my $signal (1..64) { my $line = "<$signal>"; sigaction($signal, POSIX::SigAction->new(sub { syswrite STDOUT, $line })) }
syswrite STDOUT, "ready";
1 until defined sysread STDIN, my $byte, 1;
_exit 7;
"#;

fn listen(sandbox: &Sandbox, line: &str) -> Running {
    let mut start = sandbox
        .program("/usr/local/bin/listener", LISTENER)
        .start(line);
    start.expect("ready");
    start
}

#[test]
fn every_catchable_signal_is_forwarded() {
    let sandbox = Sandbox::new();
    let mut start = listen(&sandbox, "rocm-init --user app listener");
    // glibc lets no program catch 32 and 33.
    for signal in (1..=64).filter(|signal| ![SIGKILL, SIGSTOP, SIGCHLD, 32, 33].contains(signal)) {
        start
            .signal(&signal.to_string())
            .expect(&format!("<{signal}>"));
    }
    start.finish().exited(7);
}

#[test]
fn signals_are_rewritten_or_dropped() {
    let sandbox = Sandbox::new();
    let mut start = listen(
        &sandbox,
        "rocm-init -r 15:3 -r HUP:0 --rewrite-signal RTMIN+3:TERM listener",
    );
    start
        .signal("HUP")
        .signal("TERM")
        .expect("<3>")
        .signal("37")
        .expect("<15>");
    assert_eq!(start.finish().stdout, "ready<3><15>");
}

#[test]
fn only_signal_group_reaches_the_commands_children() {
    let sandbox = Sandbox::new();
    let shell = "bash -c 'trap : USR1; trap \"kill -USR2 \\$!\" USR2; listener <&0 & until wait $!; [ $? = 7 ]; do :; done'";
    for (option, heard) in [("", false), ("-g", true)] {
        let mut start = listen(&sandbox, &format!("rocm-init {option} {shell}"));
        start.signal("USR1").signal("USR2").expect("<12>");
        assert_eq!(start.finish().stdout.contains("<10>"), heard);
    }
}

#[test]
fn the_parents_death_sends_the_chosen_signal_even_after_the_drop() {
    let sandbox = Sandbox::new();
    let parent = "rocm-init -s -p USR1 --user app listener <&3 & head -n1 /run/go";
    let script = format!("mkfifo /run/go; exec 3<&0; sh -c '{parent}'; exec cat");
    sandbox.program("/opt/script", &script);
    let mut start = listen(&sandbox, "sh /opt/script");
    sandbox.write("/run/go", "\n");
    start.expect("<10>");
}

#[test]
fn a_storm_of_signals_loses_neither_the_init_nor_the_status() {
    let storm = r#"$SIG{$_} = "IGNORE" for @all = qw(HUP INT USR1 TERM PIPE WINCH CONT RTMIN);
                   $SIG{RTMAX} = sub { exit 7 };
                   for (1..10000) { kill $_, 1 for @all, "CHLD" } 1 until kill "RTMAX", 1; sleep 1 while 1"#;
    Sandbox::new()
        .spawn(&["rocm-init", "--user", "app", "perl", "-e", storm])
        .finish()
        .exited(7);
}

#[test]
fn term_ends_a_command_that_is_stopped() {
    let sandbox = Sandbox::new();
    let mut start = sandbox.start("rocm-init sh -c 'echo ready; exec cat'");
    let init = start.expect("ready").signal("TSTP").pid();
    let read = |path: String| std::fs::read_to_string(path).unwrap();
    let command = read(format!("/proc/{init}/task/{init}/children"));
    wait_for("the stop", || {
        read(format!("/proc/{}/status", command.trim()))
            .contains("(stopped)")
            .then_some(())
    });
    start.signal("TERM").finish().exited(143);
}

/// The set-up cannot go on until the test reads stderr, because that pipe is full.
fn stuck_in_set_up(sandbox: &Sandbox, command: &str) -> Running {
    let fill = "mkfifo /run/log; exec 3<>/run/log; dd if=/dev/zero of=/run/log oflag=nonblock bs=1k || true";
    let start = sandbox.spawn(&[
        "sh",
        "-c",
        &format!("{fill}; exec rocm-init {command} 2>&3"),
    ]);
    wait_for("the set-up", || {
        (sandbox.owner("/data").0 != 0).then_some(())
    });
    start
}

#[test]
fn term_or_int_ends_the_set_up_at_once() {
    for (signal, status) in [("TERM", 143), ("INT", 130)] {
        let sandbox = Sandbox::with_volume();
        stuck_in_set_up(&sandbox, "report")
            .signal(signal)
            .finish()
            .exited(status)
            .lacks("uid");
    }
}

#[test]
fn other_signals_wait_for_the_command() {
    let sandbox = Sandbox::with_volume();
    let mut start = stuck_in_set_up(&sandbox, "sleep infinity");
    start.signal("USR1");
    sandbox.prepare("head -c 4096 /run/log");
    start.finish().exited(138);
}
