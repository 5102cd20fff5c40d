//! Ctrl-Z and the other signals that stop a job.

use crate::host::processes::Process;
use crate::sys::signals::{self, Sender, Set};
use libc::{SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use nix::unistd::{getpid, getppid};
use std::time::Duration;

pub const STOPS: [i32; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

/// Signals wait for the command during set-up, but one of these would freeze it from birth.
pub fn forget_stops_of_set_up() {
    while Set::of(&STOPS).wait(Some(Duration::ZERO)).is_ok() {}
}

/// The same for a Ctrl-Z in the moment before the command took the terminal.
pub fn forget_late_ctrl_z() {
    if let Ok((_, Sender::Process(_))) = Set::of(&[SIGTSTP]).wait(Some(Duration::ZERO)) {
        let _ = signals::send(getpid().as_raw(), SIGTSTP);
    }
}

/// Whether a shell may be there to resume a stopped job. A container's PID 1 would never do that,
/// unless it is an interactive shell, which shows in that it ignores Ctrl-Z itself.
pub fn can_be_resumed() -> bool {
    match getppid().as_raw() {
        0 => false,
        1 => Process::read(1).is_some_and(|parent| parent.ignores(SIGTSTP)),
        _ => true,
    }
}

/// Stops rocm-init's whole job, as the terminal would have. Tells whether it did stop: the kernel
/// refuses where nobody could resume it.
pub fn stop_own_job(signal: i32) -> bool {
    let _ = signals::send(0, signal);
    Set::except(&[signal]).block();
    Set::ALL.block();
    Set::of(&[SIGCONT]).wait(Some(Duration::ZERO)).is_ok()
}

/// Stops rocm-init alone, until someone sends CONT. It has no effect on PID 1.
pub fn stop_self() {
    let _ = signals::send(getpid().as_raw(), SIGSTOP);
}
