//! When a restart takes a full pass.

use crate::support::{APP, Quiet, ROOT, Sandbox};
use nix::mount::MsFlags;

const RECORD: &str = "user.rocm-init.owner";
/// Beyond the 5,000 entries that a restart checks.
const FAR: &str = "/data/deep/far";

fn large(file_system: &str) -> Sandbox {
    let sandbox = Sandbox::with_volume();
    if !file_system.is_empty() {
        sandbox.mount(file_system, "/data", MsFlags::empty(), "mode=755");
    }
    sandbox.fill("/data", 5000).write(FAR, "");
    sandbox
}

fn record(sandbox: &Sandbox) -> String {
    sandbox
        .run(&format!("getfattr --only-values -n {RECORD} /data"))
        .stdout
}

#[test]
fn a_restart_trusts_the_record_until_something_speaks_against_it() {
    let sandbox = large("");
    let set = |value: &str| format!("setfattr -n {RECORD} -v '{value}' /data");
    for (change, options) in [
        ("true".into(), "--chown full"),
        ("chown 0 /data".into(), ""),
        ("chgrp 0 /data/1 /data/2".into(), ""),
        (format!("setfattr -x {RECORD} /data"), ""),
        (set("2 1000:1000"), ""),
        (set("1 1000:1001"), ""),
        (set(&"x".repeat(1000)), ""),
    ] {
        sandbox.run("rocm-init true").is_quiet();
        assert_eq!(record(&sandbox), "1 1000:1000");
        sandbox.chown(FAR, 0, 0).run("rocm-init true").is_quiet();
        sandbox
            .owns(ROOT, FAR)
            .prepare(&change)
            .run(&format!("rocm-init {options} true"))
            .is_quiet();
        sandbox.owns_all(APP, "/data");
    }
}

#[test]
fn without_xattrs_a_right_top_stands_for_the_record() {
    let sandbox = large("ramfs");
    sandbox.run("rocm-init true").is_quiet();
    assert_eq!(record(sandbox.owns_all(APP, "/data")), "");
    sandbox.chown(FAR, 0, 0).run("rocm-init true").is_quiet();
    sandbox.owns(ROOT, FAR);
}

#[test]
fn a_pass_that_was_killed_is_redone() {
    for file_system in ["", "ramfs"] {
        let sandbox = large(file_system);
        drop(sandbox.pause_after("fchownat", 2500, ""));
        assert_eq!(
            (
                sandbox.owns(ROOT, "/data").count("/data -uid 1000"),
                record(&sandbox)
            ),
            (2500, String::new())
        );
        sandbox.run("rocm-init true").is_quiet();
        assert_eq!(sandbox.owns_all(APP, "/data").count("/data"), 5003);
    }
}

#[test]
fn a_killed_pass_leaves_no_older_record() {
    let sandbox = large("");
    sandbox.run("rocm-init true").is_quiet();
    drop(
        sandbox
            .chown("/data/deep", 0, 0)
            .chown("/data/0", 0, 0)
            .pause_after("fchownat", 1, ""),
    );
    assert_eq!(record(&sandbox), "");
}

#[test]
fn a_pass_with_a_failure_is_not_recorded() {
    let sandbox = Sandbox::with_volume();
    sandbox.fill("/data", 2).chown("/data/0", 5000, 5000);
    sandbox
        .run("in-user-namespace rocm-init true")
        .exited(0)
        .logged("could not change the owner of 1 file in /data");
    assert_eq!(record(sandbox.owns(APP, "/data /data/1")), "");
}

#[test]
fn miopens_folders_are_always_checked_whole() {
    let sandbox = large("");
    let line = "rocm-init --cache-dir /data/cache true";
    sandbox
        .fill("/data/cache/miopen/db", 5000)
        .run(line)
        .is_quiet();
    sandbox.write("/data/cache/miopen/db/deep/late", "").chown(
        "/data/cache/miopen/db/deep",
        1000,
        1000,
    );
    sandbox.chown(FAR, 0, 0).run(line).is_quiet();
    sandbox.owns_all(APP, "/data/cache").owns(ROOT, FAR);
}
