//! A container that runs in the background.

use crate::common::{Outcome, PATIENCE, wait_for};
use std::io::Read;
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};

/// Dropping it kills the container.
pub struct Running {
    /// `unshare`, whose only child is the container's PID 1.
    outer: Option<Child>,
    description: String,
    stdout: Vec<u8>,
    _watchdog: Sender<()>,
}

impl Running {
    pub fn new(outer: Child, description: String) -> Self {
        let ((sender, receiver), pid) = (mpsc::channel(), outer.id());
        std::thread::spawn(move || {
            if receiver.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                kill_child_of(pid);
            }
        });
        Self {
            outer: Some(outer),
            description,
            stdout: Vec::new(),
            _watchdog: sender,
        }
    }

    /// PID 1, as the test's /proc numbers it.
    pub fn pid(&self) -> u32 {
        wait_for("PID 1", || child_of(self.outer.as_ref().unwrap().id()))
    }

    /// Signals PID 1 from outside, as an engine does. `signal` is a name or a number.
    pub fn signal(&mut self, signal: &str) -> &mut Self {
        let kill = format!("kill -{signal} {}", self.pid());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success(),
            "{kill}"
        );
        self
    }

    /// Reads stdout up to the next `phrase`.
    #[track_caller]
    pub fn expect(&mut self, phrase: &str) -> &mut Self {
        let (from, mut byte) = (self.stdout.len(), [0]);
        while !self.stdout[from..].ends_with(phrase.as_bytes()) {
            if self
                .outer
                .as_mut()
                .unwrap()
                .stdout
                .as_mut()
                .unwrap()
                .read(&mut byte)
                .unwrap()
                == 0
            {
                panic!("no {phrase:?} in {}", self.finish());
            }
            self.stdout.extend(byte);
        }
        self
    }

    /// Writes to stdin.
    pub fn send(&mut self, text: &str) -> &mut Self {
        std::io::Write::write_all(
            self.outer.as_mut().unwrap().stdin.as_mut().unwrap(),
            text.as_bytes(),
        )
        .unwrap();
        self
    }

    /// Closes stdin and waits for the end.
    pub fn finish(&mut self) -> Outcome {
        let mut output = self.outer.take().unwrap().wait_with_output().unwrap();
        output.stdout.splice(..0, self.stdout.drain(..));
        Outcome::new(self.description.clone(), &output)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut outer) = self.outer.take() {
            wait_for("the container's end", || {
                kill_child_of(outer.id());
                outer.try_wait().unwrap()
            });
        }
    }
}

fn child_of(parent: u32) -> Option<u32> {
    std::fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"))
        .ok()?
        .trim()
        .parse()
        .ok()
}

/// `--kill-child` is not enough, because a change of ids cancels it.
fn kill_child_of(parent: u32) {
    if let Some(pid) = child_of(parent) {
        let _ = nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(pid.cast_signed()),
            nix::sys::signal::SIGKILL,
        );
    }
}
