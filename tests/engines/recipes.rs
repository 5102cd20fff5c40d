//! The recipes for an image with an init of its own, and for CDI.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Engine, Finish, Host, Image};

on_both_engines!(an_images_own_init_becomes_pid_1);

/// BusyBox's init refuses to run as any other process, as s6-overlay's does.
fn an_images_own_init_becomes_pid_1(host: &Host) {
    let init = host.path("init");
    let service = "::once:sh -c '/usr/local/bin/uvicorn; echo ready'";
    fs::write(
        &init,
        format!("#!/bin/sh\necho \"{service}\" >/etc/inittab\nexec init\n"),
    )
    .unwrap();
    fs::set_permissions(&init, fs::Permissions::from_mode(0o755)).unwrap();
    let mut run = host.run(Image::Server);
    run.gpu()
        .mount(&init, "/init")
        .flags("--env=ROCM_INIT_USER=root --env=PUID=1500 --env=HSA_OVERRIDE_GFX_VERSION=");
    let container = run.command(&["/init"]).detach();
    let service = container.ready();
    service
        .has("init", "init")
        .has("uid", "0")
        .has("ROCM_INIT_DEVICE", "gpu")
        .lacks("HSA_OVERRIDE_GFX_VERSION");
}

#[test]
fn a_gpu_that_is_passed_by_cdi_is_found() {
    let host = Host::new(Engine::Podman);
    let hardware = host.path("hardware");
    let nodes = ["dev/kfd", "dev/dri/renderD128"].map(|node| {
        json!({"path": format!("/{node}"), "hostPath": hardware.join(node), "fileMode": 0o660, "gid": 993})
    });
    let kind = format!("amd.test/{}", host.name());
    let devices = json!([{"name": "all", "containerEdits": {"deviceNodes": nodes}}]);
    fs::create_dir_all("/var/run/cdi").unwrap();
    let specification = tempfile::NamedTempFile::with_suffix_in(".json", "/var/run/cdi").unwrap();
    fs::write(
        &specification,
        json!({"cdiVersion": "0.5.0", "kind": kind, "devices": devices}).to_string(),
    )
    .unwrap();

    let mut run = host.run(Image::Server);
    run.gpu().flags.retain(|flag| !flag.starts_with("--device"));
    let server = run.flag(format!("--device={kind}=all")).finish();
    server
        .exited(0)
        .has("uid", "999")
        .has("gpu", "yes")
        .has("ROCM_INIT_GFX", "gfx1201");
}
