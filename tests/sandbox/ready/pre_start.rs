//! `pre-start`.

use crate::support::Sandbox;

#[test]
fn it_runs_at_every_start_as_the_server_would_and_with_no_shell() {
    let sandbox = Sandbox::with_volume();
    sandbox.program(
        "/opt/prepare",
        "#!/bin/sh\necho \"$(id -u) $ROCM_INIT_DEVICE $HOME $1\" | tee -a /data/log",
    );
    let line = "rocm-init --pre-start '/opt/prepare \"$USER; *\"' cat /data/log";
    let expected = "1000 cpu /home/app $USER; *\n";
    assert_eq!(
        sandbox.run(line).exited(0).logged(expected).stdout,
        expected
    );
    assert_eq!(sandbox.run(line).stdout, expected.repeat(2));
    for subcommand in ["doctor", "health", "warm", "exec true"] {
        sandbox.run(&format!("rocm-init --pre-start /opt/prepare {subcommand}"));
    }
    assert_eq!(sandbox.read("/data/log"), expected.repeat(2));
}

#[test]
fn its_failure_ends_the_start_with_its_status() {
    let sandbox = Sandbox::new();
    sandbox.program("/opt/windows", "#!/bin/sh\r\ntrue\r\n");
    for (command, status, cause) in [
        ("sh -c \"exit 9\" secret", 9, "failed with status 9"),
        ("sh -c \"kill -USR1 $$\"", 138, "failed with status 138"),
        ("missing", 127, "not found"),
        ("/opt/windows", 126, "CRLF"),
    ] {
        let outcome = sandbox.run(&format!(
            "rocm-init --pre-start '{command}' echo started=yes"
        ));
        outcome.exited(status).logged(cause).lacks("started");
        assert!(!outcome.stderr.contains("secret"));
    }
}

#[test]
fn term_reaches_it_and_ends_the_start() {
    let sandbox = Sandbox::new();
    sandbox.program(
        "/opt/prepare",
        "#!/bin/sh\ntrap 'echo told; exit' TERM; echo waiting; sleep infinity & wait",
    );
    let mut start = sandbox.spawn(&[
        "sh",
        "-c",
        "exec rocm-init --pre-start /opt/prepare echo started=yes 2>&1",
    ]);
    start
        .expect("waiting")
        .signal("TERM")
        .finish()
        .exited(143)
        .printed("told")
        .lacks("started");
}

#[test]
fn it_does_not_run_where_a_required_gpu_is_missing() {
    let outcome = Sandbox::new().run("rocm-init --gpu require --pre-start 'echo prepared' true");
    assert!(!outcome.exited(125).stderr.contains("prepared"));
}
