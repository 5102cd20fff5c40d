use super::Kind::*;
use super::*;

fn kind(source: &str, file_system: &str, engine: Engine) -> Kind {
    let line = format!("90 80 8:1 {source} /my\\040data rw master:1 - {file_system} /dev/sda1 rw");
    let mount = Mount::parse(line.as_bytes()).unwrap();
    assert_eq!(mount.point, Path::new("/my data"));
    mount.kind_under(engine)
}

#[test]
fn an_engines_volumes_are_told_from_host_folders() {
    let anonymous = format!("/var/lib/docker/volumes/{}/_data", "0f".repeat(32));
    for (source, expected) in [
        ("/var/lib/docker/volumes/models/_data", NamedVolume),
        ("/volumes/models/_data/subpath", NamedVolume),
        (
            "/var/lib/nerdctl/1935db59/volumes/default/models/_data",
            NamedVolume,
        ),
        (
            "/home/a/.local/share/containers/storage/volumes/m/_data",
            NamedVolume,
        ),
        (&anonymous, AnonymousVolume),
        ("/home/a/.cache/huggingface", Bind),
        ("/home/a/volumes/models", Bind),
        ("/home/a/site/_data", Bind),
        ("/", Bind),
    ] {
        assert_eq!(kind(source, "ext4", Engine::Docker), expected, "{source}");
    }
    assert_eq!(kind("/", "tmpfs", Engine::Docker), Tmpfs);
    assert_eq!(kind("/folder", "tmpfs", Engine::Docker), Bind);
}

#[test]
fn in_a_pod_only_a_home_is_a_host_folder() {
    for (source, expected) in [
        (
            "/var/lib/kubelet/pods/1/volumes/kubernetes.io~empty-dir/data",
            EmptyDir,
        ),
        (
            "/opt/local-path-provisioner/pvc-1_default_data",
            KubernetesVolume,
        ),
        ("/", KubernetesVolume),
        ("/home/a/models", Bind),
    ] {
        assert_eq!(
            kind(source, "ext4", Engine::Kubernetes),
            expected,
            "{source}"
        );
    }
}
