//! Starts a real server with a warm-up request, and waits until it is called healthy.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{Compose, Container, Engine, Finish, Image, ROCM_INIT, Rig, wait_for};
use crate::common::kubernetes::{PodSpec, manifest};

const HEALTH_URL: &str = "http://localhost:8000/health";

/// The `warmup-request` that equals the image's real request. `folder` is `/requests` inside.
pub fn warmup_request(image: Image, folder: &Path) -> String {
    let (request, body) = image.request();
    let request = request.replace(' ', " http://localhost:8000");
    if body.is_empty() {
        return request;
    }
    fs::write(folder.join("body.json"), body).unwrap();
    format!("{request} /requests/body.json")
}

/// A healthy server. The fields are dropped in this order.
pub struct Healthy<Owner> {
    pub server: Container,
    _owner: Owner,
    _scratch: Rig,
}

/// Through the shipped Compose files. `up` returns once a client that depends on it has started.
pub fn through_compose(image: Image) -> Healthy<Compose> {
    let scratch = Rig::new(image);
    let requests = scratch.folder("requests");
    let services = json!({
        "voicebox": {
            "environment": {
                "ROCM_INIT_HEALTH_URL": HEALTH_URL,
                "ROCM_INIT_WARMUP_REQUEST": warmup_request(image, &requests),
            },
            "volumes": [format!("{}:/requests:ro", requests.display())],
            "healthcheck": {"interval": "500ms"},
        },
        "client": {
            "image": Engine::Docker.provide(image),
            "command": ["true"],
            "depends_on": {"voicebox": {"condition": "service_healthy"}},
        },
    });
    let compose = Compose::new(image, services);
    Healthy {
        server: compose.up(),
        _owner: compose,
        _scratch: scratch,
    }
}

/// Removed, with its claim, when dropped.
pub struct Pod(String);

impl Drop for Pod {
    fn drop(&mut self) {
        Engine::Podman
            .client("pod rm --force")
            .arg(&self.0)
            .finish();
        Engine::Podman.client("volume rm").arg(&self.0).finish();
    }
}

/// Through the shipped Deployment, as a pod under `podman kube play`.
pub fn through_kube_play(image: Image) -> Healthy<Pod> {
    let scratch = Rig::new(image);
    let folder = scratch.folder("requests");
    let pod = Pod(scratch
        .folder("")
        .file_name()
        .unwrap()
        .to_string_lossy()
        .to_lowercase());
    let mut spec = PodSpec::new(
        &manifest("server", &pod.0),
        &Engine::Podman.provide(image),
        &scratch.hardware(),
    );
    // This image has neither rocm-init nor its settings.
    spec.mount(Path::new(ROCM_INIT), "File", "/usr/local/bin/rocm-init");
    spec.mount(&folder, "Directory", "/requests");
    spec.main()["command"] = format!("rocm-init -- {}", image.command())
        .split(' ')
        .collect();
    spec.env("ROCM_INIT_CACHE_DIR", "/app/data/cache");
    spec.env("ROCM_INIT_HEALTH_URL", HEALTH_URL);
    spec.env("ROCM_INIT_WARMUP_REQUEST", &warmup_request(image, &folder));
    // The request compiles what this server needs, so the shapes would only add time.
    spec.env("ROCM_INIT_WARMUP", "off");
    let file = folder.join("pod.yaml");
    fs::write(&file, spec.named(&pod.0).to_string()).unwrap();
    Engine::Podman
        .client("kube play --network=none")
        .arg(file)
        .succeed();

    let id = format!("{}-server", pod.0);
    let mut server = Container::in_engine(image, Engine::Podman, &id);
    // Without systemd, nothing runs the probes on a timer.
    wait_for("the probe to pass", || {
        assert!(server.is_running(), "{}", server.logs());
        (server.exec("rocm-init health").code == Some(0)).then_some(())
    });
    Engine::Podman.client("healthcheck run").arg(&id).succeed();
    Healthy {
        server,
        _owner: pod,
        _scratch: scratch,
    }
}
