//! What a restart finds, and how little it looks at.

use crate::support::{APP, Quiet, ROOT, Sandbox};
use nix::mount::MsFlags;

const RECORD: &str = "user.rocm-init.owner";
/// Beyond the entries that every restart checks.
const FAR: &str = "/data/deep/down/far";
const FILES: usize = 1500;

fn large(file_system: &str) -> Sandbox {
    let sandbox = Sandbox::with_volume();
    if !file_system.is_empty() {
        sandbox.mount(file_system, "/data", MsFlags::empty(), "mode=755");
    }
    sandbox.fill("/data", FILES).write(FAR, "");
    sandbox
}

/// With more folders than the sample has entries.
fn repaired(file_system: &str) -> Sandbox {
    let sandbox = large(file_system);
    sandbox.prepare("cd /data; for n in $(seq 1100); do mkdir -p wide/$n/a; done");
    restart(&sandbox);
    sandbox
}

#[track_caller]
fn restart(sandbox: &Sandbox) -> &Sandbox {
    sandbox.run("rocm-init true").is_quiet();
    sandbox
}

fn record(sandbox: &Sandbox) -> String {
    let line = format!("getfattr --only-values -n {RECORD} /data");
    sandbox.run(&line).stdout
}

/// How often a restart looks at an entry with this name.
fn looks_at(sandbox: &Sandbox, name: &str) -> usize {
    sandbox
        .run("strace -f -o /run/trace -e statx rocm-init true")
        .is_quiet();
    sandbox
        .read("/run/trace")
        .matches(&format!(", \"{name}"))
        .count()
}

#[test]
fn a_restart_finds_what_another_user_created_at_any_depth() {
    for file_system in ["", "tmpfs", "ramfs"] {
        let sandbox = repaired(file_system);
        for change in [
            "touch new",
            "mkdir -p wide/7/a/b/c; touch wide/7/a/b/c/model",
            "ln -s nowhere deep/down/link",
            "touch deep/down/theirs; chown other: deep/down/theirs",
            "touch deep/one; ln deep/one wide/9/a/two",
            // As tar and rsync leave a folder.
            "touch -r deep/down /run/time; touch deep/down/unpacked; touch -r /run/time deep/down",
            "touch -r . /run/time; sleep 0.05; touch unpacked; touch -r /run/time .",
        ] {
            sandbox.prepare(&format!("sleep 0.02; cd /data; {change}"));
            sandbox
                .run("rocm-init doctor --json")
                .printed("\"needs_repair\": true");
            restart(&sandbox).owns_all(APP, "/data");
        }
        sandbox
            .run("rocm-init doctor --json")
            .printed("\"needs_repair\": false");
    }
}

#[test]
fn a_restart_searches_a_folder_that_was_moved_in() {
    let mut sandbox = Sandbox::new();
    sandbox
        .env("ROCM_INIT_USER=app")
        .env("ROCM_INIT_VOLUME=/data");
    sandbox.fill("/data", FILES).write(FAR, "");
    sandbox.prepare("mkdir -p /opt/old/a/b; chown -R app: /opt/old; touch /opt/old/a/b/roots");
    restart(&sandbox).prepare("sleep 0.02; mv /opt/old /data/deep");
    restart(&sandbox).owns_all(APP, "/data");
}

#[test]
fn a_restart_finds_what_was_created_during_the_last_pass() {
    let sandbox = large("");
    let mut start = sandbox.pause_after("fchownat", FILES + 2, "");
    sandbox
        .write("/data/late", "")
        .write("/data/deep/down/late", "");
    start.finish().is_quiet();
    restart(sandbox.owns(ROOT, "/data/late")).owns_all(APP, "/data");
}

#[test]
fn a_restart_looks_only_at_the_files_of_changed_folders() {
    let sandbox = large("");
    restart(sandbox.prepare("sleep 0.02"));
    assert_eq!(looks_at(&sandbox, "far"), 0);
    // The server's own work costs one look, and not one at every later start.
    sandbox.prepare("rocm-init exec touch /data/deep/down/output; sleep 0.02");
    assert_eq!(looks_at(&sandbox, "far"), 1);
    assert_eq!(looks_at(&sandbox, "far"), 0);
    sandbox.prepare("rocm-init exec touch /data/deep/output");
    assert_eq!(looks_at(&sandbox, "far"), 0);
}

#[test]
fn the_records_own_writing_is_no_change_of_the_top() {
    let sandbox = large("");
    restart(sandbox.prepare("sleep 0.02"));
    // Only the sample looks at the numbered files. A start that stalls before it writes may cost one more look.
    assert!((0..10).any(|_| looks_at(restart(&sandbox), "") < FILES));
}

