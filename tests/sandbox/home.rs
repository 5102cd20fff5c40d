//! HOME, the model caches, and folders out of reach.

use crate::support::{APP, Quiet, ROOT, Sandbox};

#[test]
fn a_home_that_the_user_set_wins() {
    let sandbox = Sandbox::with_volume();
    for home in ["/data", "/data/new", "/srv/new"] {
        for words in ["", "exec", "--user 4321", "--user root"] {
            let start = sandbox.run(&format!("HOME={home} rocm-init {words} report"));
            start.is_quiet().has("HOME", home).has("unwritable", "");
        }
        sandbox.prepare("rm -rf /srv");
    }
}

#[test]
fn a_home_with_roots_files_is_kept_and_called_unwritable() {
    let sandbox = Sandbox::with_volume();
    let start = sandbox
        .write("/app/main.py", "")
        .run("HOME=/app rocm-init --cache-dir /data/c report");
    start
        .has("HOME", "/app")
        .logged("cannot write to the home /app");
    sandbox.owns_all(ROOT, "/app");
}

#[test]
fn an_accounts_unwritable_home_gets_a_warning() {
    let sandbox = Sandbox::with_volume();
    sandbox.write("/etc/passwd", "app:x:1000:1000::/usr/src:/bin/sh\n");
    let start = sandbox.run("rocm-init --cache-dir /data/cache report");
    start
        .has("HOME", "/usr/src")
        .logged("cannot write to the home /usr/src");
    assert_eq!(start.stderr.matches("warning").count(), 1, "{start}");
}

#[test]
fn a_mount_in_the_home_that_was_left_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .tmpfs("/root/scratch", "")
        .run("rocm-init --user app true")
        .is_quiet();
    sandbox
        .volume("/root/.cache/huggingface")
        .run("rocm-init true")
        .is_quiet();
    let start = sandbox.run("rocm-init --user app true");
    start.logged("will not look in the mount at /root/.cache/huggingface");
    start.logged("mount it at /home/app/.cache/huggingface");
}

#[test]
fn an_unwritable_model_cache_gets_one_warning_and_stays() {
    let sandbox = Sandbox::with_volume();
    sandbox.fill("/models/hub", 1);
    for variable in ["HF_HOME", "HF_HUB_CACHE", "TORCH_HOME", "OLLAMA_MODELS"] {
        let start = sandbox.run(&format!(
            "{variable}=/models TRANSFORMERS_CACHE=/models/hub rocm-init report"
        ));
        start
            .has(variable, "/models")
            .logged("cannot write to")
            .logged("folder /models");
        sandbox
            .run(&format!("{variable}=/data/new rocm-init true"))
            .is_quiet();
    }
    let start = sandbox.run("HF_HOME=/models HF_HUB_CACHE=/models/hub rocm-init true");
    assert_eq!(start.stderr.matches("warning").count(), 1, "{start}");
    sandbox
        .read_only("/models")
        .run("HF_HOME=/models rocm-init true")
        .is_quiet()
        .logged("Read-only");

    sandbox.fill("/home/app/.cache/huggingface/hub", 1);
    sandbox
        .run("rocm-init true")
        .logged("the model cache /home/app/.cache/huggingface/hub");
    sandbox.run("HF_HOME=/data rocm-init true").is_quiet();
}

#[test]
fn the_folder_that_blocks_a_path_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .volume("/root/models")
        .symlink("/root/models", "/opt/link");
    for words in [
        "rocm-init --volume /root/models",
        "HF_HOME=/root/models rocm-init",
        "HF_HOME=/opt/link rocm-init",
        "HOME=/root/models rocm-init",
        "TMPDIR=/root/models rocm-init",
    ] {
        let start = sandbox.run(&format!("{words} --user app true"));
        start
            .exited(0)
            .logged("cannot enter /root (owner 0:0, mode 700)")
            .never_mentions("PUID");
    }
    sandbox.owns(APP, "/root/models").owns(ROOT, "/root");
}

#[test]
fn miopens_default_folders_are_repaired_in_a_home_that_the_user_set() {
    let sandbox = Sandbox::with_volume();
    sandbox
        .write("/srv/home/.config/miopen/gfx1201.ufdb.txt", "")
        .chown("/srv/home", 1000, 1000);
    let start = sandbox.run("HOME=/srv/home rocm-init report");
    start.has("MIOPEN_USER_DB_PATH", "/srv/home/.config/miopen");
    sandbox.owns_all(APP, "/srv/home/.config");
}
