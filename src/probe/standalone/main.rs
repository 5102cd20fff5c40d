//! The probe as a program of its own, to hand to the build in `PREBUILT_PROBE`.

#[path = "../program/mod.rs"]
mod probe;

/// The build looks for this in the file, since the protocol may change with the version.
#[used]
static STAMP: &str = concat!("rocm-init-probe (", env!("CARGO_PKG_VERSION"), ")");

fn main() {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    probe::main(&arguments);
}
