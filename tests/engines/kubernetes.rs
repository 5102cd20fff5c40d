//! The shipped manifests, as far as `podman kube play` can stand in for a cluster.
//!
//! Podman 4 has no Jobs, device plugins or fsGroup. So each workload's template runs as one pod,
//! and mounts replace the plugin.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Container, Engine, Finish, Host, Image, fixture, in_checkout, wait_for};

/// The claim gets a name of this test's own.
fn read(host: &Host, manifest: &str) -> Value {
    let text =
        fs::read_to_string(in_checkout(&format!("compose/kubernetes/{manifest}.yaml"))).unwrap();
    serde_yaml::from_str(&text.replace("voicebox-seed", &host.name())).unwrap()
}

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
    fn play(host: &'a Host, manifest: &str, edit: impl FnOnce(&mut Value)) -> Self {
        let mut spec = read(host, manifest)["spec"]["template"]["spec"].clone();
        adapt(host, &mut spec);
        edit(&mut spec);

        let pod = Self {
            host,
            name: format!("{}-{manifest}", host.name()),
        };
        // Podman 4.3 can fail to remove a finished init container, so it is told to keep them.
        let metadata = json!({"name": pod.name, "annotations": {"io.podman.annotations.init.container.type": "always"}});
        play(
            host,
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
        );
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

fn push(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().push(item);
}

fn adapt(host: &Host, spec: &mut Value) {
    let hardware = [
        "dev/kfd",
        "dev/dri",
        "sys/class",
        "sys/devices/virtual",
        "sys/module",
    ];
    let volume_name = |path: &str| path.replace('/', "-");
    push(
        &mut spec["volumes"],
        json!({"name": "fixtures", "hostPath": {"path": host.path("fixtures")}}),
    );
    for path in hardware {
        let source = host.path("hardware").join(path);
        let kind = if path == "dev/kfd" {
            "CharDevice"
        } else {
            "Directory"
        };
        let volume = json!({"name": volume_name(path), "hostPath": {"path": source, "type": kind}});
        push(&mut spec["volumes"], volume);
    }

    let variables = fs::read_to_string(fixture("story.env")).unwrap();
    let variables = variables.lines().filter_map(|line| line.split_once('='));
    for list in ["initContainers", "containers"] {
        for container in spec[list].as_array_mut().unwrap() {
            container["image"] = Image::RocmServer.provide(host).into();
            container["ports"] = json!([]); // Podman would open them on the host
            if container["resources"]["limits"]["amd.com/gpu"] != 1 {
                continue;
            }
            for path in hardware {
                let mount = json!({"name": volume_name(path), "mountPath": format!("/{path}")});
                push(&mut container["volumeMounts"], mount);
            }
            push(
                &mut container["volumeMounts"],
                json!({"name": "fixtures", "mountPath": "/fixtures"}),
            );
            for (name, value) in variables
                .clone()
                .chain([("ROCM_INIT_WORKLOAD", "/fixtures/workload.txt")])
            {
                push(&mut container["env"], json!({"name": name, "value": value}));
            }
        }
    }
}

#[test]
fn a_replica_starts_warm_from_the_jobs_cache() {
    let host = Host::new(Engine::Podman);
    host.copy(&fixture(""), "fixtures");
    play(&host, &read(&host, "seed"));
    let _claim = Claim(&host);

    let job = Pod::play(&host, "warm", |_| {});
    let publish = job.container("publish");
    wait_for("the Job", || {
        (publish.inspect("State.Status") == "exited").then_some(())
    });
    assert_eq!(publish.inspect("State.ExitCode"), "0", "{}", publish.logs());
    drop((publish, job));

    let replica = Pod::play(&host, "server", |spec| {
        spec["containers"][0]["args"] =
            json!(["/fixtures/story.sh", "layers", "/fixtures/layers.txt"]);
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
