//! `health-url` and `warmup-request`.

use super::exec_in;
use super::server::{OK, Server, private_network};
use crate::common::{Outcome, wait_for};
use crate::support::{Running, Sandbox};
use std::io::Write;

const RUN: &str = "--warmup-request http://localhost:8000/run";

fn sandbox() -> Sandbox {
    private_network();
    Sandbox::new()
}

/// A container whose log is on stdout, and that ends with its input.
fn start(sandbox: &Sandbox, options: &str) -> Running {
    let script =
        format!("exec rocm-init --cpu --user app {options} -- sh -c 'echo up; exec cat' 2>&1");
    let mut container = sandbox.spawn(&["sh", "-c", &script]);
    container.expect("up\n");
    container
}

#[track_caller]
fn health_comes_to_say(container: &Running, phrase: &str) -> Outcome {
    wait_for(phrase, || {
        Some(exec_in(container, "rocm-init health")).filter(|health| health.mentions(phrase))
    })
}

/// `health`, while the test answers its question with `reply`.
fn health_when(container: &Running, server: &Server, reply: &str) -> Outcome {
    std::thread::scope(|scope| {
        scope.spawn(|| server.expect("GET /health").reply(reply));
        exec_in(container, "rocm-init health")
    })
}

fn children(container: &Running) -> Vec<String> {
    let listed = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", container.pid()));
    listed
        .unwrap()
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

#[test]
fn health_needs_a_2xx_from_the_server_each_time() {
    let sandbox = sandbox();
    let mut container = start(
        &sandbox,
        "--health-url http://localhost:8000/health?key=secret",
    );
    let early = exec_in(&container, "rocm-init health");
    early
        .exited(1)
        .printed("http://localhost:8000/health: nothing listens there")
        .never_mentions("secret");

    let server = Server::listen("127.0.0.1:8000");
    server
        .expect("GET /health?key=secret HTTP/1.1\r\nHost: localhost:8000\r\n")
        .reply(OK);
    container.expect("ready in ").expect("the server's start");
    health_when(&container, &server, OK)
        .exited(0)
        .printed("healthy");
    health_when(&container, &server, "HTTP/1.1 500 Oops\r\n\r\n")
        .exited(1)
        .printed("answered 500");
    let moved = "HTTP/1.1 307 Moved\r\nLocation: http://localhost:8000/other\r\n\r\n";
    health_when(&container, &server, moved)
        .exited(1)
        .printed("not followed");
    assert!(!server.has_caller());
    // The kernel accepts the call, and nobody answers it.
    exec_in(&container, "rocm-init health")
        .exited(1)
        .printed("no whole answer came in time");
}

#[test]
fn requests_go_in_order_once_the_server_is_healthy_and_health_waits_for_them() {
    let mut sandbox = sandbox();
    sandbox
        .write("/opt/my prompt.JSON", "\u{feff}{}")
        .write("/opt/voice.wav", vec![7; 3 << 20]);
    sandbox.env("http_proxy=http://127.0.0.1:3128");
    let server = Server::listen("127.0.0.1:8000");
    let options = "--health-url http://127.0.0.1:8000/health \
                   --warmup-request 'http://localhost:8000/say /opt/my prompt.JSON' \
                   --warmup-request 'put http://localhost:8000/hear /opt/voice.wav'";
    let mut container = start(&sandbox, options);
    server
        .expect("GET /health")
        .reply("HTTP/1.1 503 Loading\r\n\r\n");
    server.expect("GET /health").reply(OK);

    let mut first = server.expect("POST /say HTTP/1.1");
    assert!(first.head.contains("Content-Type: application/json\r\n"));
    assert_eq!(first.body, b"{}");
    first
        .stream
        .write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
        .unwrap();
    exec_in(&container, "rocm-init health")
        .exited(1)
        .printed("waiting for warm-up request 1 of 2");
    assert!(!server.has_caller(), "the first reply is not whole yet");
    first.reply("0\r\n\r\n");

    let second = server.expect("PUT /hear HTTP/1.1");
    assert!(second.head.contains("Content-Type: audio/wav\r\n"));
    assert_eq!(second.body, vec![7; 3 << 20]);
    second.reply(OK);
    container
        .expect("ready in ")
        .expect("set-up")
        .expect("the first request")
        .expect("1 more request");
    health_when(&container, &server, OK).exited(0);
    wait_for("the helper's end", || {
        (children(&container).len() == 1).then_some(())
    });
    container.finish().exited(0).never_mentions("warning");
}

#[test]
fn bad_replies_are_tried_again_and_grow_no_memory() {
    let sandbox = sandbox();
    let server = Server::listen("[::1]:8000");
    let mut container = start(&sandbox, RUN);
    server
        .expect("GET /run")
        .reply("HTTP/1.1 404 \x1b[31mforged\r\n\r\n");
    server
        .expect("GET /run")
        .reply("HTTP/1.1 404 Not Found\r\n\r\n");
    health_comes_to_say(&container, "at the last try, it answered 404").exited(1);
    server
        .expect("GET /run")
        .reply("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort");

    let mut endless = server.expect("GET /run").stream;
    endless.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    let megabyte = vec![0; 1 << 20];
    let sent = (0..2048)
        .take_while(|_| endless.write_all(&megabyte).is_ok())
        .count();
    assert!((1023..2048).contains(&sent), "{sent}");
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", children(&container)[1])).unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    assert!(peak.unwrap().parse::<u32>().unwrap() < 20_000, "{status}");

    server.expect("GET /run").reply(OK);
    container.expect("ready in ");
    exec_in(&container, "rocm-init health").exited(0);
    let log = container.finish();
    log.exited(0).never_mentions("forged");
    assert_eq!(log.stdout.matches("warning").count(), 1, "{log}");
}

#[test]
fn after_the_ready_timeout_the_container_stays_and_health_says_why_it_fails() {
    let sandbox = sandbox();
    let _silent = Server::listen("127.0.0.1:8000");
    let container = &mut start(&sandbox, &format!("{RUN} --ready-timeout 300ms"));
    health_comes_to_say(container, "gave up after 300ms")
        .exited(1)
        .printed("--ready-timeout");
    container.send("alive\n").expect("alive").finish().exited(0);
}

#[test]
fn a_restart_on_a_read_only_root_never_sees_the_last_readiness() {
    let sandbox = sandbox();
    sandbox
        .read_only("/run")
        .read_only("/tmp")
        .read_only("/var/tmp");
    let server = Server::listen("127.0.0.1:8000");
    // Both starts share one mount namespace, so the files have the same names.
    let line = format!("rocm-init --cpu --user app {RUN}");
    let script = format!(
        "exec 2>&1 3<&0; {line} head -n1
         {line} --pre-start 'sh -c \"echo second; sleep infinity\"' true & cat <&3"
    );
    let mut container = sandbox.spawn(&["sh", "-c", &script]);
    server.expect("GET /run").reply(OK);
    container.expect("ready in ");
    exec_in(&container, "rocm-init health").exited(0);
    container.send("\n").expect("second\n");
    exec_in(&container, "rocm-init health")
        .exited(1)
        .printed("waiting for the server to start");
}

#[test]
fn requests_are_sent_in_front_of_another_init() {
    let sandbox = sandbox();
    let server = Server::listen("127.0.0.1:8000");
    sandbox.program("/init", "#!/bin/sh\n[ $$ = 1 ] && exec cat");
    let container = sandbox.start(&format!("rocm-init --cpu {RUN} -- /init"));
    server.expect("GET /run").reply(OK);
    wait_for("health", || {
        (exec_in(&container, "rocm-init health").code == Some(0)).then_some(())
    });
}

#[test]
fn a_bad_setting_stops_the_start_before_any_connection() {
    let sandbox = sandbox();
    let server = Server::listen("0.0.0.0:8000");
    sandbox.write("/root/body.json", "{}");
    for (options, cause) in [
        ("--health-url http://0.0.0.0:8000/", "loopback"),
        ("--warmup-request https://localhost:8000/", "plain HTTP"),
        (
            "--warmup-request 'http://localhost:8000/ /opt/none.json'",
            "cannot read /opt/none.json",
        ),
        (
            "--warmup-request 'http://localhost:8000/ /root/body.json'",
            "Permission denied",
        ),
        (
            "--warmup-request http://localhost:8000/ --init never",
            "needs an init",
        ),
    ] {
        let outcome = sandbox.run(&format!("rocm-init --user app {options} echo started=yes"));
        outcome.exited(125).logged(cause).lacks("started");
    }
    assert!(!server.has_caller());
}

#[test]
fn a_shell_opens_without_any_wait_for_a_server() {
    let sandbox = sandbox();
    let line = "rocm-init --warmup-request 'http://localhost:8000/ /opt/none.json' sh";
    let mut shell = sandbox.start(line);
    shell.send("echo up\n").expect("up\n");
    assert_eq!(children(&shell).len(), 1);
    shell.finish().exited(0).never_mentions("warning");
}
