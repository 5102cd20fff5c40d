//! What is repaired on an ordinary start.

use crate::support::{APP, Quiet, ROOT, Sandbox};

#[test]
fn a_volume_becomes_the_users_except_for_device_nodes() {
    let sandbox = Sandbox::with_volume();
    sandbox.prepare(
        r#"cd /data; mkdir -p a/b; echo kept >a/b/file; chmod 0 a/b; mkfifo fifo; ln -s nowhere link; mknod null c 1 3
           touch theirs group "$(printf 'a/\377\376\n')"; mkdir "$(printf 'a/\200')"; chown other theirs; chown app:0 group"#,
    );
    sandbox
        .run("rocm-init true")
        .is_quiet()
        .logged("gave 10 files to app (1000:1000) in /data");
    assert_eq!(
        sandbox
            .owns(ROOT, "/data/null")
            .count("/data ! ( -uid 1000 -gid 1000 )"),
        1
    );
    assert_eq!(
        (
            sandbox.read("/data/a/b/file").as_str(),
            sandbox.count("/data/a/b -perm 0")
        ),
        ("kept\n", 1)
    );
}

#[test]
fn a_missing_volume_is_created() {
    let sandbox = Sandbox::new();
    sandbox
        .run("rocm-init --user app --volume /srv/a/b --volume /home/app/c --volume /tmp/d/e true")
        .is_quiet();
    sandbox
        .owns(APP, "/srv/a/b /home/app/c /tmp/d/e")
        .owns(ROOT, "/srv /srv/a");
}

#[test]
fn nothing_changes_for_root_with_chown_off_or_in_a_report() {
    let sandbox = Sandbox::with_volume();
    sandbox.write("/data/file", "").chown("/data/file", 7, 7);
    for words in [
        "--user root true",
        "--user 0:44 true",
        "--chown off true",
        "doctor",
        "health",
        "exec true",
    ] {
        sandbox
            .run(&format!("rocm-init {words}"))
            .never_mentions("error");
        sandbox.owns(ROOT, "/data").owns((7, 7), "/data/file");
    }
}

#[test]
fn files_that_are_right_are_not_touched() {
    let sandbox = Sandbox::with_volume();
    sandbox.prepare("cd /data; touch right wrong; chown app: right; chmod 6755 right wrong");
    let stamp = || sandbox.run("stat -c '%a %z' /data/right").stdout;
    let before = stamp();
    sandbox
        .run("rocm-init --chown full stat -c wrong=%a /data/wrong")
        .is_quiet()
        .has("wrong", "755");
    assert!(before.starts_with("6755 ") && before == stamp());
}

#[test]
fn system_folders_are_refused_by_name_and_behind_a_symlink() {
    let mut sandbox = Sandbox::new();
    sandbox
        .env("ROCM_INIT_USER=app")
        .fill("/opt/rocm-7.0.0/lib", 1)
        .fill("/etc/ssl", 1);
    for folder in [
        "/",
        "/etc",
        "/etc/ssl",
        "/usr/local",
        "/dev",
        "/root",
        "/var/",
        "//tmp",
        "/opt/rocm-7.0.0/lib",
    ] {
        sandbox
            .run(&format!("rocm-init --volume {folder} true"))
            .exited(125)
            .logged("system folder");
        sandbox.prepare(&format!("ln -sfn {folder} /link"));
        sandbox
            .run("rocm-init --volume /link true")
            .exited(0)
            .logged("leads to the system folder");
        sandbox
            .run(&format!("MIOPEN_USER_DB_PATH={folder} rocm-init true"))
            .exited(0);
        sandbox.owns(ROOT, folder);
    }
    sandbox.owns_all(ROOT, "/etc /opt /root /usr/local");
}

#[test]
fn only_a_symlink_that_root_alone_controls_is_followed() {
    let mut sandbox = Sandbox::new();
    sandbox.env("ROCM_INIT_USER=app").fill("/srv/real/sub", 1);
    for link in [
        "/home/app/link",
        "/home/app/.cache/miopen",
        "/tmp/link",
        "/shared/link",
    ] {
        sandbox.symlink("/srv/real", link).chown(link, 1000, 1000);
    }
    sandbox.chown("/shared", 1000, 1000).read_only("/shared");
    for volume in [
        "/home/app/link",
        "/home/app/link/sub",
        "/home/app/link/new",
        "/tmp/link",
        "/shared/link",
    ] {
        sandbox
            .run(&format!("rocm-init --volume {volume} true"))
            .exited(0)
            .logged("is a symlink that a user other");
    }
    sandbox
        .run("rocm-init --cache-dir /home/app/link true")
        .exited(0);
    sandbox
        .run("rocm-init --cache-dir /home/app/.cache/../../../srv/real true")
        .exited(0);
    assert_eq!(sandbox.owns_all(ROOT, "/srv").count("/srv"), 4);
    sandbox
        .symlink("../srv/real", "/opt/link")
        .run("rocm-init --volume /opt/link --cache-dir /opt/c true")
        .is_quiet();
    sandbox.owns_all(APP, "/srv/real");
}

