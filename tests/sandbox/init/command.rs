//! How the command starts, and what its end means.

use crate::common::wait_for;
use crate::support::Sandbox;

#[test]
fn it_stays_as_init_only_where_that_is_needed() {
    let sandbox = Sandbox::new();
    sandbox.run("rocm-init report").has("parent", "1");
    sandbox.run("rocm-init --init never report").has("pid", "1");
    for (options, stays) in [
        ("", false),
        ("-s", true),
        ("-g", true),
        ("-e 3", true),
        ("-r 15:3", true),
    ] {
        let start = sandbox.sh(&format!("rocm-init {options} report; true"));
        assert_eq!(start.get("parent").unwrap() != "1", stays, "{start}");
    }
}

#[test]
fn the_exit_status_is_the_commands() {
    let sandbox = Sandbox::new();
    for (options, script, status) in [
        ("", "exit 42", 42),
        ("", "kill -KILL $$", 137),
        ("", "kill -34 $$", 162),
        ("", "kill -64 $$", 192),
        ("-e 143 -e 42", "kill $$", 0),
        ("-e 143 -e 42", "exit 42", 0),
        ("-e 143", "exit 42", 42),
    ] {
        sandbox
            .run(&format!("rocm-init --user app {options} sh -c '{script}'"))
            .exited(status);
    }
}

#[test]
fn a_command_that_cannot_run_is_explained() {
    let sandbox = Sandbox::new();
    sandbox
        .program("/opt/crlf", "#!/bin/sh\r\ntrue\r\n")
        .program("/opt/orphan", "#!/bin/gone\n")
        .write("/opt/text", "");
    sandbox.program("/opt/bare", "exit 9\n");
    for mode in ["always", "never"] {
        for (command, status, cause) in [
            ("nosuch", 127, "not found"),
            ("/opt/nosuch", 127, "not found"),
            ("'echo hello'", 127, "separate words"),
            ("/opt/text", 126, "Permission denied"),
            ("/opt", 126, "Permission denied"),
            ("/opt/orphan", 126, "its interpreter /bin/gone is missing"),
            ("/opt/crlf", 126, "CRLF"),
            ("/opt/bare", 9, ""),
        ] {
            let line = format!(
                "PATH=/root/bin:/usr/local/bin rocm-init --user app --init {mode} {command}"
            );
            sandbox.run(&line).exited(status).logged(cause);
        }
    }
}

#[test]
fn the_command_inherits_what_rocm_init_was_given() {
    let sandbox = Sandbox::new();
    for given in [
        "env",
        "env --block-signal=TERM,USR1,40 --ignore-signal=INT,PIPE,CHLD,HUP,41",
    ] {
        for look in [
            "grep ^Sig[BI] /proc/self/status",
            "ls /proc/self/fd",
            "readlink /proc/self/cwd",
            "echo -n -g ''",
        ] {
            let [direct, as_init, replaced] =
                ["", "rocm-init --user app", "rocm-init --init never"].map(|init| {
                    sandbox
                        .sh(&format!(
                            "cd /opt; exec {given} {init} {look} 7</etc/group <&-"
                        ))
                        .exited(0)
                        .stdout
                        .clone()
                });
            assert!(!direct.is_empty());
            assert_eq!([&as_init, &replaced], [&direct; 2], "{given} {look}");
        }
    }
}

#[test]
fn listen_pid_follows_the_command_only_if_it_named_rocm_init() {
    let sandbox = Sandbox::new();
    let start = sandbox.run("LISTEN_PID=1 rocm-init report");
    start
        .has("parent", "1")
        .has("LISTEN_PID", start.get("pid").unwrap());
    sandbox
        .run("LISTEN_PID=777 rocm-init report")
        .has("LISTEN_PID", "777");
}

/// Checks that the init sleeps without a timer and holds nothing, and returns its own memory in kB.
fn idle_memory(files: usize) -> u32 {
    let sandbox = Sandbox::with_volume();
    sandbox.tmpfs("/data", "mode=755").fill("/data", files);
    let mut start = sandbox.spawn(&[
        "sh",
        "-c",
        "cd /opt; exec rocm-init sh -c 'echo ready; cat' 7</etc/group",
    ]);
    let process = std::path::PathBuf::from(format!("/proc/{}", start.expect("ready").pid()));
    let read = |name: &str| std::fs::read_to_string(process.join(name)).unwrap();
    let waiting = format!("{} ", libc::SYS_rt_sigtimedwait);
    let call = wait_for("the init's sleep", || {
        Some(read("syscall")).filter(|call| call.starts_with(&waiting))
    });
    assert_eq!(call.split(' ').nth(3), Some("0x0"), "the timeout");
    assert_eq!(
        (read("timers"), read("status").contains("Threads:\t1\n")),
        (String::new(), true)
    );
    assert_eq!(process.join("fd").read_dir().unwrap().count(), 3);
    assert!(process.join("cwd/etc/passwd").exists());
    let memory = read("smaps_rollup");
    let kilobytes = memory
        .split_whitespace()
        .skip_while(|word| *word != "Anonymous:")
        .nth(1)
        .unwrap();
    start.finish().exited(0);
    kilobytes.parse().unwrap()
}

#[test]
fn an_idle_init_never_wakes_and_keeps_nothing_of_a_large_pass() {
    let (small, large) = (idle_memory(0), idle_memory(20_000));
    assert!(
        large <= small + 32,
        "{small} kB, and {large} kB after the pass"
    );
    // A debug build is several times larger.
    assert!(
        large <= if cfg!(debug_assertions) { 512 } else { 256 },
        "{large} kB"
    );
}

#[test]
fn the_folder_that_keeps_the_user_from_a_command_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .program("/root/bin/server", "#!/bin/sh")
        .program("/opt/script", "#!/root/bin/server");
    sandbox.symlink("/root/bin/server", "/opt/linked");
    for (line, status) in [
        ("rocm-init --user app /root/bin/server", 126),
        ("rocm-init --user app /opt/linked", 126),
        ("rocm-init --user app /opt/script", 126),
        (
            "PATH=/root/bin:/usr/local/bin rocm-init --user app server",
            127,
        ),
    ] {
        sandbox
            .run(line)
            .exited(status)
            .logged("cannot enter /root (");
    }
}
