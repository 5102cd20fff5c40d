//! The other tests are only safe if the sandbox holds.

use crate::support::Sandbox;

#[test]
fn the_sandbox_has_its_own_processes_and_files() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("echo pid=$$; echo kept > /opt/file; ! touch /usr/bin/new")
        .exited(0)
        .has("pid", "1");
    assert_eq!(sandbox.read("/opt/file"), "kept\n");
    assert_eq!(
        sandbox.run("ls /etc /../etc").stdout,
        "/../etc:\ngroup\npasswd\n\n/etc:\ngroup\npasswd\n"
    );
    sandbox
        .start("rocm-init --user app sh -c 'echo ready; exec cat'")
        .expect("ready")
        .signal("KILL")
        .finish();
    let root = sandbox.path("/");
    drop(sandbox);
    assert!(!root.exists());
}
