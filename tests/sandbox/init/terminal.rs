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