#[test]
fn outside_volumes_only_roots_files_in_known_places_change() {
    let sandbox = Sandbox::new();
    let taken = "/home/app /home/app/.cache /home/app/.config /home/app/.cache/miopen/a/file /home/app/.config/miopen/db";
    let kept = "/home/app/.bashrc /home/app/.cache/other /home/app/.config/other";
    sandbox.prepare(&format!(
        "cd /home/app; mkdir -p .cache/miopen/a .config/miopen; touch {taken} {kept} .config/miopen/theirs
         chown 0:0 .; chown other: .config/miopen/theirs"
    ));
    for (variables, owner) in [("", APP), ("PUID=1500", (1500, 1000))] {
        sandbox
            .run(&format!("{variables} rocm-init --user app report"))
            .is_quiet()
            .has("unwritable", "");
        sandbox
            .owns(owner, taken)
            .owns(ROOT, kept)
            .owns((1001, 1001), "/home/app/.config/miopen/theirs");
    }
}

#[test]
fn a_cache_dir_outside_volumes_gives_up_only_the_caches() {
    let sandbox = Sandbox::new();
    sandbox
        .fill("/srv/miopen/db", 1)
        .fill("/srv/triton/a", 1)
        .fill("/srv/site", 1);
    sandbox
        .run("rocm-init --user app --cache-dir /srv report /srv/comgr")
        .is_quiet()
        .has("unwritable", "");
    sandbox
        .owns_all(APP, "/srv/miopen /srv/triton")
        .owns(ROOT, "/srv")
        .owns_all(ROOT, "/srv/site");
}

#[test]
fn in_a_folder_that_the_user_names_only_miopens_files_change() {
    let sandbox = Sandbox::new();
    let ours = "/srv/gfx1201_32.HIP.3_5_1_.ufdb.txt /srv/gfx1201_32.ukdb-wal /srv/3.5.1.abc/gfx1201_32.ukdb";
    sandbox.prepare(&format!("mkdir -p /srv/3.5.1.abc; touch {ours} /srv/notes"));
    let line = "MIOPEN_USER_DB_PATH=/srv rocm-init --user app report";
    sandbox
        .run(line)
        .exited(0)
        .logged("cannot write to MIOPEN_USER_DB_PATH");
    sandbox.owns(APP, ours).owns(ROOT, "/srv /srv/notes");
    sandbox
        .prepare("rm /srv/notes")
        .run(line)
        .is_quiet()
        .has("MIOPEN_USER_DB_PATH", "/srv");
}

#[test]
fn in_a_user_namespace_a_bind_mount_changes_only_if_declared() {
    let sandbox = Sandbox::new();
    sandbox
        .volume("/home/app/.cache")
        .fill("/home/app/.cache/miopen", 1)
        .fill("/home/app/.config/miopen", 1);
    sandbox
        .run("in-user-namespace rocm-init --user app true")
        .exited(0);
    sandbox
        .owns_all(ROOT, "/home/app/.cache")
        .owns_all(APP, "/home/app/.config");
    sandbox
        .run("in-user-namespace rocm-init --user app --volume /home/app/.cache true")
        .is_quiet();
    sandbox.owns_all(APP, "/home/app");
}

