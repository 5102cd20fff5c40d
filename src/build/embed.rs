//! Chooses the probe, checks that it can work, and packs it for the crate to include.

use crate::elf::Program;
use anyhow::{Context, Result, bail, ensure};
use bzip2::{Compression, read::BzEncoder};
use object::Architecture;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Not `ROCM_INIT_…`, which rocm-init would take for a setting under `cargo run`.
const PREBUILT: &str = "PREBUILT_PROBE";

/// What `src/probe/standalone` writes into its file.
const STAMP: &str = concat!("rocm-init-probe (", env!("CARGO_PKG_VERSION"), ")");

pub fn pack_probe(out: &Path, target_machine: Architecture) -> Result<()> {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let probe = match env::var_os(PREBUILT).filter(|path| !path.is_empty()) {
        Some(path) => {
            let path = PathBuf::from(path);
            read_prebuilt(&path, target_machine)
                .with_context(|| format!("cannot use {PREBUILT}={}", path.display()))?
        }
        None => read_own_file(target_machine)?,
    };
    let mut packed = BzEncoder::new(probe.as_slice(), Compression::best());
    io::copy(&mut packed, &mut fs::File::create(out.join("probe.bz2"))?)?;
    Ok(())
}

fn read_prebuilt(path: &Path, target_machine: Architecture) -> Result<Vec<u8>> {
    println!("cargo::rerun-if-changed={}", path.display());
    let bytes = fs::read(path)?;
    check(&bytes, target_machine)?;
    let mut windows = bytes.windows(STAMP.len());
    ensure!(
        windows.any(|window| window == STAMP.as_bytes()),
        "it is not {STAMP}; build that from these sources with `cargo build -p rocm-init-probe`"
    );
    Ok(bytes)
}

fn read_own_file(target_machine: Architecture) -> Result<Vec<u8>> {
    let bytes = fs::read(env::current_exe()?)?;
    if let Err(reason) = check(&bytes, target_machine) {
        bail!(
            "the build script cannot serve as the probe, the part of rocm-init that loads ROCm: \
             {reason}\nBuild the probe on its own and name it in {PREBUILT}; see docs/building.md"
        );
    }
    Ok(bytes)
}

/// The probe runs in the user's image, on the glibc that ROCm uses there.
fn check(bytes: &[u8], target_machine: Architecture) -> Result<()> {
    let Program {
        machine, loader, ..
    } = Program::parse(bytes)?;
    ensure!(
        machine == target_machine,
        "it is built for {machine:?}, and the target is {target_machine:?}"
    );
    let loader = loader.context(
        "it is static. Keep `crt-static` away from it; with --target, RUSTFLAGS spare build scripts",
    )?;
    ensure!(
        loader.starts_with("/lib") && !loader.contains("musl"),
        "it needs the loader {loader}, which images with ROCm do not have"
    );
    Ok(())
}
