//! The build script, which is also the probe.
//!
//! A static program cannot load ROCm, so rocm-init carries a dynamic helper. Cargo builds exactly
//! one dynamic program before the crate, whatever way it is installed: this one. Run by Cargo, with
//! no arguments, it hands a copy of itself to the crate. Run by rocm-init, it probes.

#[path = "probe/program/mod.rs"]
mod probe;

use bzip2::{Compression, read::BzEncoder};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The shared libraries that Rust's standard library asks for, and their static equivalents.
const STATIC_LIBRARIES: [(&str, &str); 3] = [
    ("c", "-l:libc.a -l:libgcc.a -l:libgcc_eh.a"),
    ("m", "-l:libm.a"),
    ("gcc_s", "-l:libgcc_eh.a -l:libgcc.a"),
];

fn main() -> io::Result<()> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    if !arguments.is_empty() {
        probe::main(&arguments);
        return Ok(());
    }
    println!("cargo::rerun-if-changed=src/build.rs");
    let cargo = |name| env::var(name).map_err(io::Error::other);
    if cargo("TARGET")? != cargo("HOST")? || !cargo("TARGET")?.ends_with("-linux-gnu") {
        println!(
            "cargo::error=build rocm-init on glibc Linux with no --target; the result is static"
        );
    }
    let out = PathBuf::from(cargo("OUT_DIR")?);
    let probe = fs::read(env::current_exe()?)?;
    let mut packed = BzEncoder::new(probe.as_slice(), Compression::best());
    io::copy(&mut packed, &mut fs::File::create(out.join("probe.bz2"))?)?;
    link_statically(&out)
}

/// `crt-static` would do this, but only through RUSTFLAGS, which `cargo install` does not take from
/// a package, and it would make the probe static too.
fn link_statically(out: &Path) -> io::Result<()> {
    for (name, archives) in STATIC_LIBRARIES {
        fs::write(
            out.join(format!("lib{name}.so")),
            format!("GROUP({archives})\n"),
        )?;
    }
    println!("cargo::rustc-link-arg-bins=-L{}", out.display());
    // A fixed address spares every start the relocations, and the init their dirty pages.
    println!("cargo::rustc-link-arg-bins=-static");
    println!("cargo::rustc-link-arg-bins=-no-pie");
    Ok(())
}