#[test]
fn an_unchanged_folder_without_subfolders_is_not_opened() {
    let sandbox = large("");
    restart(sandbox.prepare("sleep 0.02"));
    sandbox
        .run("strace -f -o /run/trace -e openat rocm-init true")
        .is_quiet();
    let trace = sandbox.read("/run/trace");
    assert!(
        trace.contains("\"deep\"") && !trace.contains("\"down\""),
        "{trace}"
    );
}

#[test]
fn a_restart_trusts_the_record_until_something_speaks_against_it() {
    let sandbox = large("");
    sandbox.prepare("sleep 0.02");
    let set = |value: &str| format!("setfattr -n {RECORD} -v \"{value}\" /data");
    let now = "$(date +%s%N)";
    for change in [
        "rocm-init --chown full true".into(),
        "chown 0 /data".into(),
        "chgrp 0 /data/[0-9]*".into(),
        "rocm-init --user root true".into(),
        "rocm-init --user other --chown off true".into(),
        "chmod 777 /data; setpriv --reuid 5000 rocm-init true".into(),
        format!("setfattr -x {RECORD} /data"),
        set(&format!("3 1000:1000 given {now} {now}")),
        set(&format!("2 1000:1001 given {now} {now}")),
        // The clock was set back.
        set("2 1000:1000 given 9000000000000000000 9000000000000000000"),
        set(&"x".repeat(1000)),
    ] {
        assert!(record(restart(&sandbox)).starts_with("2 1000:1000 "));
        // No folder's time shows this.
        sandbox.chown(FAR, 0, 0);
        restart(&sandbox).owns(ROOT, FAR).prepare(&change);
        restart(&sandbox).owns_all(APP, "/data");
    }
}

#[test]
fn records_of_0_1_0_still_open() {
    let sandbox = Sandbox::new();
    for (name, id) in [("service", 999), ("links", 999), ("person", 1001)] {
        let top = format!("/opt/{name}");
        sandbox.volume(&top).fill(&top, FILES);
        sandbox.prepare(&format!("chown -R {id}:{id} {top}; mkdir {top}/deep"));
    }
    sandbox.write("/run/records", include_str!("fixtures/records-0.1.0.txt"));
    sandbox.prepare("cd /opt; setfattr --restore=/run/records");
    let start = |options: &str| sandbox.run(&format!("rocm-init {options} report"));

    start("--user 999 --volume /opt/links")
        .is_quiet()
        .logged("gave 1 file");
    start("--user app --volume /opt/service")
        .is_quiet()
        .has("uid", "1000");
    start("--user app --volume /opt/person")
        .is_quiet()
        .has("uid", "1001");
    sandbox
        .owns_all((999, 999), "/opt/links")
        .owns_all(APP, "/opt/service");
    sandbox.owns_all((1001, 1001), "/opt/person");
    sandbox
        .run("getfattr -d /opt/links")
        .printed("2 999:999 given ");
}

#[test]
fn a_pass_that_was_killed_is_redone() {
    for file_system in ["", "ramfs"] {
        let sandbox = large(file_system);
        drop(sandbox.pause_after("fchownat", 1200, ""));
        assert_eq!(sandbox.owns(ROOT, "/data").count("/data -uid 1000"), 1200);
        assert_eq!(record(&sandbox), "");
        assert_eq!(
            restart(&sandbox).owns_all(APP, "/data").count("/data"),
            FILES + 4
        );
    }
}

#[test]
fn a_killed_full_pass_leaves_no_older_pass_on_record() {
    let sandbox = large("");
    restart(&sandbox).prepare("chown 0 /data/[0-9]*");
    drop(sandbox.pause_after("fchownat", 1, ""));
    assert_eq!(record(&sandbox), "2 1000:1000 given");
}

#[test]
fn a_pass_with_a_failure_is_not_recorded() {
    let sandbox = Sandbox::with_volume();
    sandbox.fill("/data", 2).chown("/data/0", 5000, 5000);
    sandbox
        .run("in-user-namespace rocm-init true")
        .exited(0)
        .logged("could not change the owner of 1 file in /data");
    assert_eq!(
        record(sandbox.owns(APP, "/data /data/1")),
        "2 1000:1000 given"
    );
}

#[test]
fn a_start_that_is_killed_as_the_top_changes_does_not_lose_whose_it_is() {
    for call in ["fsetxattr", "fchownat"] {
        let mut sandbox = Sandbox::with_volume();
        sandbox.run("PUID=1500 rocm-init true").is_quiet();
        drop(sandbox.env("PUID=1600").pause_after(call, 1, ""));
        restart(sandbox.env("PUID=")).owns_all(APP, "/data");
    }
}

#[test]
fn a_top_that_could_not_be_given_is_not_recorded_as_given() {
    let sandbox = Sandbox::with_volume();
    sandbox
        .run("setpriv --bounding-set -chown rocm-init true")
        .exited(0);
    assert_eq!(record(&sandbox), "2 0:0 own");
}
