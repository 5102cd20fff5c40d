//! The compile caches: their places and keys, bytecode, mending and pruning.

mod bytecode;
mod keys;
mod mending;
mod places;
mod prune;

use crate::support::Sandbox;

const SITE: &str = "/opt/venv/lib/python3.11/site-packages";
/// Makes every file system look like NFS.
const ON_NFS: &str = "strace -o /dev/null -e inject=statfs:poke_exit=@arg2=6969000000000000";

/// An image whose user is app, with `cache-dir` in the volume /data.
fn with_cache() -> Sandbox {
    let mut sandbox = Sandbox::with_volume();
    sandbox
        .env("ROCM_INIT_CACHE_DIR=/data/cache")
        .env("ROCM_INIT_VERIFY=off")
        .env("ROCM_INIT_WARMUP=off")
        .write("/.dockerenv", "");
    sandbox
}

/// The same with a venv that holds these packages. Its `python` is a copy of `env`.
fn with_packages(packages: &[&str]) -> Sandbox {
    let mut sandbox = with_cache();
    sandbox
        .env("PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/usr/sbin")
        .write(
            "/opt/venv/bin/python3.11",
            std::fs::read("/usr/bin/env").unwrap(),
        )
        .chmod("/opt/venv/bin/python3.11", 0o755)
        .symlink("python3.11", "/opt/venv/bin/python")
        .write(
            "/opt/venv/pyvenv.cfg",
            "include-system-site-packages = false\n",
        );
    for package in packages {
        sandbox.folder(&format!("{SITE}/{package}"));
        sandbox.write(&format!("{SITE}/{package}-1.0.dist-info/RECORD"), "one");
    }
    sandbox
}

/// The value that a start gives to a variable.
#[track_caller]
fn place_of(sandbox: &Sandbox, variable: &str, line: &str) -> String {
    let start = sandbox.run(line);
    let value = start.exited(0).get(variable);
    value
        .unwrap_or_else(|| panic!("no {variable} in {start}"))
        .to_owned()
}
