//! Where HOME, TMPDIR and the caches go.

use crate::support::{APP, Quiet, ROOT, Sandbox};

const DATABASE: &str = "MIOPEN_USER_DB_PATH";
const KERNELS: &str = "MIOPEN_CUSTOM_CACHE_DIR";

fn image() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.env("ROCM_INIT_USER=app");
    sandbox
}

#[test]
fn by_default_the_caches_are_in_the_libraries_own_places() {
    let start = image().run("rocm-init report");
    start
        .is_quiet()
        .has(DATABASE, "/home/app/.config/miopen")
        .printed("DIR=/home/app/.cache/miopen/");
    start
        .has("MIOPEN_FIND_MODE", "FAST")
        .has("unwritable", "")
        .lacks("TRITON_CACHE_DIR")
        .lacks("TMPDIR");
}

#[test]
fn cache_dir_holds_every_gpu_cache_but_no_model_cache() {
    let start = image()
        .run("rocm-init --cache-dir /srv/c report /srv/c/comgr /srv/c/triton /srv/c/inductor");
    start
        .is_quiet()
        .has(DATABASE, "/srv/c/miopen/db")
        .printed("DIR=/srv/c/miopen/kernels/")
        .has("unwritable", "");
    start
        .has("AMD_COMGR_CACHE_DIR", "/srv/c/comgr")
        .has("TRITON_CACHE_DIR", "/srv/c/triton");
    start
        .has("TORCHINDUCTOR_CACHE_DIR", "/srv/c/inductor")
        .has("HOME", "/home/app");
    start.lacks("HF_HOME").lacks("XDG_CACHE_HOME");
}

#[test]
fn a_value_of_the_users_wins_unchanged() {
    let sandbox = image();
    let variables =
        format!("{DATABASE}=~/db {KERNELS}=/opt/kernels/ TRITON_CACHE_DIR=/tmp/t TMPDIR=/tmp/new");
    let start = sandbox.run(&format!("{variables} rocm-init --cache-dir /srv report"));
    start
        .is_quiet()
        .has(DATABASE, "~/db")
        .has(KERNELS, "/opt/kernels/")
        .has("TRITON_CACHE_DIR", "/tmp/t");
    start.has("TMPDIR", "/tmp/new");
    sandbox.owns(APP, "/home/app/db /opt/kernels /tmp/t /tmp/new");
}

#[test]
fn each_miopen_build_has_its_own_kernels_and_keeps_an_existing_cache() {
    let mut sandbox = image();
    sandbox
        .env("ROCM_INIT_VERIFY=off")
        .env("ROCM_INIT_WARMUP=off")
        .plug_in_gpu();
    let kernels = |version: &str, options: &str| {
        sandbox.write(
            "/opt/rocm/lib/libMIOpen.so.1",
            format!("MIOpen version {version}\0"),
        );
        sandbox.write("/opt/rocm/lib/libamdhip64.so.7", "");
        sandbox
            .run(&format!("rocm-init {options} report"))
            .has("unwritable", "")
            .get(KERNELS)
            .unwrap()
            .to_owned()
    };
    sandbox.fill("/home/app/.cache/miopen/3.5.1.abc", 1);
    for options in ["", "--cache-dir /srv"] {
        let [first, second, first_again] =
            ["3.5.1.abc", "3.5.1.def", "3.5.1.abc"].map(|build| kernels(build, options));
        assert!(
            first != second && first == first_again,
            "{first} {second} {first_again}"
        );
        assert_eq!(
            first == "/home/app/.cache/miopen/3.5.1.abc",
            options.is_empty()
        );
    }
}

#[test]
fn a_read_only_home_stays_home_and_the_caches_move() {
    let start = image().read_only("/home/app").run("rocm-init report");
    start
        .exited(0)
        .has("HOME", "/home/app")
        .has("unwritable", "/home/app")
        .logged("will not persist");
    start
        .has(DATABASE, "/tmp/rocm-init-1000/miopen/db")
        .has("TRITON_CACHE_DIR", "/tmp/rocm-init-1000/triton");
    assert_eq!(start.stderr.matches("warning").count(), 1, "{start}");
}

#[test]
fn a_private_folder_is_reused_only_if_it_is_ours_alone() {
    for (planted, name) in [
        ("true", "rocm-init-1000"),
        ("install -d -o app -m 700", "rocm-init-1000"),
        ("install -d -o app -m 777", "rocm-init-1000-1"),
        ("install -d -o other -m 777", "rocm-init-1000-1"),
        ("ln -s /home/app", "rocm-init-1000-1"),
    ] {
        let sandbox = image();
        sandbox
            .chmod("/home/app", 0o700)
            .prepare(&format!("{planted} /tmp/rocm-init-1000"));
        let start = sandbox.run("TMPDIR=/usr/none rocm-init report");
        start
            .has("TMPDIR", &format!("/tmp/{name}/tmp"))
            .has("unwritable", "")
            .logged("will not persist");
        assert_eq!(
            sandbox.count(&format!(
                "/tmp/{name} -maxdepth 0 -type d -user app -perm 700"
            )),
            1
        );
    }
}

#[test]
fn shared_memory_is_the_last_resort_and_never_holds_code() {
    let sandbox = image();
    sandbox
        .read_only("/tmp")
        .read_only("/home")
        .run("rocm-init report")
        .has("TMPDIR", "/var/tmp/rocm-init-1000/tmp");
    let start = sandbox.read_only("/var").run("rocm-init report");
    start
        .has("TMPDIR", "/dev/shm/rocm-init-1000/tmp")
        .has(DATABASE, "/dev/shm/rocm-init-1000/miopen/db");
    start
        .lacks("TRITON_CACHE_DIR")
        .lacks("TORCHINDUCTOR_CACHE_DIR");
    sandbox
        .read_only("/dev/shm")
        .run("rocm-init true")
        .exited(0)
        .logged("or to any temp folder");
}

#[test]
fn a_file_in_a_caches_place_is_kept() {
    let sandbox = image();
    let start = sandbox
        .write("/srv/miopen", "kept")
        .run("rocm-init --cache-dir /srv report");
    start
        .exited(0)
        .has("unwritable", "")
        .logged("Not a directory");
    assert_eq!(
        sandbox.owns(ROOT, "/srv/miopen").read("/srv/miopen"),
        "kept"
    );
}

#[test]
fn a_default_place_on_the_network_gives_way_to_a_local_one() {
    let sandbox = image();
    let on_nfs = "strace -o /dev/null -e inject=statfs:poke_exit=@arg2=6969000000000000";
    let start = sandbox.run(&format!("{on_nfs} rocm-init report"));
    start
        .is_quiet()
        .logged("network file system")
        .has(DATABASE, "/tmp/rocm-init-1000/miopen/db");
    sandbox
        .run(&format!("{on_nfs} rocm-init --cache-dir /srv report"))
        .has(DATABASE, "/srv/miopen/db");
}
