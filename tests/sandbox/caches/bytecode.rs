//! Python's bytecode, with the machine's real Python.

use super::with_cache;
use crate::common::Outcome;
use crate::support::{Quiet, Sandbox};

const PREFIX: &str = "PYTHONPYCACHEPREFIX";
/// It prints a word from each kind of source. With -v, Python says what it compiles.
const MAIN: &str = "\
import sys
sys.path.append('/elsewhere')
import json, library, own, unforeseen
print('said', library.WORD, own.WORD, unforeseen.WORD, sep='-')
";
const START: &str = "rocm-init python -v /app/main.py";

struct Image {
    sandbox: Sandbox,
    site: String,
}

impl Image {
    /// As uv builds it: a venv of root's without bytecode, on a Python with it.
    fn new() -> Self {
        let mut sandbox = with_cache();
        sandbox
            .env("PATH=/opt/venv/bin:/usr/local/bin:/usr/bin")
            .write("/app/main.py", MAIN)
            .prepare("python3 -m venv --without-pip /opt/venv");
        let site = sandbox.sh("echo /opt/venv/lib/*/site-packages");
        let site = site.stdout.trim().to_owned();
        let image = Self { sandbox, site };
        image.build("old");
        image
    }

    /// Words of one length give files of one size, and every build has the same timestamps.
    fn build(&self, word: &str) {
        let library = format!("{}/library/__init__.py", self.site);
        for file in [&library, "/app/own.py", "/elsewhere/unforeseen.py"] {
            self.sandbox
                .write(file, format!("WORD = '{word}'"))
                .prepare(&format!("touch -d @1 {file}"));
        }
    }

    fn ship_bytecode(&self, folder: &str) {
        let compile = format!("python -m compileall -q {folder}");
        self.sandbox.prepare(&compile);
    }
}

/// The sources that Python compiled.
fn compiled(start: &Outcome) -> Vec<&str> {
    let lines = start.stderr.lines();
    let sources = lines.filter_map(|line| line.strip_prefix("# code object from /"));
    sources
        .map(|path| path.rsplit('/').next().unwrap())
        .collect()
}

#[test]
fn nothing_is_compiled_twice_and_the_standard_library_not_at_all() {
    let image = Image::new();
    let first = image.sandbox.run(START);
    assert_eq!(compiled(&first), ["__init__.py", "own.py", "unforeseen.py"]);
    // Bytecode from outside the known folders is not trusted until Python has written it again.
    assert_eq!(compiled(&image.sandbox.run(START)), ["unforeseen.py"]);
    let third = image.sandbox.run(START);
    assert!(compiled(third.printed("said-old-old-old")).is_empty());
}

#[test]
fn a_rebuild_with_equal_times_and_sizes_never_runs_stale_code() {
    let image = Image::new();
    for word in ["old", "new", "new", "old", "two"] {
        image.build(word);
        let start = image.sandbox.run(START);
        start.printed(&format!("said-{word}-{word}-{word}"));
    }
}

#[test]
fn exec_without_a_start_runs_no_stale_code() {
    let image = Image::new();
    image.sandbox.run(START).exited(0);
    image.build("new");
    let exec = image.sandbox.run("rocm-init exec python /app/main.py");
    exec.printed("said-new-new-new");
}

#[test]
fn exec_beside_a_server_shares_its_bytecode() {
    let start = Image::new().sandbox.run(
        "rocm-init sh -c 'python /app/main.py; env -u PYTHONPYCACHEPREFIX rocm-init exec report'",
    );
    start.printed(&format!("{PREFIX}=/data/cache/python/"));
}

#[test]
fn optimized_bytecode_has_other_names_and_is_not_stale_either() {
    let image = Image::new();
    for word in ["old", "new"] {
        image.build(word);
        let start = image.sandbox.run("rocm-init python -O /app/main.py");
        start.printed(&format!("said-{word}-{word}-{word}"));
    }
}

#[test]
fn shipped_bytecode_beside_missing_bytecode_is_used() {
    let image = Image::new();
    image.ship_bytecode("/app");
    let start = image.sandbox.run(START);
    assert_eq!(compiled(&start), ["__init__.py", "unforeseen.py"]);
}

#[test]
fn an_image_that_ships_its_bytecode_is_left_alone() {
    let image = Image::new();
    image.ship_bytecode(&image.site);
    let start = image.sandbox.run("rocm-init sh -c report");
    start.is_quiet().lacks(PREFIX);
    assert!(!image.sandbox.exists("/data/cache/python"));
}

#[test]
fn a_start_script_gets_the_prefix_too() {
    let image = Image::new();
    let script = "#!/bin/sh\n. /opt/venv/bin/activate\nexec python -v /app/main.py\n";
    image.sandbox.program("/app/start.sh", script);
    let line = "PATH=/usr/local/bin:/usr/bin rocm-init /app/start.sh";
    image.sandbox.run(line).exited(0);
    assert!(!compiled(&image.sandbox.run(line)).contains(&"__init__.py"));
}

#[test]
fn a_ban_or_a_prefix_of_the_users_wins() {
    let sandbox = Image::new().sandbox;
    let ban = "PYTHONDONTWRITEBYTECODE=1";
    let start = sandbox.run(&format!("{ban} rocm-init sh -c report"));
    start.lacks(PREFIX).never_mentions("compiles them again");
    let doctor = sandbox.run(&format!("{ban} rocm-init doctor -- python"));
    doctor.printed("every start compiles them again");
    let start = sandbox.run(&format!("{PREFIX}=/tmp/own rocm-init sh -c report"));
    start.has(PREFIX, "/tmp/own");
}

#[test]
fn bytecode_that_is_cut_short_is_compiled_again() {
    for size in ["0", "10", "16", "-1"] {
        let sandbox = Image::new().sandbox;
        sandbox.run(START).exited(0);
        let cut = format!("find /data -type f -name *.pyc -exec truncate --size={size} {{}} +");
        sandbox.run(&cut).exited(0);
        sandbox.run(START).printed("said-old-old-old");
    }
}

#[test]
fn a_full_disk_only_costs_the_cache() {
    let image = Image::new();
    image.sandbox.tmpfs("/data", "nr_inodes=60");
    let start = image.sandbox.run("rocm-init python /app/main.py");
    start
        .printed("said-old-old-old")
        .logged("cannot keep Python's bytecode");
}
