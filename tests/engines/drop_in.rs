//! The two ways to adopt rocm-init: `COPY --from` in a Dockerfile, and a mount at run time.

use std::fs;

use serde_json::json;

use crate::support::{Compose, Engine, Finish, Host, Image, Outcome, Run, owner};

/// The image's own CMD ran, in a container that rocm-init prepared.
#[track_caller]
fn assert_prepared(seen: &Outcome) {
    seen.has("app", "backend.main:app")
        .has("uid", "999")
        .has("parent", "1");
    seen.lacks("HSA_OVERRIDE_GFX_VERSION")
        .has("MIOPEN_FIND_MODE", "FAST");
    seen.can_use(&["gpu", "data", "output", "models", "find-db", "kernel-cache"]);
}

fn like_voicebox(host: &Host, image: Image) -> Run<'_> {
    let mut run = host.run(image);
    run.gpu()
        .voicebox_mounts()
        .flags("--env=HSA_OVERRIDE_GFX_VERSION=");
    run
}

/// The shipped files, in a project whose Dockerfile knows nothing of rocm-init.
fn foreign_project(host: &Host) -> Compose<'_> {
    let mut compose = Compose::new(host, Image::Foreign);
    Image::foreign_context(host, "docker/voicebox");
    host.copy_rocm_init("compose/rocm-init");
    compose.add_file("docker-compose.mount.yml");
    compose
}

on_both_engines!(
    without_rocm_init_nothing_is_prepared,
    copied_into_the_image,
    mounted_over_the_entrypoint,
    mounted_as_a_new_entrypoint,
    mounted_with_flags_and_no_account,
    mounted_before_a_script_that_does_not_exec,
    an_undeclared_model_cache_is_left_alone,
    wsl_counts_as_a_gpu_with_its_bridge,
);

fn without_rocm_init_nothing_is_prepared(host: &Host) {
    let seen = like_voicebox(host, Image::Foreign)
        .flags("--user=voicebox")
        .succeed();
    seen.has("HSA_OVERRIDE_GFX_VERSION", "")
        .has("gpu", "no")
        .has("output", "no");
}

fn copied_into_the_image(host: &Host) {
    assert_prepared(&like_voicebox(host, Image::Server).succeed());
}

fn mounted_over_the_entrypoint(host: &Host) {
    let mut run = like_voicebox(host, Image::Foreign);
    run.mount(
        &host.copy_rocm_init("rocm-init"),
        "/usr/local/bin/entrypoint.sh:ro",
    );
    run.flags("--env=ROCM_INIT_USER=voicebox --env=ROCM_INIT_CACHE_DIR=/app/data/cache");
    run.flags("--env=ROCM_INIT_VOLUME=/app/data,/home/voicebox/.cache/huggingface");
    assert_prepared(&run.succeed());
}

fn mounted_as_a_new_entrypoint(host: &Host) {
    let settings = "user: voicebox\n\
        volume: [/app/data, /home/voicebox/.cache/huggingface]\n\
        cache_dir: /app/data/cache\n";
    fs::write(host.path("settings.yaml"), settings).unwrap();
    let mut run = like_voicebox(host, Image::Foreign);
    run.mount(&host.copy_rocm_init("rocm-init"), "/rocm-init:ro")
        .flags("--entrypoint=/rocm-init");
    run.mount(&host.path("settings.yaml"), "/etc/rocm-init.yaml:ro");

    run.finish().exited(125).logged("CMD");
    assert_prepared(&run.command(&["uvicorn", "backend.main:app"]).succeed());
}

/// The recipes for vLLM, ollama and llama.cpp.
fn mounted_with_flags_and_no_account(host: &Host) {
    let mut run = mounted_by_name(host);
    let words = "--user 1000 --volume /app/data --cache-dir /app/data/cache --gpu require --warmup off -- uvicorn";
    let seen = run
        .flags("--volume=/app/data")
        .command(&words.split(' ').collect::<Vec<_>>())
        .succeed();
    seen.has("uid", "1000")
        .can_use(&["gpu", "home", "data"])
        .has("TRITON_CACHE_DIR", "/app/data/cache/triton");
}

/// The recipe for ComfyUI.
fn mounted_before_a_script_that_does_not_exec(host: &Host) {
    // The script outlasts the signal, so only a signal to its group can stop the server.
    let script = "trap : TERM; sh -c 'echo ready; exec sleep 600'; exit 7";
    let mut run = mounted_by_name(host);
    let container = run
        .flags("--env=ROCM_INIT_SIGNAL_GROUP=true")
        .command(&["--", "sh", "-c", script])
        .detach();
    container.ready();
    assert_eq!(container.stop(), "7");
}

fn an_undeclared_model_cache_is_left_alone(host: &Host) {
    let seen = like_voicebox(host, Image::Server)
        .flags("--env=ROCM_INIT_VOLUME=/app/data")
        .succeed();
    seen.has("data", "yes").has("models", "no");
}

/// The recipe for WSL, with an ordinary device and empty files.
fn wsl_counts_as_a_gpu_with_its_bridge(host: &Host) {
    let mut run = host.run(Image::Server);
    run.flag(format!(
        "--device={}:/dev/dxg",
        host.path("hardware/dev/kfd").display()
    ));
    run.flags("--env=HSA_ENABLE_DXG_DETECTION=1")
        .succeed()
        .has("ROCM_INIT_DEVICE", "cpu")
        .logged("librocdxg.so");

    fs::write(host.path("library"), "").unwrap();
    for library in ["libdxcore.so", "librocdxg.so"] {
        run.mount(&host.path("library"), &format!("/usr/lib/{library}:ro"));
    }
    run.succeed()
        .has("ROCM_INIT_DEVICE", "gpu")
        .lacks("HIP_VISIBLE_DEVICES");
}

fn mounted_by_name(host: &Host) -> Run<'_> {
    let mut run = host.run(Image::Foreign);
    run.gpu()
        .mount(
            &host.copy_rocm_init("rocm-init"),
            "/usr/local/bin/rocm-init:ro",
        )
        .flags("--entrypoint=rocm-init");
    run
}

#[test]
fn compose_copies_it_into_the_image() {
    let host = Host::new(Engine::Docker);
    assert_prepared(&Compose::new(&host, Image::Foreign).run().succeed());
}

#[test]
fn compose_mounts_it_over_the_entrypoint() {
    let host = Host::new(Engine::Docker);
    assert_prepared(&foreign_project(&host).run().succeed());
}

#[test]
fn compose_dropping_cmd_is_explained() {
    let host = Host::new(Engine::Docker);
    let mut compose = foreign_project(&host);
    compose.add_overlay(json!({"entrypoint": ["rocm-init", "--"]}));
    compose
        .run()
        .finish()
        .exited(125)
        .logged("CMD")
        .logged("Compose");
}

#[test]
fn compose_leaves_the_output_folder_to_its_owner() {
    let host = Host::new(Engine::Docker);
    let compose = Compose::new(&host, Image::Foreign);
    let output = host.folder("compose/output", 1000);

    let seen = compose.run().succeed();
    seen.has("uid", "1000")
        .logged("own the host folder at /app/data/generations")
        .can_use(&["gpu", "data", "output", "models"]);

    let seen = compose.run().env("PUID", "1500").succeed();
    seen.has("uid", "1500")
        .has("output", "no")
        .logged("PUID=1000");
    assert_eq!(owner(&output), 1000);
}
