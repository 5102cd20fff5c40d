//! Each way in which an engine can start a container. The image asks for the user `voicebox`.

use crate::support::{Finish, Host, Image, owner};

const CACHES: &[&str] = &["find-db", "kernel-cache"];
const NO_CAPABILITIES: &str = "0000000000000000";

on_both_engines!(
    root_drops_with_the_server,
    no_gpu_starts_on_the_cpu,
    user_with_an_account,
    user_without_an_account,
    user_outside_the_gpu_group_is_told_the_flag,
    arbitrary_uid_with_gid_0,
    read_only_root,
    read_only_root_without_any_mount,
    no_capabilities_cannot_drop_and_stops,
    no_capabilities_as_a_user,
    no_capabilities_but_those_for_the_drop,
    added_groups_are_kept,
    no_new_privileges,
    under_the_engines_init,
    from_scratch_without_accounts,
    nested_in_itself,
    puid_changed_between_starts,
    exit_status_is_the_commands,
    stop_reaches_a_server_without_a_handler,
    bad_setting_changes_nothing,
);

fn root_drops_with_the_server(host: &Host) {
    let seen = host.run(Image::Server).gpu().voicebox_mounts().succeed();
    seen.has("uid", "999")
        .has("gid", "999")
        .has_other_groups(&["29", "993"]);
    seen.has("HOME", "/home/voicebox")
        .has("USER", "voicebox")
        .has("LOGNAME", "voicebox");
    seen.has("capabilities", NO_CAPABILITIES);
    seen.has("init", "rocm-init")
        .has("init-uids", "999 999 999 999")
        .has("parent", "1");
    seen.can_use(&["gpu", "stdout", "home", "data", "output", "models"])
        .can_use(CACHES);
    seen.has("ROCM_INIT_DEVICE", "gpu")
        .has("ROCM_INIT_GFX", "gfx1201");
}

fn no_gpu_starts_on_the_cpu(host: &Host) {
    let seen = host.run(Image::Server).voicebox_mounts().succeed();
    seen.has("uid", "999")
        .has("ROCM_INIT_DEVICE", "cpu")
        .can_use(CACHES);
    seen.lacks("HIP_VISIBLE_DEVICES");
    assert!(seen.stderr.lines().count() <= 5, "{seen}");
}

fn user_with_an_account(host: &Host) {
    let mut run = host.run(Image::Server);
    run.gpu().mount(&host.folder("data", 999), "/app/data");
    let seen = run.flags("--user=voicebox --group-add=993").succeed();
    seen.has("uid", "999")
        .has("HOME", "/home/voicebox")
        .has("ROCM_INIT_DEVICE", "gpu");
    seen.can_use(&["gpu", "data"]).can_use(CACHES);
}

fn user_without_an_account(host: &Host) {
    let data = host.folder("data", 0);
    let seen = host
        .run(Image::Server)
        .mount(&data, "/app/data")
        .flags("--user=1234:1234")
        .succeed();
    seen.has("uid", "1234")
        .has("gid", "1234")
        .can_use(&["home"])
        .can_use(CACHES);
    seen.has("data", "no").logged("/app/data").logged("persist");
}

fn user_outside_the_gpu_group_is_told_the_flag(host: &Host) {
    let seen = host
        .run(Image::Server)
        .gpu()
        .flags("--user=voicebox")
        .succeed();
    seen.has("gpu", "no").has("ROCM_INIT_DEVICE", "cpu");
    seen.logged("/dev/kfd").logged("--group-add").logged("993");
}

fn arbitrary_uid_with_gid_0(host: &Host) {
    let data = host.folder("data", 0);
    host.program("chmod").arg("g+w").arg(&data).succeed();
    let mut run = host.run(Image::Server);
    let seen = run
        .mount(&data, "/app/data")
        .flags("--user=1000680000:0")
        .succeed();
    seen.has("uid", "1000680000")
        .has("gid", "0")
        .can_use(&["home", "data"])
        .can_use(CACHES);
    assert!(
        seen.get("MIOPEN_USER_DB_PATH")
            .unwrap()
            .starts_with("/app/data/cache"),
        "{seen}"
    );
}

fn read_only_root(host: &Host) {
    let seen = host
        .run(Image::Server)
        .gpu()
        .voicebox_mounts()
        .flags("--read-only")
        .succeed();
    seen.has("uid", "999")
        .has("HOME", "/home/voicebox")
        .has("home", "no");
    seen.can_use(&["gpu", "data", "models"]).can_use(CACHES);
}

fn read_only_root_without_any_mount(host: &Host) {
    let mut run = host.run(Image::Server);
    let seen = run
        .flags("--read-only")
        .command(&["sh", "-ec", "uvicorn; mktemp"])
        .succeed();
    seen.has("uid", "999").can_use(CACHES).logged("persist");
}

fn no_capabilities_cannot_drop_and_stops(host: &Host) {
    let seen = host.run(Image::Server).flags("--cap-drop=ALL").finish();
    seen.exited(125).lacks("uid").logged("SETUID");
}

