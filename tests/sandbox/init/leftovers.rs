//! Orphans, and the processes that outlive the command.

use crate::support::Sandbox;

/// Starts a process in a session of its own, which answers TERM with `on_term`.
fn daemon(on_term: &str) -> String {
    format!(
        r#"rm -f /tmp/up; mkfifo /tmp/up
           setsid perl -e '$SIG{{TERM}} = sub {{ {on_term} }}; open UP, ">/tmp/up"; close UP; sleep 1 while 1' &
           cat /tmp/up; exit 5"#
    )
}

#[test]
fn ten_thousand_orphans_are_reaped() {
    let script = r#"for (1..10000) { if (fork // die) { wait } else { fork // die; kill "KILL", $$ } }
                    opendir PROC, "/proc";
                    select undef, undef, undef, 0.01 while rewinddir PROC and grep(/^\d/, readdir PROC) > 2"#;
    Sandbox::new()
        .spawn(&["rocm-init", "perl", "-e", script])
        .finish()
        .exited(0);
}

#[test]
fn leftovers_get_term_and_time_to_finish() {
    let sandbox = Sandbox::new();
    sandbox.program(
        "/opt/server",
        &daemon(r#"select undef, undef, undef, 0.1; print "saved"; exit"#),
    );
    for start in ["exec rocm-init", "rocm-init -s"] {
        // A day, so an init that waited out the grace would hang.
        sandbox
            .sh(&format!(
                "{start} --user app --grace 1day /opt/server; exit"
            ))
            .exited(5)
            .printed("saved");
    }
}

#[test]
fn after_the_grace_leftovers_are_killed_but_no_unrelated_process_is() {
    let sandbox = Sandbox::new();
    sandbox.program("/opt/server", &daemon(""));
    sandbox.run("rocm-init --grace 50ms /opt/server").exited(5);
    let script = "sleep infinity & rocm-init -s --grace 50ms /opt/server || echo status=$?
                  grep -l perl /proc/[0-9]*/comm || echo left=none; kill -USR1 $!; wait $! || echo unrelated=$?";
    sandbox
        .sh(script)
        .has("status", "5")
        .has("left", "none")
        .has("unrelated", "138");
}

#[test]
fn no_helper_outlives_a_set_up_that_is_ended() {
    let mut sandbox = Sandbox::with_volume();
    sandbox
        .env("ROCM_INIT_WARMUP=before")
        .env("ROCM_INIT_WARMUP_TIMEOUT=1day")
        .plug_in_gpu();
    for (signal, helper) in [
        ("KILL", "echo ready; exec sleep infinity"),
        ("TERM", "sleep infinity & echo ready; wait"),
    ] {
        sandbox.program("/opt/warm", &format!("#!/bin/sh\n{helper}"));
        // `cat` ends only when the last process that holds the pipe has.
        let script = format!(
            "{{ rocm-init --warmup-command /opt/warm true 2>&1 & read _; kill -{signal} $!; }} | cat"
        );
        sandbox
            .spawn(&["sh", "-c", &script])
            .expect("ready")
            .send("\n")
            .finish()
            .exited(0);
    }
}
