//! Who the server becomes.

use crate::support::{Quiet, ROOT, Sandbox};

fn with_nodes(kfd: u32, render: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    for (node, gid) in [
        ("/dev/kfd", kfd),
        ("/dev/dri/renderD128", render),
        ("/dev/dri/card0", 77),
    ] {
        sandbox
            .write(node, "")
            .chown(node, 0, gid)
            .chmod(node, 0o660);
    }
    sandbox
}

#[test]
fn settings_choose_the_ids_name_and_home() {
    let sandbox = Sandbox::new();
    let accounts = sandbox.read("/etc/passwd") + &sandbox.read("/etc/group");
    for (variables, uid, gid, name, home) in [
        ("", "0", "0", "root", "/root"),
        ("ROCM_INIT_USER=app", "1000", "1000", "app", "/home/app"),
        ("ROCM_INIT_USER=app:", "1000", "1000", "app", "/home/app"),
        ("ROCM_INIT_USER=1000", "1000", "1000", "app", "/home/app"),
        ("ROCM_INIT_USER=app:video", "1000", "44", "app", "/home/app"),
        ("ROCM_INIT_USER=:video", "0", "44", "root", "/root"),
        (
            "ROCM_INIT_USER=other",
            "1001",
            "1001",
            "other",
            "/home/other",
        ),
        (
            "ROCM_INIT_USER=nobody",
            "65534",
            "65534",
            "nobody",
            "/tmp/rocm-init-65534/home",
        ),
        (
            "ROCM_INIT_USER=4321",
            "4321",
            "4321",
            "4321",
            "/tmp/rocm-init-4321/home",
        ),
        (
            "ROCM_INIT_USER=4321:0",
            "4321",
            "0",
            "4321",
            "/tmp/rocm-init-4321/home",
        ),
        (
            "ROCM_INIT_USER=app PUID= PGID=",
            "1000",
            "1000",
            "app",
            "/home/app",
        ),
        (
            "ROCM_INIT_USER=app PUID=1500 PGID=1600",
            "1500",
            "1600",
            "app",
            "/home/app",
        ),
        (
            "ROCM_INIT_USER=app PUID=0 PGID=0",
            "0",
            "0",
            "app",
            "/home/app",
        ),
        (
            "PUID=1700",
            "1700",
            "1700",
            "1700",
            "/tmp/rocm-init-1700/home",
        ),
        (
            "ROCM_INIT_USER=root PUID=1500 PGID=1600",
            "0",
            "0",
            "root",
            "/root",
        ),
    ] {
        let start = sandbox.run(&format!("USER=root {variables} rocm-init report"));
        start
            .is_quiet()
            .has("uid", uid)
            .has("gid", gid)
            .has("HOME", home)
            .has("unwritable", "");
        start.has("USER", name).has("LOGNAME", name);
    }
    assert_eq!(
        sandbox.read("/etc/passwd") + &sandbox.read("/etc/group"),
        accounts
    );
}

#[test]
fn a_bad_identity_stops_the_start_before_anything_changes() {
    let sandbox = Sandbox::with_volume();
    for variable in [
        "ROCM_INIT_USER=4294967296",
        "ROCM_INIT_USER=-1",
        "ROCM_INIT_USER=0day",
        "ROCM_INIT_USER=app:nosuch",
        "PUID=4294967295",
        "PGID=users",
        "UMASK=999",
    ] {
        let (name, value) = variable.split_once('=').unwrap();
        let start = sandbox.run(&format!(
            "{variable} rocm-init --cache-dir /opt/cache report"
        ));
        start
            .exited(125)
            .logged(name)
            .logged(value.trim_start_matches("app:"))
            .lacks("uid");
        assert!(!sandbox.owns(ROOT, "/data").exists("/opt/cache"));
    }
}

#[test]
fn umask_is_applied_or_inherited() {
    let sandbox = Sandbox::new();
    sandbox
        .run("UMASK=027 rocm-init --user app report")
        .has("umask", "0027");
    sandbox
        .sh("umask 077; exec rocm-init --user app --volume /opt/a/b report /opt/a/b")
        .is_quiet()
        .has("umask", "0077");
}

#[test]
fn groups_are_merged_without_roots_own() {
    let start = with_nodes(44, 993).run("setpriv --groups 0,10,555 rocm-init --user app report");
    start.has_other_groups(&["29", "44", "555", "993"]);
}

#[test]
fn no_device_brings_group_0_or_the_overflow_group() {
    with_nodes(0, 65534)
        .run("rocm-init --user app report")
        .has_other_groups(&["29"]);
}

#[test]
fn an_unmapped_group_is_kept_only_where_the_gpu_needs_it() {
    let line =
        "setpriv --groups 5000 in-user-namespace rocm-init --user app sh -c 'report; cat /dev/kfd'";
    with_nodes(5000, 5000)
        .run(line)
        .exited(0)
        .has("uid", "1000")
        .has_other_groups(&["65534"]);
    with_nodes(44, 44)
        .run(line)
        .exited(0)
        .has_other_groups(&["29", "44"]);
}

