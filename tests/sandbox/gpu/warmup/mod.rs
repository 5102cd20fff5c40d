//! What of the warm-up needs no real MIOpen. The `rocm` suite has the rest.

mod command;
mod shapes;
mod upgrade;

use super::rig::container;
use crate::support::Sandbox;

const MIOPEN: &str = "/opt/rocm/lib/libMIOpen.so.1";

/// A working GPU, with a MIOpen that is found but cannot be loaded.
fn with_broken_miopen() -> Sandbox {
    let sandbox = container("gfx1201", "gfx1201");
    sandbox.write(MIOPEN, "no library");
    sandbox
}