#[test]
fn no_mount_inside_a_volume_is_entered() {
    let sandbox = Sandbox::with_volume();
    sandbox
        .fill("/opt/folder", 2)
        .write("/opt/file", "")
        .fill("/data/own", 1);
    sandbox
        .bind(sandbox.path("/opt/folder"), "/data/own/with space")
        .bind(sandbox.path("/opt/file"), "/data/file");
    sandbox.bind_read_only(sandbox.path("/opt/folder"), "/data/models");
    // Without statx, as on an old kernel, a bind mount looks like any other entry.
    let old_kernel = "strace -f -o /dev/null -e inject=statx:error=ENOSYS";
    for line in [
        &format!("{old_kernel} rocm-init true"),
        "rocm-init --chown full true",
        "rocm-init true",
    ] {
        let start = sandbox.run(line);
        start
            .exited(0)
            .logged("cannot write to /data/own/with space")
            .logged("declare it as a volume");
        start
            .never_mentions("/data/models")
            .never_mentions("could not change");
    }
    sandbox
        .owns_all(ROOT, "/opt")
        .owns(APP, "/data /data/own /data/own/0");
    sandbox
        .run("rocm-init --volume /data --volume '/data/own/with space' true")
        .never_mentions("write to /data/own");
    sandbox.owns_all(APP, "/opt/folder");
}

#[test]
fn an_undeclared_mount_is_given_only_if_empty_and_roots() {
    let sandbox = Sandbox::with_volume();
    sandbox.run("rocm-init true").is_quiet();
    sandbox
        .volume("/data/output")
        .run("rocm-init report /data/output")
        .is_quiet()
        .has("unwritable", "");
    sandbox
        .named_volume("/data/theirs")
        .chown("/data/theirs", 1001, 1001);
    sandbox
        .run("rocm-init true")
        .exited(0)
        .logged("/data/theirs, a separate mount that belongs to 1001:1001");
    sandbox
        .owns(APP, "/data/output")
        .owns((1001, 1001), "/data/theirs");
}

#[test]
fn a_folder_that_the_user_could_have_renamed_gives_away_only_what_they_could_read() {
    let sandbox = Sandbox::new();
    let start = || sandbox.run("rocm-init --user app true");
    sandbox.prepare(
        "cd /home/app; mkdir -p .cache/miopen .config/miopen/closed; chmod 700 .cache
         touch .cache/miopen/file .config/miopen/open .config/miopen/key .config/miopen/closed/file
         chmod 600 .config/miopen/key; chmod 744 .config/miopen/closed",
    );
    for _ in ["first start", "restart"] {
        start().exited(0).logged("cannot enter /home/app/.cache");
        sandbox.owns(
            APP,
            "/home/app/.config/miopen /home/app/.config/miopen/open",
        );
        sandbox.owns_all(
            ROOT,
            "/home/app/.cache /home/app/.config/miopen/key /home/app/.config/miopen/closed",
        );
    }
    // Nobody can rename a mount.
    sandbox
        .volume("/home/app/.cache")
        .chmod("/home/app/.cache", 0o700);
    start().is_quiet();
}

#[test]
fn doctor_names_a_repair_exactly_when_a_start_makes_one() {
    for (set_up, variable) in [
        ("touch /data/file", ""),
        ("chown 0 /home/app", ""),
        ("mkdir -p /home/app/.cache/miopen", ""),
        (
            "mkdir /srv; chown app /srv; touch /srv/gfx1201_32.ukdb",
            "MIOPEN_USER_DB_PATH=/srv",
        ),
        ("mkdir /srv", "ROCM_INIT_CACHE_DIR=/srv"),
        ("true", "ROCM_INIT_VOLUME=/srv/new"),
    ] {
        let sandbox = Sandbox::with_volume();
        sandbox.chown("/data", 1000, 1000).prepare(set_up);
        for is_due in [true, false] {
            let doctor = sandbox.run(&format!("{variable} rocm-init doctor --json"));
            let start = sandbox.run(&format!("{variable} rocm-init true"));
            assert_eq!(
                !doctor.stdout.contains("\"repairs\": []"),
                is_due,
                "{set_up}: {doctor}"
            );
            assert_eq!(start.stderr.contains("gave"), is_due, "{set_up}: {start}");
        }
    }
}

#[test]
fn a_file_that_the_user_could_have_moved_into_a_cache_stays_secret() {
    let sandbox = Sandbox::new();
    let line = "MIOPEN_USER_DB_PATH=/srv rocm-init --user app true";
    sandbox.prepare("mkdir /srv; umask 077; touch /srv/gfx1.ukdb /home/app/key");
    sandbox.run(line).is_quiet();
    sandbox.prepare("rocm-init exec --user app mv /home/app/key /srv/gfx2.ukdb");
    sandbox.run(line).is_quiet();
    sandbox
        .owns(APP, "/srv/gfx1.ukdb")
        .owns(ROOT, "/srv/gfx2.ukdb");
}
