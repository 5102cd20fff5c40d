//! Hostile trees and failing file systems.

use crate::support::{APP, Quiet, ROOT, Sandbox};

#[test]
fn symlinks_change_but_not_their_targets() {
    let sandbox = Sandbox::with_volume();
    sandbox
        .symlink("/etc", "/data/etc")
        .symlink("../etc/passwd", "/data/passwd")
        .symlink("loop", "/data/loop");
    sandbox.run("rocm-init true").is_quiet();
    sandbox.owns_all(APP, "/data").owns_all(ROOT, "/etc");
}

#[test]
fn a_linked_file_changes_only_if_all_its_names_are_inside() {
    for protection in ["0", "1"] {
        let sandbox = Sandbox::new();
        sandbox
            .prepare("mkdir -p /data/a /data/b; cd /data; touch a/own; ln a/own b; ln /etc/passwd a; ln /etc/passwd b");
        let script = format!(
            "echo {protection} >/run/state; mount --bind /run/state /proc/sys/fs/protected_hardlinks
             exec rocm-init --user app --volume /data true"
        );
        sandbox
            .sh(&script)
            .exited(0)
            .logged("left 1 file in /data alone, because of hard links");
        sandbox
            .owns(ROOT, "/etc/passwd")
            .owns(APP, "/data/a/own /data/b");
        sandbox.sh(&script).is_quiet();
    }
}

#[test]
fn a_tree_10_000_deep_fits_in_256_descriptors() {
    let sandbox = Sandbox::with_volume();
    let dig = r#"chdir "/data"; for (1..10000) { mkdir $_ or die for qw(a down z); open F, ">file"; chdir "down" or die }"#;
    sandbox
        .tmpfs("/data", "mode=755")
        .spawn(&["perl", "-e", dig])
        .finish()
        .exited(0);
    sandbox
        .run("prlimit --nofile=256 rocm-init true")
        .is_quiet()
        .logged("gave 40001 files");
    sandbox
        .owns_all(APP, "/data")
        .run("prlimit --nofile=256 rocm-init true")
        .is_quiet()
        .never_mentions("gave");
}

#[test]
fn a_million_files_in_one_folder_need_little_memory() {
    let sandbox = Sandbox::with_volume();
    sandbox
        .tmpfs("/data", "mode=755,nr_inodes=0")
        .fill("/data/flat", 1_000_000);
    // Their names alone would not fit.
    sandbox
        .run("prlimit --data=8000000 rocm-init true")
        .is_quiet()
        .logged("gave 1000002 files");
    sandbox.owns_all(APP, "/data");
}

#[test]
fn refusals_take_one_line_and_the_volume_is_judged_by_access() {
    let sandbox = Sandbox::with_volume();
    sandbox.fill("/data/models", 3000);
    let line = "setpriv --bounding-set -chown rocm-init --cache-dir /data/cache report /data";
    let start = sandbox.chmod("/data", 0o777).run(line);
    start
        .exited(0)
        .has("unwritable", "")
        .logged("Operation not permitted");
    assert_eq!(start.stderr.matches("warning").count(), 1, "{start}");
    sandbox
        .owns_all(APP, "/data/cache")
        .chmod("/data", 0o755)
        .run(line)
        .logged("cannot write to the volume /data");
}

#[test]
fn a_read_only_volume_warns_and_starts() {
    let sandbox = Sandbox::with_volume();
    let start = sandbox
        .fill("/data", 100)
        .read_only("/data")
        .run("rocm-init --cache-dir /data/cache report");
    start
        .exited(0)
        .has("unwritable", "")
        .logged("Read-only file system")
        .logged("mount a writable volume");
    assert!(start.stderr.lines().count() <= 4, "{start}");
}

#[test]
fn a_full_disk_loses_nothing_and_starts() {
    let sandbox = Sandbox::with_volume();
    sandbox
        .tmpfs("/data", "mode=755,size=4k,nr_inodes=2")
        .write("/data/file", "kept");
    let start = sandbox.run("rocm-init --cache-dir /data/cache report");
    start
        .exited(0)
        .has("unwritable", "")
        .logged("No space left on device")
        .logged("will not persist");
    assert_eq!(sandbox.owns_all(APP, "/data").read("/data/file"), "kept");
}

#[test]
fn a_file_in_a_volumes_place_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .write("/data", "")
        .run("rocm-init --user app --volume /data true")
        .exited(0)
        .logged("name a folder");
    sandbox.owns(ROOT, "/data");
}

#[test]
fn a_private_folder_that_root_cannot_open_is_no_failure() {
    let sandbox = Sandbox::with_volume();
    let line = "setpriv --bounding-set -all,+chown,+setuid,+setgid rocm-init mkdir -p -m 700 /data/private";
    sandbox.run(line).is_quiet();
    sandbox
        .write("/data/late", "")
        .run(line)
        .is_quiet()
        .logged("gave 1 file");
}
