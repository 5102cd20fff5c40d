//! The build script, which is also the probe.
//!
//! A static program cannot load ROCm, so rocm-init carries a dynamic one: the probe. Cargo builds
//! exactly one dynamic program before the crate, whatever way it is installed: this one. Run by
//! Cargo, with no arguments, it hands the crate a copy of itself, or a prebuilt probe. Run by
//! rocm-init, it probes.

mod elf;
mod embed;
mod link;
#[path = "../probe/program/mod.rs"]
mod probe;

use anyhow::{Context, Result, ensure};
use std::env;
use std::path::PathBuf;

fn main() {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    if !arguments.is_empty() {
        probe::main(&arguments);
    } else if let Err(error) = build() {
        for line in format!("{error:#}").lines() {
            println!("cargo::error={line}");
        }
    }
}

fn build() -> Result<()> {
    println!("cargo::rerun-if-changed=src/build");
    ensure!(
        from_cargo("CARGO_CFG_TARGET_OS")? == "linux",
        "rocm-init runs only on Linux"
    );
    let out = PathBuf::from(from_cargo("OUT_DIR")?);
    let target_machine = link::make_static(&out)?;
    embed::pack_probe(&out, target_machine)
}

fn from_cargo(variable: &str) -> Result<String> {
    env::var(variable).with_context(|| format!("cannot read {variable}, which Cargo sets"))
}
