//! `rocm-init prune`.

use super::{place_of, with_cache};
use crate::support::{ROOT, Sandbox};

const OLD: &str = "0123456789abcdef";

/// Makes all of the cache look as if nobody had used it for 40 days.
fn age(sandbox: &Sandbox) {
    sandbox
        .prepare("chown -hR app:app /data; find /data -depth -exec touch -h -d '40 days ago' {} +");
}

fn with_old_builds() -> Sandbox {
    let sandbox = with_cache();
    sandbox
        .write(&format!("/data/cache/jax/{OLD}/f-cache"), [1; 2000])
        .write(
            &format!("/data/cache/miopen/kernels/{OLD}/gfx1100_48.ukdb"),
            "",
        );
    age(&sandbox);
    sandbox
}

#[test]
fn old_builds_go_after_the_stated_time_and_a_dry_run_changes_nothing() {
    let sandbox = with_old_builds();
    let files = sandbox.count("/data");
    sandbox
        .run("rocm-init prune --dry-run")
        .printed(&format!("would remove /data/cache/jax/{OLD} (2.0 kB)"));
    sandbox
        .run("rocm-init prune --unused-for 41d")
        .printed("removed 0 folders");
    assert_eq!(sandbox.count("/data"), files);
    sandbox
        .run("rocm-init prune")
        .exited(0)
        .printed("removed 2 folders in all (2.0 kB)");
    assert_eq!(sandbox.count(&format!("/data -name {OLD}*")), 0);
}

#[test]
fn a_start_counts_as_use() {
    let sandbox = with_cache();
    let folder = place_of(&sandbox, "CUPY_CACHE_DIR", "rocm-init report");
    sandbox.write(&format!("{folder}/kernel.hsaco"), "");
    age(&sandbox);
    sandbox.run("rocm-init prune --dry-run").printed(&folder);
    sandbox.run("rocm-init --init never true").exited(0);
    sandbox.run("rocm-init prune").printed("removed 0 folders");
}

#[test]
fn a_running_containers_folders_stay_however_old() {
    for init in ["always", "never"] {
        let sandbox = with_old_builds();
        let script = "mkdir -p $CUPY_CACHE_DIR; echo up; read line";
        let mut server = sandbox.start(&format!("rocm-init --init {init} sh -c '{script}'"));
        server.expect("up");
        age(&sandbox);
        sandbox
            .run("rocm-init prune --unused-for 0")
            .printed("removed 2 folders");
        assert_eq!(sandbox.count("/data/cache/cupy -mindepth 1"), 1, "{init}");

        server.signal("KILL").finish();
        sandbox.run("rocm-init prune").printed("removed 0 folders");
        sandbox
            .run("rocm-init prune --unused-for 0")
            .printed("/data/cache/cupy/");
    }
}

#[test]
fn tuning_results_and_what_is_not_ours_stay() {
    let sandbox = with_cache();
    let kept = [
        "/data/cache/miopen/db/gfx1100_48.ufdb.txt".to_owned(),
        format!("/data/cache/miopen/kernels/{OLD}/gfx1100_48.udb.txt"),
        format!("/data/cache/triton/{OLD}/kernel.json"),
        format!("/data/cache/photos/{OLD}/cat.jpg"),
        "/data/cache/jax/mine/f-cache".to_owned(),
        format!("/data/cache/numba/{OLD}/named"),
        format!("/data/cache/vllm/{OLD}/mounted/file"),
        "/data/linked/file".to_owned(),
    ];
    sandbox.volume(&format!("/data/cache/vllm/{OLD}/mounted"));
    for file in &kept {
        sandbox.write(file, "kept");
    }
    sandbox.folder(&format!("/data/cache/python/{OLD}"));
    sandbox
        .symlink("/data/linked", &format!("/data/cache/jax/{OLD}"))
        .symlink("/data/linked", &format!("/data/cache/python/{OLD}/link"));
    age(&sandbox);
    sandbox
        .run(&format!(
            "NUMBA_CACHE_DIR=/data/cache/numba/{OLD} rocm-init prune"
        ))
        .printed("removed 1 folder in");
    for file in &kept {
        assert_eq!(sandbox.read(file), "kept");
    }
}

#[test]
fn it_runs_as_the_user_and_finishes_an_interrupted_run() {
    let sandbox = with_old_builds();
    let roots = format!("/data/cache/jax/{OLD}/roots");
    sandbox.write(&format!("{roots}/file"), "");
    sandbox
        .run("rocm-init prune --unused-for 0")
        .exited(1)
        .logged("Permission denied");
    sandbox.owns(ROOT, &format!("/data/cache/jax/{OLD}.pruned/roots/file"));
    age(&sandbox);
    sandbox.run("rocm-init prune").exited(0);
    assert_eq!(sandbox.count("/data/cache/jax -mindepth 1"), 0);
}

#[test]
fn it_needs_a_cache_dir_that_exists() {
    let sandbox = Sandbox::with_volume();
    sandbox
        .run("rocm-init prune")
        .exited(125)
        .logged("needs cache-dir");
    sandbox
        .run("rocm-init prune --cache-dir /typo")
        .exited(125)
        .logged("cannot read /typo");
}
