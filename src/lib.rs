//! The entrypoint for AMD ROCm containers. `start.rs` has the order of a start.
//!
//! This library exists for the `rocm-init` program and its tests. It has no stable interface.

mod cache;
mod context;
mod doctor;
mod environment;
mod files;
mod findings;
mod gpu;
mod host;
mod identity;
mod init;
mod launcher;
mod log;
mod program;
mod settings;
mod start;
mod sys;
mod text;
mod volume;
mod warmup;

/// The halves of the probe that rocm-init needs too.
#[allow(dead_code)]
#[path = "probe"]
mod probe {
    pub mod protocol;
    pub mod shape;
}

use anyhow::{Result, ensure};
use settings::{Action, CommandLine, LogFormat, LogLevel, help};
use std::io::Write;

/// The exit status for rocm-init's own errors.
const OWN_ERROR: i32 = 125;

/// Runs the program, and returns its exit status.
pub fn main() -> i32 {
    sys::files::hold_standard_descriptors();
    run().unwrap_or_else(|error| {
        log::start(LogLevel::Error, LogFormat::Text);
        tracing::error!("{error:#}");
        OWN_ERROR
    })
}

fn run() -> Result<i32> {
    ensure!(
        !sys::process::is_elevated(),
        "this copy is setuid, setgid or has file capabilities, which would let any user become root. Remove them"
    );
    let line = CommandLine::parse(std::env::args_os().skip(1).collect())?;
    let signals = sys::signals::Inherited::arm(line.action == Action::Start);
    let page = match line.action {
        Action::Help => help::help(),
        Action::Version => format!("rocm-init {}\n", env!("CARGO_PKG_VERSION")),
        Action::Manual => help::manual(),
        Action::Reference => help::reference(),
        _ => return start::run(context::Context::new(line)?, signals),
    };
    print(&page).map(|()| 0)
}

fn print(page: &str) -> Result<()> {
    match std::io::stdout().write_all(page.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// The same cases at every run, and no files left behind.
#[cfg(test)]
fn property_config() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
