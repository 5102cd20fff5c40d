//! The init's loop: forward signals and reap children, asleep in between.

use super::job_control::{self, STOPS};
use super::terminal::Terminal;
use crate::base::exit;
use crate::settings::Settings;
use crate::sys::process;
use crate::sys::signals::{self, Sender, Set};
use libc::{SIGCHLD, SIGCONT, SIGINT, SIGPIPE, SIGTERM, SIGTSTP};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// How the command ended, and what it leaves behind.
pub struct Ended {
    pub command: i32,
    pub status: i32,
    /// rocm-init's helpers that still run.
    pub helpers: Vec<i32>,
    /// Whether rocm-init was asked to stop, by TERM or INT.
    pub stop_was_requested: bool,
    /// The signal with which that request went to the command's whole group.
    pub group_was_told: Option<i32>,
}

pub struct Supervisor<'start> {
    command: i32,
    helpers: Vec<i32>,
    terminal: &'start Terminal,
    settings: &'start Settings,
    is_paused: bool,
    /// Whether rocm-init passed on a signal such as TSTP, which the command has yet to obey.
    pause_was_sent: bool,
    stop_was_requested: bool,
    group_was_told: Option<i32>,
}

impl<'start> Supervisor<'start> {
    pub fn new(
        command: i32,
        helpers: Vec<i32>,
        terminal: &'start Terminal,
        settings: &'start Settings,
    ) -> Self {
        Self {
            command,
            helpers,
            terminal,
            settings,
            is_paused: false,
            pause_was_sent: false,
            stop_was_requested: false,
            group_was_told: None,
        }
    }

    pub fn until_exit(mut self) -> Ended {
        let own_pid = nix::unistd::getpid().as_raw();
        let status = loop {
            let Ok((signal, sender)) = Set::ALL.wait(None) else {
                continue;
            };
            match signal {
                SIGCHLD => {
                    if let Some(status) = self.reap() {
                        break status;
                    }
                }
                // A log line of ours met a closed pipe.
                SIGPIPE if sender == Sender::Process(own_pid) => {}
                _ => self.forward(signal),
            }
        };
        let Self {
            command,
            helpers,
            stop_was_requested,
            group_was_told,
            ..
        } = self;
        Ended {
            command,
            status,
            helpers,
            stop_was_requested,
            group_was_told,
        }
    }

    /// Returns the command's exit status, once it has one.
    fn reap(&mut self) -> Option<i32> {
        let flags = libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED;
        while let Ok(Some((pid, change))) = process::wait(-1, flags) {
            match (pid == self.command, exit::status_of(change)) {
                (true, Some(status)) => return Some(status),
                (true, None) => self.follow_pause(change),
                (false, Some(_)) if self.helpers.contains(&pid) => {
                    self.helpers.retain(|&helper| helper != pid)
                }
                (false, Some(_)) if self.settings.warn_reaped => {
                    tracing::warn!("reaped the orphan with pid {pid}")
                }
                (false, _) => {}
            }
        }
        None
    }

    fn forward(&mut self, received: i32) {
        let rewrite = self
            .settings
            .rewrite_signal
            .iter()
            .rfind(|rewrite| rewrite.from == received);
        let Some(signal) = rewrite.map_or(Some(received), |rewrite| rewrite.to) else {
            return;
        };
        self.pause_was_sent |= STOPS.contains(&signal);
        if signal == SIGCONT {
            self.lend_terminal();
        }
        let reached_group = self.send(signal);
        if matches!(received, SIGTERM | SIGINT) {
            self.stop_was_requested = true;
            if reached_group && self.group_was_told != Some(SIGTERM) {
                self.group_was_told = Some(signal);
            }
            if self.is_paused {
                self.send(SIGCONT);
            }
        }
    }

    /// Tells whether the whole group got it.
    fn send(&self, signal: i32) -> bool {
        // The command may have left its group.
        let reached_group =
            self.settings.signal_group && signals::send(-self.command, signal).is_ok();
        if !reached_group {
            let _ = signals::send(self.command, signal);
        }
        reached_group
    }

    /// The command has stopped or continued. rocm-init's parent should see the same of rocm-init.
    fn follow_pause(&mut self, change: ExitStatus) {
        self.is_paused = !change.continued();
        let was_sent = std::mem::take(&mut self.pause_was_sent);
        // A STOP is a debugger's or the engine's, which also resumes it.
        let Some(signal) = change
            .stopped_signal()
            .filter(|signal| STOPS.contains(signal))
        else {
            return;
        };
        if was_sent {
            return job_control::stop_self();
        }
        // The terminal stopped it: Ctrl-Z, or it used the terminal from the background.
        let is_in_foreground_now = signal != SIGTSTP && self.terminal.is_ours();
        let mut resumes = signal == SIGTSTP || is_in_foreground_now;
        if !is_in_foreground_now && job_control::can_be_resumed() {
            self.terminal.take_back();
            resumes |= job_control::stop_own_job(signal);
        }
        if resumes {
            self.lend_terminal();
            let _ = signals::send(-self.command, SIGCONT);
        }
    }

    fn lend_terminal(&self) {
        if self.terminal.is_ours() {
            self.terminal.give_to(self.command);
        }
    }
}
