//! Damage to the cache, each with a control that shows MIOpen failing on it.

use crate::common::Finish;
use crate::sim::Sim;
use crate::workloads::{LAYER, SHAPE};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

const REQUEST: &str = "layers /app/data/layers";

fn warmed() -> Sim {
    let mut sim = Sim::new();
    fs::write(sim.path("layers"), LAYER).unwrap();
    sim.workload(SHAPE).run("rocm-init warm").exited(0);
    sim
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// `exec` repairs nothing, so the server meets the cache as it is.
#[track_caller]
fn assert_broken(sim: &Sim, complaint: &str) {
    sim.run(&format!("rocm-init exec sim-server {REQUEST}"))
        .exited(1)
        .logged(complaint);
}

#[test]
fn a_damaged_kernel_database_is_rebuilt_by_the_next_start() {
    let sim = warmed();
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(8192),
        |bytes| bytes.truncate(5000),
        |bytes| bytes.fill(b'x'),
    ];
    for damage in damages {
        edit(&sim.files(".ukdb")[0], damage);
        assert_broken(&sim, "Internal error while accessing SQLite database");
        sim.run("rocm-init doctor").printed("is damaged");
        sim.request("", REQUEST)
            .logged("was damaged")
            .has("compiled", "0");
        assert_eq!(sim.files(".corrupt").len(), 1);
    }
}

#[test]
fn warm_mends_a_damaged_kernel_in_a_sound_database() {
    let sim = warmed();
    sim.run("rocm-init warm")
        .exited(0)
        .never_mentions("damaged");
    edit(&sim.files(".ukdb")[0], |bytes| {
        let blobs: Vec<_> = (0..bytes.len())
            .filter(|&at| bytes[at..].starts_with(b"BZh"))
            .collect();
        blobs.into_iter().for_each(|at| bytes[at + 100] ^= 0xff);
    });
    assert_broken(&sim, "a data integrity error");
    sim.run("rocm-init warm").exited(0).logged("was damaged");
    sim.request("", REQUEST).has("compiled", "0");
}

#[test]
fn a_find_db_cut_mid_line_loses_only_that_line() {
    let sim = warmed();
    let whole = "4-42-42-3x3-4-40-40-1-0x0-1x1-1x1-0-NCHW-FP16-F=GemmFwdRest:1,0,miopenConvolutionFwdAlgoGEMM\n";
    let cut =
        "16-1-500-1x3-16-1-498-1-0x0-1x1-1x1-0-NCHW-FP32-F=GemmFwdRest:1,95616,miopenConvolutionFw";
    fs::write(
        sim.path("pointwise"),
        "conv in=4 out=4 size=50 kernel=1 dtype=fp32",
    )
    .unwrap();
    sim.request(
        "--find-mode default --warmup off",
        "layers /app/data/pointwise",
    );
    let find_db = sim.files(".ufdb.txt").remove(0);
    fs::write(&find_db, format!("{whole}{cut}")).unwrap();
    assert_broken(&sim, "Bad algorithm: miopenConvolutionFw");
    sim.request("", REQUEST).logged("was damaged");
    assert_eq!(fs::read_to_string(find_db).unwrap(), whole);
}

#[test]
fn root_owned_cache_files_are_given_back() {
    let mut sim = warmed();
    sim.env("ROCM_INIT_VOLUME=");
    let database = sim.files(".ukdb").remove(0);
    std::os::unix::fs::chown(&database, Some(0), Some(0)).unwrap();
    // As a server that ran as root leaves it. A file that the user cannot read would stay root's.
    fs::set_permissions(&database, fs::Permissions::from_mode(0o644)).unwrap();
    sim.run("rocm-init exec find /app/data -name *.ukdb ! -writable")
        .printed(".ukdb");
    sim.request("", REQUEST)
        .has("compiled", "0")
        .never_mentions("warming");
    assert_eq!(database.metadata().unwrap().uid(), 999);
}

#[test]
fn a_deleted_or_emptied_database_is_noticed() {
    let sim = warmed();
    fs::remove_file(&sim.files(".ukdb")[0]).unwrap();
    sim.request("", REQUEST)
        .logged("warmed")
        .has("compiled", "0");
    edit(&sim.files(".ukdb")[0], Vec::clear);
    sim.request("", REQUEST)
        .logged("warmed")
        .has("compiled", "0");
}

#[test]
fn another_miopen_build_gets_none_of_the_old_kernels() {
    let sim = warmed();
    let upgrade =
        "echo >> $(realpath /usr/lib/x86_64-linux-gnu/libMIOpen.so.1); exec rocm-init sim-server ";
    sim.command(&["sh", "-ec", &format!("{upgrade}{REQUEST}")])
        .succeed()
        .logged("warmed");
    assert_eq!(sim.files(".ukdb").len(), 2);
}

#[test]
fn a_cache_copied_to_a_like_host_is_warm() {
    let (first, mut second) = (warmed(), Sim::new());
    Command::new("cp")
        .arg("-r")
        .args([first.path("cache"), first.path("layers"), second.path("")])
        .succeed();
    second
        .workload(SHAPE)
        .request("--log-level debug", REQUEST)
        .has("compiled", "0")
        .never_mentions("started the probe");
}

#[test]
fn a_database_in_use_is_never_moved() {
    let sim = warmed();
    // SQLite holds the database from its first query until the start inside it has ended.
    let script = "cd /app/data/cache/miopen/kernels/*
        sqlite3 *.ukdb 'select count(*) from kern_db' '.shell truncate -s 5000 *.ukdb; rocm-init --warmup off true'";
    sim.command(&["bash", "-ec", script])
        .succeed()
        .logged("another process has it open");
    assert!(sim.files(".corrupt").is_empty());
}

#[test]
fn kernels_that_are_only_in_the_write_ahead_log_are_checked_too() {
    let sim = warmed();
    let leave_in_log = |change: &str| {
        let script = format!(
            "sqlite3 /app/data/cache/miopen/kernels/*/*.ukdb '.dbconfig no_ckpt_on_close on' \"{change}\""
        );
        sim.command(&["sh", "-ec", &script]).succeed();
        assert_ne!(sim.files(".ukdb-wal")[0].metadata().unwrap().len(), 0);
    };
    // Enough rows for branch pages.
    leave_in_log(
        "insert into kern_db select null, kernel_name, value, kernel_blob, kernel_hash, uncompressed_size \
         from (select * from kern_db limit 1), generate_series(1, 2000)",
    );
    sim.run("rocm-init warm")
        .exited(0)
        .never_mentions("damaged");
    leave_in_log("update kern_db set kernel_hash = lower(hex(zeroblob(16))) where id = 1500");
    sim.run("rocm-init warm").exited(0).logged("was damaged");
    assert_eq!(
        (
            sim.files(".corrupt-wal").len(),
            sim.files(".ukdb-wal").len()
        ),
        (1, 0)
    );
}
