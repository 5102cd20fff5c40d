//! A declared folder that is part of the image.

use crate::support::{APP, Quiet, ROOT, Sandbox};
use nix::mount::MsFlags;

/// `build` fills the image's layer, which is then seen at /image.
fn image(build: &str, options: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox
        .env("ROCM_INIT_USER=app")
        .env("ROCM_INIT_VOLUME=/image/data");
    sandbox.tmpfs("/opt", "mode=755");
    let [lower, upper, work] =
        ["lower", "upper", "work"].map(|name| sandbox.folder(&format!("/opt/{name}")));
    sandbox.prepare(&format!(
        "mkdir /opt/lower/data; cd /opt/lower/data; {build}"
    ));
    let options = format!(
        "lowerdir={},upperdir={},workdir={},{options}",
        lower.display(),
        upper.display(),
        work.display()
    );
    sandbox.mount("overlay", "/image", MsFlags::empty(), &options);
    sandbox
}

#[test]
fn only_wrong_files_are_copied_up() {
    let sandbox = image("touch right wrong; chown app: right", "metacopy=off");
    sandbox.run("rocm-init true").is_quiet();
    assert_eq!(
        sandbox
            .owns_all(APP, "/image/data")
            .count("/opt/upper -type f"),
        1
    );
}

#[test]
fn hard_links_are_repaired_whole() {
    let build = "chown app: .; echo kept >a; ln a b; ln a c; touch d; ln d ../outside";
    let sandbox = image(build, "index=off");
    sandbox
        .run("rocm-init doctor --json")
        .printed("\"needs_repair\": true");
    assert_eq!(sandbox.count("/opt/upper -type f"), 0);
    sandbox.run("rocm-init true").is_quiet();
    sandbox
        .owns_all(APP, "/image/data")
        .owns(ROOT, "/image/outside");
    assert_eq!(sandbox.read("/image/data/c"), "kept\n");
}

#[test]
fn a_link_planted_in_the_writable_layer_gives_nothing_away() {
    let sandbox = image("touch ../secret", "index=off");
    sandbox.prepare("ln /image/secret /image/data/link; sleep 0.02");
    sandbox.run("rocm-init true").logged("hard links");
    sandbox.run("rocm-init true").is_quiet();
    sandbox.owns(ROOT, "/image/secret");
}

#[test]
fn a_large_copy_gets_a_warning_with_its_size() {
    let sandbox = image("truncate -s 60000000 model", "metacopy=off");
    sandbox
        .run("rocm-init true")
        .logged("copied 60 MB")
        .logged("COPY --chown=1000:1000");
    sandbox.prepare("truncate -s 60000000 /image/data/download");
    sandbox
        .run("rocm-init true")
        .is_quiet()
        .logged("gave 1 file");
}
