//! A person's folder on the host stays theirs. To rocm-init, a sandbox's `volume` is a bind mount.

use crate::support::{APP, Quiet, ROOT, Sandbox};

const PERSON: (u32, u32) = (1500, 1600);
const SERVICE: (u32, u32) = (999, 999);

/// An image whose user is 999, with the volumes /data, an engine's, and /models.
fn image() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox
        .env("ROCM_INIT_USER=999")
        .env("ROCM_INIT_VOLUME=/data,/models");
    sandbox.named_volume("/data").write("/data/database", "");
    sandbox
}

fn mount_folder_of(sandbox: &Sandbox, (uid, gid): (u32, u32), path: &str) {
    sandbox.volume(path).write(&format!("{path}/token"), "");
    sandbox.prepare(&format!(
        "chmod 600 {path}/token; chown -R {uid}:{gid} {path}"
    ));
}

/// `doctor` before the start, the start, and `exec` and `health` after it.
#[track_caller]
fn assert_all_run_as(sandbox: &Sandbox, (uid, gid): (u32, u32)) {
    sandbox
        .run("rocm-init doctor --json")
        .printed(&format!("\"uid\": {uid},"));
    for words in ["report", "exec report", "report"] {
        let seen = sandbox.run(&format!("rocm-init {words}"));
        seen.exited(0)
            .has("uid", &uid.to_string())
            .has("gid", &gid.to_string());
    }
    let health = sandbox.run("strace -e setresuid rocm-init health");
    health.logged(&format!("setresuid({uid},"));
}

#[test]
fn the_server_runs_as_the_owner_of_a_volume_or_of_a_mount_in_one() {
    for path in ["/models", "/data/output"] {
        let sandbox = image();
        sandbox.run("rocm-init true").is_quiet();
        mount_folder_of(&sandbox, PERSON, path);
        assert_all_run_as(&sandbox, PERSON);
        let start = sandbox.run(&format!("rocm-init report /data /models {path}"));
        start.is_quiet().has("unwritable", "").has_other_groups(&[]);
        start.logged(&format!(
            "1500:1600, because they own the host folder at {path}"
        ));
        sandbox.owns_all(PERSON, "/data /models");
    }
}

#[test]
fn a_volume_inside_a_persons_mount_is_theirs_even_if_missing() {
    let sandbox = image();
    mount_folder_of(&sandbox, PERSON, "/srv");
    for _ in ["missing", "made"] {
        let start = sandbox.run("rocm-init --volume /srv/a/models report /srv/a/models");
        start.is_quiet().has("uid", "1500").has("unwritable", "");
    }
    sandbox.owns_all(PERSON, "/srv");
}

#[test]
fn in_the_owners_folder_only_roots_and_the_servers_files_change() {
    let sandbox = image();
    mount_folder_of(&sandbox, PERSON, "/models");
    sandbox.fill("/models", 4).chown("/models/1", 999, 999);
    sandbox
        .chown("/models/2", 1001, 1001)
        .chown("/models/3", 1500, 100);
    sandbox.run("rocm-init true").is_quiet();
    sandbox.owns(PERSON, "/models/0 /models/1");
    sandbox
        .owns((1001, 1001), "/models/2")
        .owns((1500, 100), "/models/3");
}

#[test]
fn a_folder_that_is_writable_or_read_only_decides_nothing() {
    let sandbox = image();
    mount_folder_of(&sandbox, PERSON, "/models");
    mount_folder_of(&sandbox, (1001, 1001), "/data/voices");
    sandbox.read_only("/data/voices").chmod("/models", 0o775);
    let start = sandbox.run("setpriv --groups 1600 rocm-init report /models");
    start.is_quiet().has("uid", "999").has("unwritable", "");
    assert_all_run_as(sandbox.chmod("/models", 0o777), SERVICE);
    assert_all_run_as(sandbox.chmod("/models", 0o755), PERSON);
    sandbox.owns_all(PERSON, "/models");
}

#[test]
fn with_several_owners_all_keep_their_folders() {
    let sandbox = image();
    mount_folder_of(&sandbox, PERSON, "/models");
    sandbox
        .volume("/data/output")
        .chown("/data/output", 1001, 1001);
    assert_all_run_as(&sandbox, SERVICE);
    let start = sandbox.run("rocm-init --cache-dir /models/cache true");
    start
        .logged("/models, a host folder that stays its owner's")
        .logged("PUID=1500 and PGID=1600");
    start
        .logged("/data/output, a separate mount")
        .logged("PUID=1001");
    sandbox
        .owns_all(PERSON, "/models")
        .owns((1001, 1001), "/data/output");
    sandbox.owns(SERVICE, "/data/database");
}

#[test]
fn a_person_with_the_images_uid_is_an_owner_too() {
    let mut sandbox = image();
    sandbox.env("ROCM_INIT_USER=app");
    mount_folder_of(&sandbox, APP, "/models");
    mount_folder_of(&sandbox, PERSON, "/data/output");
    assert_all_run_as(&sandbox, APP);
    sandbox
        .owns_all(APP, "/models")
        .owns_all(PERSON, "/data/output");
}

#[test]
fn the_persons_own_word_still_applies() {
    for (words, owner) in [
        ("PUID=1700 rocm-init", (1700, 1700)),
        ("rocm-init --user-from /home/app", APP),
        ("rocm-init --chown full", SERVICE),
    ] {
        let sandbox = image();
        mount_folder_of(&sandbox, PERSON, "/models");
        mount_folder_of(&sandbox, PERSON, "/data/output");
        sandbox
            .run(&format!("{words} report"))
            .has("uid", &owner.0.to_string());
        sandbox
            .owns_all(owner, "/models")
            .owns_all(PERSON, "/data/output");
    }
}

