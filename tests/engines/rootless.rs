//! Rootless Podman, where the container's root is the person at the host.

use crate::support::{Engine, Finish, Host, Image, ROOTLESS_UID, owner};

#[test]
fn drops_to_a_subordinate_id_and_leaves_undeclared_mounts_to_the_person() {
    let host = Host::new(Engine::RootlessPodman);
    let (data, output) = (
        host.folder("data", ROOTLESS_UID),
        host.folder("output", ROOTLESS_UID),
    );
    let mut run = host.run(Image::Server);
    let seen = run
        .mount(&data, "/app/data")
        .mount(&output, "/app/data/generations")
        .succeed();

    seen.has("uid", "999")
        .can_use(&["data", "find-db", "kernel-cache"]);
    seen.has("output", "no").logged("/app/data/generations");
    assert_ne!(owner(&data), ROOTLESS_UID);
    assert_eq!(owner(&output), ROOTLESS_UID);
}

#[test]
fn a_declared_folder_with_the_persons_data_stays_theirs() {
    let host = Host::new(Engine::RootlessPodman);
    let data = host.folder("data", ROOTLESS_UID);
    let voices = host.folder("data/voices", ROOTLESS_UID);
    let mut run = host.run(Image::Server);
    run.mount(&data, "/app/data");

    run.succeed().has("data", "no").logged("--userns=keep-id");
    run.flags("--userns=keep-id").succeed().can_use(&["data"]);
    assert_eq!([owner(&data), owner(&voices)], [ROOTLESS_UID; 2]);
}

#[test]
fn mounted_over_the_entrypoint_it_repairs_a_named_volume() {
    let host = Host::new(Engine::RootlessPodman);
    let mut run = host.run(Image::Foreign);
    run.mount(
        &host.copy_rocm_init("rocm-init"),
        "/usr/local/bin/entrypoint.sh:ro",
    )
    .flags("--volume=data:/app/data");
    let seen = run
        .flags("--env=ROCM_INIT_USER=voicebox --env=ROCM_INIT_VOLUME=/app/data")
        .succeed();

    seen.has("app", "backend.main:app")
        .has("uid", "999")
        .can_use(&["home", "data", "find-db", "kernel-cache"]);
}

#[test]
fn keep_id_goes_on_as_the_person() {
    let host = Host::new(Engine::RootlessPodman);
    let data = host.folder("data", ROOTLESS_UID);
    let seen = host
        .run(Image::Server)
        .flags("--userns=keep-id")
        .mount(&data, "/app/data")
        .succeed();

    seen.has("uid", &ROOTLESS_UID.to_string())
        .can_use(&["data", "find-db", "kernel-cache"]);
    assert_eq!(owner(&data.join("cache")), ROOTLESS_UID);
}

#[test]
fn keep_id_as_root_takes_the_user_from_the_mount() {
    let host = Host::new(Engine::RootlessPodman);
    let output = host.folder("output", ROOTLESS_UID);
    let mut run = host.run(Image::Server);
    run.flags("--userns=keep-id --user=0 --env=ROCM_INIT_USER_FROM=/app/data/generations");
    let seen = run.mount(&output, "/app/data/generations").succeed();

    seen.has("uid", &ROOTLESS_UID.to_string())
        .can_use(&["data", "output"]);
    assert_eq!(owner(&output), ROOTLESS_UID);
}

#[test]
fn unmapped_gpu_group_is_not_joined_and_the_flag_is_named() {
    let host = Host::new(Engine::RootlessPodman);
    let seen = host.run(Image::Server).gpu().succeed();

    seen.has_other_groups(&["29"])
        .has("gpu", "no")
        .has("ROCM_INIT_DEVICE", "cpu");
    seen.logged("/dev/kfd").logged("keep-groups");
}

/// Debian and Ubuntu keep the nodes to a group; Fedora and Arch open them to all.
#[test]
fn nodes_that_are_open_to_all_need_no_group() {
    let host = Host::new(Engine::RootlessPodman);
    for node in ["hardware/dev/kfd", "hardware/dev/dri/renderD128"] {
        host.program("chmod")
            .arg("666")
            .arg(host.path(node))
            .succeed();
    }
    let seen = host.run(Image::Server).gpu().succeed();

    seen.has_other_groups(&["29"])
        .has("gpu", "yes")
        .has("ROCM_INIT_DEVICE", "gpu");
}
