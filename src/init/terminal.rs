//! The controlling terminal.

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

pub struct Terminal(OwnedFd);

impl Terminal {
    /// A job in the background has no terminal to hand over.
    pub fn if_foreground() -> Option<Self> {
        let is_foreground = |terminal: BorrowedFd<'_>| tcgetpgrp(terminal) == Ok(getpgrp());
        let terminal = match open(
            "/dev/tty",
            OFlag::O_RDWR | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK,
            Mode::empty(),
        ) {
            Ok(terminal) => Some(terminal).filter(|terminal| is_foreground(terminal.as_fd())),
            Err(_) if is_foreground(io::stdin().as_fd()) => {
                io::stdin().as_fd().try_clone_to_owned().ok()
            }
            Err(_) => None,
        };
        terminal.map(Self)
    }

    /// Puts this process's group in the foreground. SIGTTOU must be blocked.
    pub fn take(&self) {
        // It fails only if the terminal is gone.
        let _ = tcsetpgrp(&self.0, getpgrp());
    }
}
