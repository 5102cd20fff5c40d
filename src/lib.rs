//! The entrypoint for AMD ROCm containers. `commands/start.rs` has the order of a start.
//!
//! This library exists for the `rocm-init` program and its tests. It has no stable interface.

// Each folder imports only from those above it here. `tests/cli/layout.rs` holds that.
mod sys;

#[forbid(unsafe_code)]
mod base;

#[forbid(unsafe_code)]
mod host;

#[forbid(unsafe_code)]
mod environment;

#[forbid(unsafe_code)]
mod settings;

#[forbid(unsafe_code)]
mod root;

#[forbid(unsafe_code)]
mod folders;

#[forbid(unsafe_code)]
mod image;

#[forbid(unsafe_code)]
mod init;

#[forbid(unsafe_code)]
mod probe;

#[forbid(unsafe_code)]
mod cache;

#[forbid(unsafe_code)]
mod gpu;

#[forbid(unsafe_code)]
mod warmup;

#[forbid(unsafe_code)]
mod ready;

#[forbid(unsafe_code)]
mod commands;

use anyhow::{Result, ensure};
use base::log::{self, LogFormat, LogLevel};
use settings::{Action, CommandLine, help};

/// Runs the program, and returns its exit status.
pub fn main() -> i32 {
    sys::files::hold_standard_descriptors();
    run().unwrap_or_else(|error| {
        log::start(LogLevel::Error, LogFormat::Text);
        tracing::error!("{error:#}");
        base::exit::OWN_ERROR
    })
}

fn run() -> Result<i32> {
    ensure!(
        !sys::process::is_elevated(),
        "this copy is setuid, setgid or has file capabilities, which would let any user become root. Remove them"
    );
    let line = CommandLine::parse(std::env::args_os().skip(1).collect())?;
    let signals = sys::signals::Inherited::arm();
    match line.action {
        Action::Start => commands::start(line, signals),
        Action::Warm => commands::warm(line),
        Action::Doctor => commands::doctor(line),
        Action::Health => commands::health(line),
        Action::Exec => commands::exec(line, signals),
        Action::Prune => commands::prune(line),
        Action::Help => print(&help::help()),
        Action::Version => print(&format!("rocm-init {}\n", env!("CARGO_PKG_VERSION"))),
        Action::Manual => print(&help::manual()),
        Action::Reference => print(&help::reference()),
    }
}

fn print(page: &str) -> Result<i32> {
    log::print(page)?;
    Ok(0)
}
