//! Driving the engines.

mod compose;
mod container;
mod host;
mod image;

use std::path::PathBuf;

pub use crate::common::{Finish, Outcome, PATIENCE, ROCM_INIT, in_checkout, wait_for};
pub use compose::Compose;
pub use container::{Container, Run};
pub use host::{Engine, Host, ROOTLESS_UID, owner};
pub use image::Image;

pub fn fixture(name: &str) -> PathBuf {
    in_checkout("tests/engines/fixtures").join(name)
}
