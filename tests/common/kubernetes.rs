//! The shipped manifests, as far as `podman kube play` can stand in for a cluster.
//!
//! Podman 4 has no Jobs, device plugins or fsGroup. So each workload's template runs as one pod,
//! and mounts replace the plugin.

use super::in_checkout;
use serde_json::{Value, json};
use std::path::Path;

const HARDWARE: [&str; 5] = [
    "dev/kfd",
    "dev/dri",
    "sys/class",
    "sys/devices/virtual",
    "sys/module",
];

/// A manifest of `compose/kubernetes`, with the claim renamed to `claim`.
pub fn manifest(name: &str, claim: &str) -> Value {
    let text =
        std::fs::read_to_string(in_checkout(&format!("compose/kubernetes/{name}.yaml"))).unwrap();
    serde_yaml::from_str(&text.replace("voicebox-seed", claim)).unwrap()
}

/// A pod to be played.
pub struct PodSpec(Value);

impl PodSpec {
    /// The workload's template, on this image and the simulated GPU in the folder `hardware`.
    pub fn new(workload: &Value, image: &str, hardware: &Path) -> Self {
        let mut pod = Self(workload["spec"]["template"]["spec"].clone());
        for list in ["initContainers", "containers"] {
            for container in pod.0[list].as_array_mut().unwrap() {
                container["image"] = image.into();
                container["ports"] = json!([]); // Podman would open them on the host
            }
        }
        for path in HARDWARE {
            let kind = if path == "dev/kfd" {
                "CharDevice"
            } else {
                "Directory"
            };
            pod.mount(&hardware.join(path), kind, &format!("/{path}"));
        }
        pod
    }

    /// The container that asks for a GPU. The methods below change that one.
    pub fn main(&mut self) -> &mut Value {
        let lists = self
            .0
            .as_object_mut()
            .unwrap()
            .values_mut()
            .filter_map(Value::as_array_mut);
        lists
            .flatten()
            .find(|container| container["resources"]["limits"]["amd.com/gpu"] == 1)
            .unwrap()
    }

    /// `kind` is a hostPath's type.
    pub fn mount(&mut self, source: &Path, kind: &str, inside: &str) {
        let name = format!("host{}", inside.replace('/', "-"));
        let volume = json!({"name": name, "hostPath": {"path": source, "type": kind}});
        self.0["volumes"].as_array_mut().unwrap().push(volume);
        let mounts = self.main()["volumeMounts"].as_array_mut().unwrap();
        mounts.push(json!({"name": name, "mountPath": inside}));
    }

    pub fn env(&mut self, name: &str, value: &str) {
        let variables = self.main()["env"].as_array_mut().unwrap();
        variables.retain(|variable| variable["name"] != name);
        variables.push(json!({"name": name, "value": value}));
    }

    pub fn named(&self, name: &str) -> Value {
        // Podman 4.3 can fail to remove a finished init container, so it is told to keep them.
        let annotations = json!({"io.podman.annotations.init.container.type": "always"});
        let metadata = json!({"name": name, "annotations": annotations});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.0})
    }
}
