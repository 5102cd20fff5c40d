//! The volume changes under the pass, at the worst moment.

use crate::support::{APP, Quiet, ROOT, Sandbox};

/// /data is on the same mount as /etc, so that hard links and renames can cross its edge.
fn shared_with_its_user() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox
        .env("ROCM_INIT_USER=app")
        .env("ROCM_INIT_VOLUME=/data")
        .folder("/data");
    sandbox.chown("/data", 1000, 0);
    sandbox
}

#[test]
fn a_file_swapped_after_its_check_gives_nothing_away() {
    for swap in [
        "ln -f /etc/passwd /data/victim",
        "ln -sf /etc/passwd /data/victim",
    ] {
        let sandbox = shared_with_its_user();
        let mut start = sandbox
            .write("/data/victim", "")
            .pause_after("statx", 1, "-P victim");
        sandbox.prepare(swap);
        start.finish().exited(0);
        sandbox.owns_all(ROOT, "/etc");
    }
}

#[test]
fn a_folder_swapped_for_a_symlink_is_not_entered() {
    for (call, only) in [("getdents64", "-P /data"), ("statx", "-P passwd")] {
        let sandbox = shared_with_its_user();
        let mut start = sandbox
            .write("/data/sub/passwd", "")
            .pause_after(call, 1, only);
        sandbox.prepare("mv /data/sub /data/moved; ln -s /etc /data/sub");
        start.finish().exited(0);
        sandbox
            .owns_all(ROOT, "/etc")
            .run("rocm-init true")
            .is_quiet();
        sandbox.owns_all(APP, "/data").owns_all(ROOT, "/etc");
    }
}

#[test]
fn one_hard_link_moved_ahead_of_the_pass_does_not_count_twice() {
    let sandbox = shared_with_its_user();
    sandbox.prepare("mkdir /data/sub; ln /etc/passwd /data/link");
    let mut start = sandbox.pause_after("openat", 1, "-P sub");
    sandbox.prepare("mv /data/link /data/sub");
    start.finish().exited(0).logged("hard links");
    sandbox.owns_all(ROOT, "/etc");
}

#[test]
fn the_way_back_up_never_leads_out_of_the_volume() {
    let sandbox = shared_with_its_user();
    for branch in ["a", "b"] {
        sandbox.write(&format!("/data/{branch}/{}bottom", "down/".repeat(200)), "");
    }
    sandbox.fill("/opt/one/b", 1).fill("/opt/two/a", 1);
    let mut start = sandbox.pause_after("statx", 1, "-P bottom");
    sandbox.prepare("mv /data/a /opt/one; mv /data/b /opt/two");
    start.finish().is_quiet();
    sandbox
        .owns_all(ROOT, "/opt/one/b /opt/two/a")
        .owns(ROOT, "/opt/one /opt/two");
}

#[test]
fn files_that_vanish_are_no_failure() {
    let sandbox = shared_with_its_user();
    sandbox.fill("/data", 100).fill("/data/sub", 100);
    let mut start = sandbox.pause_after("fchownat", 10, "");
    sandbox.prepare("rm -r /data/*");
    start.finish().is_quiet();
    sandbox.run("getfattr -d /data").printed("2 1000:1000 own ");
}

#[test]
fn starts_that_repair_together_give_no_false_warning() {
    for (call, only) in [("statx", "-P file"), ("openat", "-P sub")] {
        let sandbox = shared_with_its_user();
        sandbox.prepare("cd /data; mkdir sub; touch file one; ln one sub/two");
        let mut start = sandbox.pause_after(call, 1, only);
        sandbox.run("rocm-init true").is_quiet();
        start.finish().is_quiet();
        sandbox.owns_all(APP, "/data");
    }
}
