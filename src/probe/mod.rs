//! Starts the probe and talks to it. The probe itself is the dynamic program in `program/`.

mod launcher;
mod loading;
// Shared with the program, which uses the other half of each.
#[allow(dead_code)]
pub mod protocol;
#[allow(dead_code)]
pub mod shape;

pub use launcher::{Event, Launcher, Probe};

use std::cell::Cell;
use std::time::{Duration, Instant};

/// The time that all probe work of one run shares.
pub struct Budget {
    pub timeout: Duration,
    deadline: Cell<Option<Instant>>,
}

impl Budget {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            deadline: Cell::new(None),
        }
    }

    /// When all probe work must end. The clock starts at the first question.
    pub fn deadline(&self) -> Instant {
        let deadline = self.deadline.get();
        let deadline = deadline.unwrap_or_else(|| Instant::now() + self.timeout);
        self.deadline.set(Some(deadline));
        deadline
    }

    /// Stops the clock during `work`.
    pub fn pause<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        let later = self.deadline.get().map(|at| at + started.elapsed());
        self.deadline.set(later);
        result
    }
}
