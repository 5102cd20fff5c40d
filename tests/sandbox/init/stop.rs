//! A requested stop: one signal for each process, and no hurry.

use crate::support::Sandbox;

/// Prints each TERM and INT with its name, and after the first saves until stdin has a line.
const SAVER: &str = r#"#!/usr/bin/perl
$| = 1; $name = shift;
$SIG{$_} = sub { print "<$name $_[0]>"; $told = 1 } for qw(TERM INT);
print "ready";
select undef, undef, undef, 0.01 until $told;
1 until defined sysread STDIN, $byte, 1;
print "<$name saved>";
"#;

fn with_saver() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.program("/usr/local/bin/saver", SAVER);
    sandbox
}

#[test]
fn a_server_behind_a_script_gets_one_term_and_longer_than_the_default_grace() {
    let sandbox = with_saver();
    for options in ["-g", ""] {
        let mut start = sandbox.spawn(&[
            "sh",
            "-c",
            &format!("exec rocm-init {options} sh -c 'saver a; true' 2>&1"),
        ]);
        start
            .expect("ready")
            .signal("TERM")
            .expect("waiting for its other processes");
        let outcome = start.send("\n").finish();
        outcome
            .exited(143)
            .printed("<a saved>")
            .never_mentions("killing");
        assert_eq!(outcome.stdout.matches("<a TERM>").count(), 1, "{outcome}");
    }
}

#[test]
fn a_process_outside_the_signalled_group_gets_its_one_term() {
    let sandbox = with_saver();
    let command = "sh -c 'exec 3<&0; setsid saver b <&3 & saver a; true'";
    let as_child =
        format!("exec 3<&0; trap \"kill \\$!\" TERM; rocm-init -g {command} <&3 2>&1 & wait; wait");
    for script in [format!("exec rocm-init -g {command} 2>&1"), as_child] {
        let mut start = sandbox.spawn(&["sh", "-c", &script]);
        start
            .expect("readyready")
            .signal("TERM")
            .expect("waiting for its other processes");
        let outcome = start.send("\n\n").finish();
        for line in ["<a TERM>", "<b TERM>", "<a saved>", "<b saved>"] {
            assert_eq!(
                outcome.stdout.matches(line).count(),
                1,
                "{line} in {outcome}"
            );
        }
    }
}

#[test]
fn a_stop_that_was_rewritten_is_not_followed_by_term() {
    let sandbox = with_saver();
    let command = "sh -c 'exec 3<&0; sleep infinity & saver a <&3 & wait'";
    let mut start = sandbox.spawn(&[
        "sh",
        "-c",
        &format!("exec rocm-init -g -r TERM:INT {command} 2>&1"),
    ]);
    start
        .expect("ready")
        .signal("TERM")
        .expect("waiting for its other processes");
    // `sleep` ignores INT as a background job, so the end shows that it got TERM.
    start
        .send("\n")
        .finish()
        .printed("<a INT>")
        .printed("<a saved>")
        .never_mentions("TERM");
}

#[test]
fn an_explicit_grace_cuts_the_wait_short_and_the_kill_is_logged() {
    let sandbox = with_saver();
    let mut start = sandbox.spawn(&[
        "sh",
        "-c",
        "exec rocm-init -g --grace 50ms sh -c 'saver a; true' 2>&1",
    ]);
    start
        .expect("ready")
        .signal("TERM")
        .expect("killing the processes that still run 50ms after");
    start.finish().exited(143);
}

#[test]
fn without_a_stop_a_leftover_cannot_keep_the_container_alive() {
    let script = "trap '' TERM; sleep infinity & exit 5";
    let outcome = Sandbox::new()
        .spawn(&["rocm-init", "sh", "-c", script])
        .finish();
    outcome
        .exited(5)
        .logged("killing the processes that still run 3s after");
}