fn no_capabilities_as_a_user(host: &Host) {
    let mut run = host.run(Image::Server);
    run.gpu().mount(&host.folder("data", 999), "/app/data");
    let seen = run
        .flags("--cap-drop=ALL --user=voicebox --group-add=993")
        .succeed();
    seen.has("uid", "999")
        .can_use(&["gpu", "data"])
        .can_use(CACHES);
}

fn no_capabilities_but_those_for_the_drop(host: &Host) {
    let mut run = host.run(Image::Server);
    run.gpu().mount(&host.folder("data", 0), "/app/data");
    let seen = run
        .flags("--cap-drop=ALL --cap-add=SETUID --cap-add=SETGID")
        .succeed();
    seen.has("uid", "999").can_use(&["gpu"]).can_use(CACHES);
    seen.has("data", "no").logged("/app/data");
}

fn added_groups_are_kept(host: &Host) {
    let seen = host
        .run(Image::Server)
        .gpu()
        .flags("--group-add=4242")
        .succeed();
    seen.has("gid", "999")
        .has_other_groups(&["29", "993", "4242"]);
}

fn no_new_privileges(host: &Host) {
    let mut run = host.run(Image::Server);
    let seen = run
        .gpu()
        .voicebox_mounts()
        .flags("--security-opt=no-new-privileges")
        .succeed();
    seen.has("uid", "999")
        .has("capabilities", NO_CAPABILITIES)
        .can_use(&["gpu", "data"]);
}

fn under_the_engines_init(host: &Host) {
    let seen = host
        .run(Image::Server)
        .gpu()
        .voicebox_mounts()
        .flags("--init")
        .succeed();
    assert_ne!(seen.get("init"), Some("rocm-init"), "{seen}");
    seen.has("parent", "1")
        .has("uid", "999")
        .can_use(&["gpu", "data"]);
}

fn from_scratch_without_accounts(host: &Host) {
    let mut run = host.run(Image::Carrier);
    run.command(&["--version"])
        .succeed()
        .printed(env!("CARGO_PKG_VERSION"));

    let data = host.folder("data", 0);
    run.gpu()
        .mount("/bin/busybox".as_ref(), "/busybox:ro")
        .mount(&data, "/data");
    let seen = run
        .command(&["--user=1234", "--volume=/data", "/busybox", "id"])
        .succeed();
    seen.printed("uid=1234 gid=1234").printed("993");
    assert_eq!(owner(&data), 1234);
}

fn nested_in_itself(host: &Host) {
    let mut run = host.run(Image::Server);
    run.gpu().mount(&host.folder("data", 0), "/app/data");
    let once = run.succeed();
    let twice = run.command(&["rocm-init", "--", "uvicorn"]).succeed();
    for name in [
        "uid",
        "groups",
        "parent",
        "HOME",
        "MIOPEN_CUSTOM_CACHE_DIR",
        "ROCM_INIT_GFX",
    ] {
        twice.has(name, once.get(name).unwrap());
    }
    assert!(
        !twice.stderr.contains("ROCM_INIT_DEVICE"),
        "an output is no unknown setting: {twice}"
    );
}

fn puid_changed_between_starts(host: &Host) {
    let data = host.folder("data", 0);
    for id in [1500, 1600] {
        let mut run = host.run(Image::Server);
        run.mount(&data, "/app/data")
            .flags(&format!("--env=PUID={id} --env=PGID={id}"));
        let seen = run.succeed();
        seen.has("uid", &id.to_string()).has("gid", &id.to_string());
        seen.has("USER", "voicebox").has("HOME", "/home/voicebox");
        seen.can_use(&["home", "data"]).can_use(CACHES);

        let mut find = host.program("find");
        let strays = find
            .arg(&data)
            .args(["!", "-uid", &id.to_string()])
            .succeed();
        assert_eq!(strays.stdout, "");
    }
}

fn exit_status_is_the_commands(host: &Host) {
    let mut run = host.run(Image::Server);
    run.command(&["sh", "-c", "exit 42"]).finish().exited(42);
    run.command(&["/etc/passwd"]).finish().exited(126);
    run.command(&["no-such-server"])
        .finish()
        .exited(127)
        .logged("no-such-server");
}

fn stop_reaches_a_server_without_a_handler(host: &Host) {
    let mut run = host.run(Image::Server);
    let container = run
        .command(&["sh", "-c", "echo ready; exec sleep 600"])
        .detach();
    container.ready();
    assert_eq!(container.stop(), "143");
}

fn bad_setting_changes_nothing(host: &Host) {
    let data = host.folder("data", 0);
    let mut run = host.run(Image::Server);
    let seen = run
        .mount(&data, "/app/data")
        .flags("--env=ROCM_INIT_GPU=maybe")
        .finish();
    seen.exited(125)
        .lacks("uid")
        .logged("ROCM_INIT_GPU")
        .logged("maybe");
    assert_eq!((owner(&data), data.read_dir().unwrap().count()), (0, 0));
}
