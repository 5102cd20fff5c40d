//! What `docker exec ... rocm-init` sees of the container's start.

use super::exec_in;
use crate::support::{Running, Sandbox};

fn start(sandbox: &Sandbox, script: &str) -> Running {
    let script = script.replace("SERVER", "sh -c 'echo up; exec cat'");
    let mut container = sandbox.spawn(&["sh", "-c", &script]);
    container.expect("up\n");
    container
}

#[test]
fn subcommands_see_the_starts_flags_however_it_was_started() {
    let sandbox = Sandbox::new();
    sandbox.volume("/opt/data").read_only("/run");
    let line = "rocm-init --cpu --user app --volume data --cache-dir data/cache";
    for script in [
        format!("cd /opt; exec {line} SERVER"),
        format!("cd /opt; exec {line} --init never SERVER"),
        format!("cd /opt; {line} SERVER; exit"),
    ] {
        let container = start(&sandbox, &script);
        exec_in(&container, "rocm-init health").exited(0);
        exec_in(&container, "rocm-init doctor")
            .printed("app (1000:1000)")
            .printed("the start's --gpu");
        let variables = "echo uid=$(id -u); echo cwd=$PWD; echo db=$MIOPEN_USER_DB_PATH";
        let inside = exec_in(&container, &format!("rocm-init exec sh -c '{variables}'"));
        inside
            .has("uid", "1000")
            .has("cwd", "/")
            .has("db", "/opt/data/cache/miopen/db");
        exec_in(&container, "rocm-init exec --user other id -u").printed("1001");
    }
}

#[test]
fn a_later_start_in_the_same_container_does_not_replace_the_record() {
    let sandbox = Sandbox::new();
    let container = start(&sandbox, "exec rocm-init --user app SERVER");
    exec_in(&container, "rocm-init --user other id -u").printed("1001");
    exec_in(&container, "rocm-init exec id -u").printed("1000");
}

#[test]
fn a_start_that_has_ended_counts_for_nothing() {
    let outcome = Sandbox::new().sh("rocm-init --user app true; echo uid=$(rocm-init exec id -u)");
    outcome.has("uid", "0");
}

#[test]
fn root_trusts_only_what_root_wrote() {
    let sandbox = Sandbox::new();
    let as_app = "setpriv --reuid 1000 --regid 1000 --clear-groups";
    let container = start(&sandbox, &format!("exec {as_app} rocm-init --cpu SERVER"));
    exec_in(&container, &format!("{as_app} rocm-init health")).exited(0);
    exec_in(&container, "rocm-init health")
        .exited(1)
        .printed("health --cpu");
    // Even in root's own place, the user's file says nothing to root.
    exec_in(&container, "sh -c 'cp -p /dev/shm/.rocm-init-* /dev'").exited(0);
    exec_in(&container, "rocm-init health").exited(1);
    exec_in(&container, "sh -c 'chown 0 /dev/.rocm-init-*'").exited(0);
    exec_in(&container, "rocm-init health").exited(0);
}
