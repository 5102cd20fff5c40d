//! In the place of tini and dumb-init, and in front of another init.

use crate::support::Sandbox;

#[test]
fn tinis_variables_act_whatever_their_value() {
    let sandbox = Sandbox::new();
    let parent = "sh -c 'echo parent=$(cat /proc/$PPID/comm)'; exit";
    sandbox
        .sh(&format!("rocm-init {parent}"))
        .has("parent", "sh");
    sandbox
        .sh(&format!("TINI_SUBREAPER=0 rocm-init {parent}"))
        .has("parent", "rocm-init");
    sandbox
        .sh(&format!("TINI_SUBREAPER=1 rocm-init --init never {parent}"))
        .has("parent", "sh");

    let command = "sh -c 'trap : USR1; sh -c \"echo ready; exec cat\"; echo child=$?'";
    let mut start = sandbox.start(&format!("TINI_KILL_PROCESS_GROUP= rocm-init {command}"));
    start.expect("ready").signal("USR1").expect("child=138");
}

#[test]
fn tinis_flags_log_more() {
    let sandbox = Sandbox::new();
    let orphan = "sh -c 'pid=$(true & echo $!); while [ -e /proc/$pid ]; do sleep 0.01; done'";
    sandbox
        .run(&format!("rocm-init {orphan}"))
        .exited(0)
        .never_mentions("reaped");
    // The orphan must outlive its parent for the init to reap it.
    let orphan = orphan.replace("true &", "sleep 0.3 >&- &");
    sandbox
        .run(&format!("rocm-init -vvsw -- {orphan}"))
        .exited(0)
        .logged("reaped the orphan");
    sandbox.run("rocm-init -v doctor").logged("debug: ");
}

#[test]
fn a_refused_subreaper_is_a_warning() {
    let refuse = "strace -o /dev/null -e trace=prctl -e inject=prctl:error=EINVAL";
    let outcome = Sandbox::new().sh(&format!("{refuse} rocm-init -s sh -c 'exit 7'"));
    outcome
        .exited(7)
        .logged("refuses to make rocm-init a subreaper");
}

#[test]
fn s6s_init_becomes_pid_1() {
    let sandbox = Sandbox::new();
    sandbox.program("/init", "#!/bin/sh\n[ $$ = 1 ] || exit 100");
    sandbox.run("rocm-init -- /init").exited(0);
    sandbox
        .run("rocm-init -g -- /init")
        .exited(0)
        .logged("do nothing");
    sandbox.run("rocm-init --init always -- /init").exited(100);
}

#[test]
fn it_stops_and_resumes_with_the_command_when_told_to() {
    let parent = r#"use POSIX; $| = 1;
        $pid = open FROM, "-|" or do { setpgid 0, 0; exec qw(rocm-init -s sh -c), "echo; read _; exit 7" };
        <FROM>; kill "TSTP", $pid; waitpid $pid, WUNTRACED;
        print "stopped" if WIFSTOPPED ${^CHILD_ERROR_NATIVE};
        kill "CONT", $pid; waitpid $pid, 0; exit $? >> 8"#;
    let sandbox = Sandbox::new();
    sandbox
        .spawn(&["perl", "-e", parent])
        .expect("stopped")
        .send("\n")
        .finish()
        .exited(7);
}
