//! The controlling terminal. SIGTTOU must be blocked while it is handed around.

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};
use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

pub struct Terminal {
    /// `None` if there is no terminal.
    device: Option<OwnedFd>,
    is_lent: Cell<bool>,
}

impl Terminal {
    pub fn open() -> Self {
        let flags = OFlag::O_RDWR | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK;
        let device = match open("/dev/tty", flags, Mode::empty()) {
            Ok(device) => Some(device),
            Err(_) if tcgetpgrp(io::stdin()).is_ok() => {
                io::stdin().as_fd().try_clone_to_owned().ok()
            }
            Err(_) => None,
        };
        Self {
            device,
            is_lent: Cell::new(false),
        }
    }

    /// Whether rocm-init is in the foreground. A job in the background has no terminal to give.
    pub fn is_ours(&self) -> bool {
        self.device
            .as_ref()
            .is_some_and(|device| tcgetpgrp(device) == Ok(getpgrp()))
    }

    pub fn give_to(&self, group: i32) {
        self.is_lent.set(true);
        self.set_foreground(Pid::from_raw(group));
    }

    pub fn take_back(&self) {
        if self.is_lent.replace(false) {
            self.set_foreground(getpgrp());
        }
    }

    fn set_foreground(&self, group: Pid) {
        if let Some(device) = &self.device {
            // It fails only if the terminal is gone.
            let _ = tcsetpgrp(device, group);
        }
    }
}
