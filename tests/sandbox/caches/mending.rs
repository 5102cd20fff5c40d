//! What a killed compile leaves behind.

use super::{ON_NFS, place_of, with_packages};
use crate::support::{Quiet, Sandbox};

const START: &str = "rocm-init python";
const WAIT: &str = "sh -c 'echo up; read line'";

/// The locks of killed builds, beside a file that must stay.
fn with_locks() -> (Sandbox, Vec<String>) {
    let sandbox = with_packages(&["torch", "aiter"]);
    let [extensions, modules, templates] =
        ["TORCH_EXTENSIONS_DIR", "AITER_JIT_DIR", "AITER_ROOT_DIR"]
            .map(|variable| place_of(&sandbox, variable, START));
    let locks = vec![
        format!("{extensions}/op/lock"),
        format!("{modules}/build/lock_module_a"),
        format!("{modules}/build/module_a/build/lock"),
        format!("{modules}/build/module_a/build/.ninja_lock"),
        format!("{templates}/build/pa_1/lock"),
    ];
    sandbox.write(&format!("{extensions}/op/op.o"), "kept");
    (sandbox, locks)
}

fn plant(sandbox: &Sandbox, files: &[String]) {
    for file in files {
        sandbox.write(file, "");
    }
    sandbox.prepare("chown -R app:app /data");
}

#[test]
fn stale_locks_go_when_no_other_container_uses_the_cache() {
    let (sandbox, locks) = with_locks();
    plant(&sandbox, &locks);
    sandbox
        .run(START)
        .is_quiet()
        .logged("removed 3 stale locks");
    assert!(!locks.iter().any(|lock| sandbox.exists(lock)));
    assert_eq!(sandbox.count("/data -name op.o"), 1);
}

#[test]
fn locks_are_only_named_while_another_container_runs() {
    for init in ["always", "never"] {
        let (sandbox, locks) = with_locks();
        let mut other = sandbox.start(&format!("rocm-init --init {init} {WAIT}"));
        other.expect("up");
        plant(&sandbox, &locks);
        sandbox.run(START).exited(0).logged(&locks[0]);
        assert!(locks.iter().all(|lock| sandbox.exists(lock)), "{init}");

        other.signal("KILL").finish();
        sandbox.run(START).is_quiet();
        assert!(!locks.iter().any(|lock| sandbox.exists(lock)), "{init}");
    }
}

#[test]
fn locks_are_only_named_where_nothing_can_be_proved() {
    let (sandbox, locks) = with_locks();
    plant(&sandbox, &locks);
    sandbox.write("/tmp/own/op/lock", "");
    sandbox.run("rocm-init doctor -- python").printed(&locks[0]);
    sandbox
        .run(&format!("TORCH_EXTENSIONS_DIR=/tmp/own {ON_NFS} {START}"))
        .logged("/tmp/own/op/lock")
        .logged(&locks[1]);
    assert!(sandbox.exists("/tmp/own/op/lock") && sandbox.exists(&locks[1]));
}

#[test]
fn a_numba_index_that_is_newer_than_its_code_goes() {
    let sandbox = with_packages(&["numba"]);
    let folder = place_of(&sandbox, "NUMBA_CACHE_DIR", START) + "/app_1";
    for (name, time) in [
        ("f-1.nbi", 2),
        ("f-1.1.nbc", 1),
        ("g-1.nbi", 1),
        ("g-1.1.nbc", 2),
    ] {
        sandbox
            .write(&format!("{folder}/{name}"), b"a pickle\x94.")
            .prepare(&format!(
                "touch -d @{time} {folder}/{name}; chown -R app:app /data"
            ));
    }
    sandbox.run(START).logged("removed 2 files");
    assert_eq!(sandbox.count("/data -name g-1*"), 2);
}
