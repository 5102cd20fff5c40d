//! The controlling terminal. `script` provides one, and passes the test's input to it.

use crate::support::{Running, Sandbox};

fn on_a_terminal(sandbox: &Sandbox, line: &str) -> Running {
    sandbox.spawn(&["SHELL=/bin/sh", "script", "-qec", line, "/dev/null"])
}

#[test]
fn the_command_owns_the_terminal_and_gives_it_back() {
    let sandbox = Sandbox::new();
    let server = r#"sh -c 'echo ready >$(tty); read word; echo "<$word>"'"#;
    let mut start = on_a_terminal(
        &sandbox,
        &format!(r#"rocm-init -s --user app {server}; read word; echo "<$word>""#),
    );
    start
        .expect("ready")
        .send("one\n")
        .expect("<one>")
        .send("two\n")
        .expect("<two>")
        .finish()
        .exited(0);
    sandbox.owns(crate::support::ROOT, "/dev/tty /dev/pts/ptmx");
}

#[test]
fn ctrl_c_ends_the_command_and_ctrl_z_does_not_hang_it() {
    let sandbox = Sandbox::new();
    let server = r#"perl -e '$| = 1; $SIG{CONT} = sub { print "continued" }; print "ready"; sleep 1 while 1'"#;
    let mut start = on_a_terminal(&sandbox, &format!("exec rocm-init -s --user app {server}"));
    start
        .expect("ready")
        .send("\x1a")
        .expect("continued")
        .send("\x03")
        .finish()
        .exited(130);
}

#[test]
fn a_resize_reaches_the_command() {
    let sandbox = Sandbox::new();
    let server =
        r#"perl -e '$SIG{WINCH} = sub { exit 7 }; system "stty cols 99"; sleep 1 while 1'"#;
    on_a_terminal(&sandbox, &format!("exec rocm-init -s {server}"))
        .finish()
        .exited(7);
}

#[test]
fn under_a_shell_ctrl_z_stops_the_job_and_fg_resumes_it() {
    let sandbox = Sandbox::new();
    sandbox.program(
        "/opt/server",
        "#!/bin/sh\necho ready; read word; echo \"<$word>\"; exit 7",
    );
    let mut shell = on_a_terminal(&sandbox, "exec bash --norc -i");
    shell
        .send("rocm-init -s /opt/server\n")
        .expect("ready")
        .send("\x1a")
        .expect("Stopped");
    shell
        .send("fg; echo status=$?\n")
        .expect("rocm-init -s")
        .send("word\n")
        .expect("<word>")
        .expect("status=7");
    shell.send("exit\n").finish().exited(0);
}

#[test]
fn ctrl_z_during_the_set_up_does_not_freeze_the_server() {
    let sandbox = Sandbox::new();
    sandbox.program(
        "/opt/wait",
        "#!/bin/sh\necho ready; until rm /tmp/go 2>&-; do sleep 0.01; done",
    );
    for mode in ["always", "never"] {
        let line =
            format!("exec rocm-init --init {mode} --pre-start /opt/wait sh -c 'sleep 0.2; exit 7'");
        let mut start = on_a_terminal(&sandbox, &line);
        start.expect("ready").send("\x1a").expect("^Z");
        sandbox.write("/tmp/go", "");
        start.finish().exited(7);
    }
}
