//! The ways a container is started that need no engine.

use crate::support::{APP, Quiet, ROOT, Sandbox};

#[test]
fn a_healthy_start_is_brief() {
    let mut sandbox = Sandbox::with_volume();
    sandbox.env("ROCM_INIT_CACHE_DIR=/data/cache");
    for most_lines in [2, 1] {
        let start = sandbox.run("rocm-init report /data");
        assert!(
            start
                .is_quiet()
                .has("unwritable", "")
                .stderr
                .lines()
                .count()
                <= most_lines,
            "{start}"
        );
    }
}

#[test]
fn a_start_as_another_user_goes_on_as_that_user() {
    let sandbox = Sandbox::with_volume();
    let line = "HOME=/ setpriv --reuid 5000 --regid 0 --groups 555 rocm-init --cache-dir /data/cache report /data";
    sandbox
        .run(line)
        .exited(0)
        .has("unwritable", "/data")
        .logged("cannot write to the volume /data");
    let start = sandbox.chmod("/data", 0o775).run(line);
    start
        .is_quiet()
        .logged("stays that user")
        .has("uid", "5000")
        .has("gid", "0")
        .has_other_groups(&["555"]);
    start.has("HOME", "/data/cache/home").has("unwritable", "");
    sandbox.owns(ROOT, "/data");
}

#[test]
fn an_account_that_the_engine_invented_gets_a_writable_home() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "/etc/passwd",
        "1234:*:1234:1234:container user:/opt:/bin/sh\n",
    );
    let line = "HOME=/opt setpriv --reuid 1234 rocm-init report";
    sandbox.run(line).is_quiet().has("unwritable", "");
    sandbox
        .write("/opt/.cache/model", "")
        .run(line)
        .has("HOME", "/opt");
}

#[test]
fn an_impossible_drop_stops_before_anything_changes() {
    let sandbox = Sandbox::with_volume();
    for (start, cause) in [
        ("setpriv --bounding-set -all", "--cap-add SETUID"),
        ("setpriv --bounding-set -setgid", "--cap-add SETGID"),
        ("setpriv --bounding-set -setuid", "--cap-add SETUID"),
        ("PUID=3000 in-user-namespace", "does not map"),
        ("unshare --map-root-user", "does not map"),
    ] {
        sandbox
            .run(&format!("{start} rocm-init report"))
            .exited(125)
            .logged(cause)
            .lacks("uid");
        sandbox.owns(ROOT, "/data");
    }
}

#[test]
fn root_without_capabilities_can_stay_root() {
    Sandbox::new()
        .run("setpriv --bounding-set -all --no-new-privs rocm-init report")
        .is_quiet()
        .has("uid", "0");
}

#[test]
fn three_capabilities_are_enough_for_the_repair_and_its_record() {
    let sandbox = Sandbox::with_volume();
    let line = "setpriv --no-new-privs --bounding-set -all,+chown,+setuid,+setgid rocm-init --cache-dir /data/c report";
    sandbox
        .fill("/data/models", 3)
        .run(line)
        .is_quiet()
        .has("unwritable", "");
    sandbox
        .owns_all(APP, "/data")
        .run("getfattr -d /data")
        .printed("1000:1000");
}

#[test]
fn a_setuid_or_setgid_copy_refuses_to_run() {
    let sandbox = Sandbox::new();
    sandbox
        .tmpfs("/opt", "mode=755")
        .prepare("cp /usr/local/bin/rocm-init /opt/copy");
    let script =
        "exec setpriv --reuid 1000 --regid 1000 --clear-groups /opt/copy --user root report";
    sandbox.sh(script).has("uid", "1000");
    for mode in [0o4755, 0o2755] {
        sandbox
            .chmod("/opt/copy", mode)
            .sh(script)
            .exited(125)
            .logged("setuid")
            .lacks("uid");
    }
}

#[test]
fn nested_in_itself_it_changes_nothing_more() {
    let mut sandbox = Sandbox::with_volume();
    sandbox
        .env("ROCM_INIT_CACHE_DIR=/data/cache")
        .volume("/theirs")
        .chown("/theirs", 1600, 1600);
    for variable in ["PUID=", "PUID=1500", "ROCM_INIT_USER_FROM=/theirs"] {
        let [once, twice] = ["", "rocm-init --"].map(|inner| {
            let start = sandbox.run(&format!(
                "{variable} rocm-init -- {inner} sh -c 'report | grep -v ^p | sort'"
            ));
            start
                .is_quiet()
                .has("USER", "app")
                .never_mentions("stays that user")
                .stdout
                .clone()
        });
        assert_eq!(once, twice);
    }
}

#[test]
fn a_changed_puid_takes_the_volume_along() {
    let sandbox = Sandbox::with_volume();
    for id in [1500, 1600, 1000] {
        let line = format!(
            "PUID={id} PGID={id} rocm-init --cache-dir /data/cache sh -c 'echo {id} >>/data/log'"
        );
        sandbox.run(&line).is_quiet();
        sandbox.owns_all((id, id), "/data");
    }
    assert_eq!(sandbox.read("/data/log"), "1500\n1600\n1000\n");
}

#[test]
fn it_needs_no_etc_proc_dev_or_tmp() {
    let sandbox = Sandbox::with_volume();
    let bare =
        "rm -rf /etc /tmp /var /home /sys; mount -t tmpfs none /dev; mount -t tmpfs none /proc";
    let start = sandbox.sh(&format!(
        "{bare}; exec rocm-init --user 7 --cache-dir /data/cache report /data"
    ));
    start
        .exited(0)
        .has("uid", "7")
        .has("gid", "7")
        .has("unwritable", "");
    sandbox
        .run("rocm-init report")
        .exited(125)
        .logged("/etc/passwd has no such name");
}

#[test]
fn a_closed_or_broken_stderr_stops_nothing() {
    let sandbox = Sandbox::with_volume();
    let broken_pipe = "mkfifo /run/pipe; exec 3<>/run/pipe 2>/run/pipe 3<&-";
    for fault in ["exec 2>&- <&-", "exec 2>/dev/full", broken_pipe] {
        let start = sandbox
            .write("/data/new", "kept")
            .chown("/data/new", 0, 0)
            .sh(&format!("{fault}; exec rocm-init id -u"));
        assert_eq!(
            (
                start.exited(0).stdout.as_str(),
                sandbox.read("/data/new").as_str()
            ),
            ("1000\n", "kept")
        );
        sandbox.owns(APP, "/data/new");
    }
}
