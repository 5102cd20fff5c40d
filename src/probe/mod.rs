//! Starts the probe and talks to it. The probe itself is the dynamic program in `program/`.

mod budget;
mod launcher;
mod loading;
mod output;
mod running;
mod scratch;
// Shared with the program, which uses the other half of each.
#[allow(dead_code)]
pub mod protocol;
#[allow(dead_code)]
pub mod shape;

pub use budget::{Backoff, Budget};
pub use launcher::{Comgr, Launcher};
pub use running::{Event, Probe};

use crate::base::findings::Advice;
use crate::environment::Environment;
use crate::host;
use std::path::{Path, PathBuf};

/// What a compile lacks, if anything. It writes to the temp folder, comgr's cache and `kernels`.
pub fn shortage(environment: &Environment, kernels: &Path) -> Option<Advice> {
    let temp = temp_folder(environment);
    let comgr = environment.path("AMD_COMGR_CACHE_DIR");
    let mut folders = vec![temp.as_path(), kernels];
    folders.extend(comgr.as_deref());
    host::shortage::find(&folders)
}

fn temp_folder(environment: &Environment) -> PathBuf {
    environment.path("TMPDIR").unwrap_or("/tmp".into())
}
