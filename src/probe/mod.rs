//! Starts the probe and talks to it. The probe itself is the dynamic program in `program/`.

mod launcher;
mod loading;
// Shared with the program, which uses the other half of each.
#[allow(dead_code)]
pub mod protocol;
#[allow(dead_code)]
pub mod shape;

pub use launcher::{Event, Launcher, Probe};

use std::cell::OnceCell;
use std::time::{Duration, Instant};

/// The time that all probe work of one run shares.
pub struct Budget {
    pub timeout: Duration,
    deadline: OnceCell<Instant>,
}

impl Budget {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            deadline: OnceCell::new(),
        }
    }

    /// When all probe work must end. The clock starts at the first question.
    pub fn deadline(&self) -> Instant {
        *self.deadline.get_or_init(|| Instant::now() + self.timeout)
    }
}
