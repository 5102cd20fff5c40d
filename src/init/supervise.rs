//! The init's loop: forward signals and reap children, asleep in between.

use crate::settings::Settings;
use crate::sys::process;
use crate::sys::signals::{self, Set};
use libc::{SIGCHLD, SIGCONT, SIGINT, SIGPIPE, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};
use std::os::unix::process::ExitStatusExt;

/// Returns the command's exit status, and the helper's pid if that still runs.
pub fn until_exit(
    settings: &Settings,
    command: i32,
    mut helper: Option<i32>,
) -> (i32, Option<i32>) {
    let own_pid = nix::unistd::getpid().as_raw();
    let target = if settings.signal_group {
        -command
    } else {
        command
    };
    let (mut is_stopped, mut stop_was_sent) = (false, false);
    loop {
        let Ok((signal, sender)) = Set::ALL.wait(None) else {
            continue;
        };
        if signal == SIGCHLD {
            while let Ok(Some((pid, status))) =
                process::wait(-1, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED)
            {
                let exit = status.code().or(status.signal().map(|signal| 128 + signal));
                if pid != command {
                    helper = helper.filter(|&helper| helper != pid || exit.is_none());
                } else if let Some(exit) = exit {
                    return (exit, helper);
                } else if status.stopped_signal() == Some(SIGTSTP) && !stop_was_sent {
                    // Ctrl-Z. No shell is there to bring the command back.
                    let _ = signals::send(-command, SIGCONT);
                } else {
                    is_stopped = !status.continued();
                    stop_was_sent &= is_stopped;
                }
            }
        } else if signal != SIGPIPE || sender != own_pid {
            let rewrite = settings
                .rewrite_signal
                .iter()
                .rfind(|rewrite| rewrite.from == signal);
            let Some(forwarded) = rewrite.map_or(Some(signal), |rewrite| rewrite.to) else {
                continue;
            };
            stop_was_sent |= matches!(forwarded, SIGTSTP | SIGTTIN | SIGTTOU);
            // The command may have left its group.
            let _ = signals::send(target, forwarded).or_else(|_| signals::send(command, forwarded));
            if is_stopped && matches!(signal, SIGTERM | SIGINT) {
                let _ = signals::send(target, SIGCONT);
            }
        }
    }
}