#[test]
fn no_capability_survives_and_the_init_drops_too() {
    let sandbox = Sandbox::new();
    for flags in [
        "",
        "--inh-caps +chown --ambient-caps +chown --securebits +no_setuid_fixup",
    ] {
        let start = sandbox.run(&format!(
            "setpriv {flags} rocm-init --user app sh -c 'report; cat /proc/1/status'"
        ));
        for set in ["CapInh", "CapPrm", "CapEff", "CapAmb"] {
            start
                .has(set, "0")
                .printed(&format!("{set}:\t0000000000000000"));
        }
        start
            .printed("Uid:\t1000\t1000\t1000\t1000")
            .printed("Gid:\t1000\t1000\t1000\t1000");
    }
}

#[test]
fn pipes_are_given_to_the_user_but_no_file_is() {
    let sandbox = Sandbox::new();
    let reopen = "sh -c 'echo one >/dev/stdout; echo two >/proc/1/fd/1'";
    sandbox
        .run(&format!("setpriv --reuid 1000 {reopen}"))
        .logged("Permission denied");
    sandbox
        .run(&format!("rocm-init --user app {reopen}"))
        .exited(0)
        .printed("one\ntwo");
    sandbox.prepare(
        "mkfifo /opt/fifo; exec rocm-init --user app true </dev/null >/opt/log 2<>/opt/fifo",
    );
    sandbox.owns(ROOT, "/dev/null /opt/log /opt/fifo");
}

#[test]
fn user_from_takes_the_owner_unless_that_is_root() {
    let sandbox = Sandbox::new();
    sandbox
        .volume("/theirs")
        .chown("/theirs", 1500, 1600)
        .volume("/roots")
        .symlink("/theirs", "/home/app/link");
    let start = |options: &str| sandbox.run(&format!("rocm-init {options} report"));
    start("--user-from /roots --user app")
        .is_quiet()
        .has("uid", "1000");
    start("--user-from /theirs")
        .is_quiet()
        .has("uid", "1500")
        .has("gid", "1600");
    start("--user-from /theirs --user app")
        .is_quiet()
        .has("uid", "1500")
        .has("HOME", "/home/app");
    start("--user-from /roots")
        .exited(125)
        .logged("names no user");
    start("--user-from /missing")
        .exited(125)
        .logged("names no user");
    start("--user-from /home/app/link")
        .exited(125)
        .logged("symlink");
}

#[test]
fn root_reads_no_settings_that_another_user_could_have_written() {
    for (set_up, config) in [
        ("chown app /opt/conf/file", "/opt/conf/file"),
        ("chmod g+w /opt/conf/file", "/opt/conf/file"),
        ("chown app /opt/conf", "/opt/conf/file"),
        ("chmod o+w /opt", "/opt/conf/file"),
        ("ln -s /opt/conf/file /home/app/link", "/home/app/link"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("/opt/conf/file", "user: app\n");
        sandbox
            .run("rocm-init --config /opt/conf/file report")
            .has("uid", "1000");
        sandbox.prepare(set_up);
        for action in ["", "exec"] {
            let start = sandbox.run(&format!("rocm-init {action} --config {config} report"));
            start
                .exited(125)
                .logged("a user other than root could change it");
        }
        sandbox
            .run(&format!(
                "setpriv --reuid 1000 rocm-init --config {config} true"
            ))
            .exited(0);
    }
}

#[test]
fn settings_on_a_read_only_mount_are_trusted() {
    let sandbox = Sandbox::new();
    sandbox
        .write("/opt/mine", "user: app\n")
        .chown("/opt/mine", 1000, 1000);
    sandbox
        .bind_read_only(sandbox.path("/opt/mine"), "/etc/rocm-init.yaml")
        .run("rocm-init report")
        .has("uid", "1000");
    // The layout of a Kubernetes ConfigMap.
    sandbox
        .write("/conf/..1/file", "user: other\n")
        .symlink("..1", "/conf/..data")
        .symlink("..data/file", "/conf/file");
    sandbox
        .chmod("/conf", 0o777)
        .read_only("/conf")
        .run("rocm-init --config /conf/file report")
        .has("uid", "1001");
}

#[test]
fn exec_gives_the_servers_identity_and_environment_and_repairs_nothing() {
    let mut sandbox = Sandbox::with_volume();
    sandbox
        .env("PUID=1500")
        .env("UMASK=007")
        .write("/etc/rocm-init.yaml", "cache_dir: /data/cache\n");
    let server = sandbox.run("rocm-init --init never report");
    sandbox.write("/data/late", "");
    let exec = sandbox.run("rocm-init exec report");
    let sorted = |text: &str| {
        text.lines()
            .map(String::from)
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(
        sorted(&exec.has("uid", "1500").has("pid", "1").stdout),
        sorted(&server.stdout)
    );
    assert_eq!(exec.stderr, "");
    sandbox.owns(ROOT, "/data/late");
}

#[test]
fn a_terminal_is_handed_over_only_in_a_container() {
    let sandbox = Sandbox::new();
    let line = "script -qec 'rocm-init --user app stat -c owner=%u -' /dev/null";
    sandbox.run(line).printed("owner=1000");
    // As on a host: not PID 1, no engine's marks, and no PID namespace to be seen.
    let without_proc = format!("mount -t tmpfs none /proc; {line}");
    sandbox.sh(&without_proc).printed("owner=0");
}
