//! The shipped manifests under `podman kube play`.

use std::fs;

use serde_json::{Value, json};

use crate::common::kubernetes::{PodSpec, manifest};
use crate::support::{Container, Engine, Finish, Host, Image, fixture, wait_for};

fn play(host: &Host, manifest: &Value) {
    let file = host.path("manifest.yaml");
    fs::write(&file, manifest.to_string()).unwrap();
    host.engine("kube play --network=none").arg(file).succeed();
}

struct Claim<'a>(&'a Host);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.engine("volume rm").arg(self.0.name()).finish();
    }
}

struct Pod<'a> {
    host: &'a Host,
    name: String,
}

impl<'a> Pod<'a> {
    fn play(host: &'a Host, workload: &str, edit: impl FnOnce(&mut PodSpec)) -> Self {
        let image = Image::RocmServer.provide(host);
        let mut spec = PodSpec::new(
            &manifest(workload, &host.name()),
            &image,
            &host.path("hardware"),
        );
        spec.mount(&host.path("fixtures"), "Directory", "/fixtures");
        spec.env("ROCM_INIT_WORKLOAD", "/fixtures/workload.txt");
        let variables = fs::read_to_string(fixture("story.env")).unwrap();
        for (name, value) in variables.lines().filter_map(|line| line.split_once('=')) {
            spec.env(name, value);
        }
        edit(&mut spec);

        let pod = Self {
            host,
            name: format!("{}-{workload}", host.name()),
        };
        play(host, &spec.named(&pod.name));
        pod
    }

    fn container(&self, name: &str) -> Container<'a> {
        Container::new(self.host, &format!("{}-{name}", self.name))
    }
}

impl Drop for Pod<'_> {
    fn drop(&mut self) {
        self.host.engine("pod rm --force").arg(&self.name).finish();
    }
}

#[test]
fn a_replica_starts_warm_from_the_jobs_cache() {
    let host = Host::new(Engine::Podman);
    host.copy(&fixture(""), "fixtures");
    play(&host, &manifest("seed", &host.name()));
    let _claim = Claim(&host);

    let job = Pod::play(&host, "warm", |_| {});
    let publish = job.container("publish");
    wait_for("the Job", || {
        (publish.inspect("State.Status") == "exited").then_some(())
    });
    assert_eq!(publish.inspect("State.ExitCode"), "0", "{}", publish.logs());
    drop((publish, job));

    let replica = Pod::play(&host, "server", |spec| {
        spec.main()["args"] = json!(["/fixtures/story.sh", "layers", "/fixtures/layers.txt"]);
        // The stand-in speaks no HTTP. The `servers` suite plays this manifest with a server that does.
        spec.env("ROCM_INIT_HEALTH_URL", " ");
        spec.env("ROCM_INIT_WARMUP_REQUEST", " ");
    });
    let server = replica.container("server");
    let logs = server.ready();
    logs.printed("uid=999 gpus=1").has("probes", "0");
    logs.has(
        "kernels",
        server.exec(&["sim-kernels", "/app/data"]).stdout.trim(),
    );
    host.engine("healthcheck run").arg(&server.id).succeed();
    assert_eq!(server.stop(), "0");
}