#[test]
fn a_folder_stays_the_persons_after_they_remove_puid() {
    let sandbox = image();
    mount_folder_of(&sandbox, PERSON, "/models");
    sandbox.run("PUID=1500 PGID=1600 rocm-init true").is_quiet();
    assert_all_run_as(&sandbox, PERSON);
    sandbox.owns_all(PERSON, "/models");
}

#[test]
fn the_ids_stay_if_the_other_volumes_could_not_follow() {
    let sandbox = image();
    mount_folder_of(&sandbox, PERSON, "/models");
    for words in [
        "rocm-init --chown off",
        "setpriv --bounding-set -chown rocm-init",
    ] {
        sandbox
            .run(&format!("{words} report"))
            .has("uid", "999")
            .logged("PUID=1500");
    }
}

#[test]
fn roots_group_is_not_adopted_and_pgid_wins() {
    let sandbox = image();
    mount_folder_of(&sandbox, (1500, 0), "/models");
    assert_all_run_as(&sandbox, (1500, 999));
    sandbox.chown("/models", 1500, 1600);
    sandbox
        .run("PGID=44 rocm-init report")
        .has("uid", "1500")
        .has("gid", "44");
}

#[test]
fn an_engines_volume_is_taken_from_anyone() {
    let sandbox = image();
    sandbox.prepare("chown -R 1500:1600 /data");
    assert_all_run_as(&sandbox, SERVICE);
    sandbox.owns_all(SERVICE, "/data");
}

#[test]
fn a_folder_that_the_server_could_have_renamed_names_no_user() {
    let sandbox = image();
    sandbox
        .volume("/srv")
        .chmod("/srv", 0o777)
        .fill("/srv/models", 1);
    sandbox.prepare("chown -R other: /srv/models");
    let line = "rocm-init --volume /srv/models report";
    sandbox.run(line).has("uid", "999");
    sandbox.owns_all((1001, 1001), "/srv/models");
    sandbox.chmod("/srv", 0o755).run(line).has("uid", "1001");
}

#[test]
fn an_owner_without_an_id_here_is_not_adopted() {
    let sandbox = image();
    mount_folder_of(&sandbox, (5000, 5000), "/models");
    let start = sandbox.run("in-user-namespace rocm-init report");
    start
        .has("uid", "999")
        .logged("no id in this user namespace");
}

#[test]
fn where_root_is_the_person_a_folder_with_data_stays_theirs() {
    let mut sandbox = image();
    sandbox
        .env("ID_MAP=0 0 1\n1 1 1999")
        .volume("/models")
        .volume("/models/inner");
    sandbox.volume("/srv").write("/srv/notes", "");
    let line = "ROCM_INIT_VOLUME=/data,/models,/srv in-user-namespace rocm-init";
    let start = sandbox.run(&format!("{line} report /data /models"));
    start
        .has("unwritable", "")
        .logged("/srv, a host folder")
        .logged("--userns=keep-id");
    sandbox.owns_all(ROOT, "/srv /models/inner");
    sandbox.run(&format!("{line} --chown full true"));
    sandbox.owns_all(SERVICE, "/srv");
}

#[test]
fn what_was_given_follows_when_the_ids_change() {
    let mut sandbox = Sandbox::with_volume();
    sandbox
        .env("ROCM_INIT_VOLUME=/data,/data/nested")
        .env("ROCM_INIT_CACHE_DIR=/cache");
    sandbox
        .volume("/cache")
        .volume("/data/output")
        .folder("/data/nested");
    let work = "sh -c 'umask 077; mkdir -p ~/.cache/torch/$$ /cache/triton/$$; touch /data/output/$$ /cache/miopen/db/$$'";
    for (variables, id) in [
        ("PUID=1500 PGID=1500", 1500),
        ("PUID=1600 PGID=1600", 1600),
        ("", 1000),
    ] {
        sandbox
            .run(&format!("{variables} rocm-init {work}"))
            .is_quiet();
        sandbox.owns_all((id, id), "/data /cache /home/app");
    }
}

#[test]
fn a_folder_that_a_person_took_back_is_theirs() {
    let sandbox = image();
    sandbox.volume("/models").run("rocm-init true").is_quiet();
    sandbox
        .owns(SERVICE, "/models")
        .chown("/models", 1500, 1600);
    assert_all_run_as(&sandbox, PERSON);
}

#[test]
fn a_group_that_the_user_is_in_stays() {
    let sandbox = Sandbox::with_volume();
    sandbox
        .fill("/data/hub", 2)
        .prepare("chgrp -R 2000 /data; chgrp 3000 /data/hub/1");
    sandbox
        .run("setpriv --groups 2000 rocm-init true")
        .is_quiet();
    sandbox
        .owns((1000, 2000), "/data /data/hub /data/hub/0")
        .owns(APP, "/data/hub/1");
    sandbox
        .run("setpriv --groups 2000 rocm-init true")
        .never_mentions("gave");
}

#[test]
fn a_record_that_the_server_forged_gives_it_nothing() {
    let sandbox = image();
    mount_folder_of(&sandbox, PERSON, "/models");
    let forge = "rocm-init setfattr -n user.rocm-init.owner -v '2 1500:1600 given' /models";
    sandbox.chmod("/models", 0o777).run(forge).is_quiet();
    sandbox.run("rocm-init true").is_quiet();
    sandbox.owns_all(PERSON, "/models");
}
