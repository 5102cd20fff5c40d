//! Driving the engines.

mod compose;
mod container;
mod host;
mod image;
mod outcome;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use compose::Compose;
pub use container::{Container, Run};
pub use host::{Engine, Host, ROOTLESS_UID, owner};
pub use image::Image;
pub use outcome::{Finish, Outcome};

/// Only there to turn a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(300);

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> PathBuf {
    in_checkout("tests/engines/fixtures").join(name)
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(500));
    }
}
