//! Ends the processes that outlive the command.

use crate::base::files;
use crate::sys::process;
use crate::sys::signals::{self, Set};
use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGTERM};
use std::collections::HashSet;
use std::time::{Duration, Instant};

pub fn run(command: i32, helper: Option<i32>, grace: Duration) {
    if let Some(helper) = helper {
        let _ = signals::send(helper, SIGKILL);
    }
    let _ = end_all(command, SIGTERM, grace) || end_all(command, SIGKILL, process::AFTER_KILL);
}

/// Tells whether no child is left.
fn end_all(command: i32, signal: i32, patience: Duration) -> bool {
    let (deadline, mut told) = (Instant::now() + patience, HashSet::new());
    loop {
        match process::wait(-1, libc::WNOHANG) {
            Ok(Some(_)) => continue,
            Ok(None) => {}
            Err(_) => return true,
        }
        for target in leftovers(command)
            .into_iter()
            .filter(|&target| told.insert(target))
        {
            let _ = signals::send(target, signal).and_then(|()| signals::send(target, SIGCONT));
        }
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            return false;
        };
        let _ = Set::of(&[SIGCHLD]).wait(Some(left));
    }
}

/// Targets for `kill`. Only PID 1 may say "everyone": elsewhere that reaches unrelated processes.
fn leftovers(command: i32) -> Vec<i32> {
    use nix::unistd::{Pid, getpgid, getpid};
    if getpid().as_raw() == 1 {
        return vec![-1];
    }
    let children = files::read("/proc/thread-self/children").unwrap_or_default();
    let children = children
        .split_whitespace()
        .filter_map(|pid| pid.parse().ok());
    // The wait proves that the pid is a child's, even if /proc is another namespace's.
    let strays = children.filter(|&pid| {
        process::wait(pid, libc::WNOHANG) == Ok(None)
            && getpgid(Some(Pid::from_raw(pid))) != Ok(Pid::from_raw(command))
    });
    strays.chain([-command]).collect()
}
