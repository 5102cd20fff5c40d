//! The drop from root.

use super::Identity;
use crate::context::Context;
use crate::settings::Action;
use crate::sys::{capabilities, signals};
use anyhow::{Context as _, Result};
use nix::sys::stat::{Mode, umask};
use nix::sys::statfs::fstatfs;
use nix::unistd::{Gid, Uid, fchown, getegid, getppid, setgroups, setresgid, setresuid};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};

const PIPEFS: i64 = 0x5049_5045;

impl Identity {
    /// Makes this process the final user, for good.
    pub fn assume(&self, context: &mut Context) -> Result<()> {
        let parent = getppid();
        if self.drops() && (context.applies() || context.is(Action::Exec)) {
            for stream in [
                io::stdin().as_fd(),
                io::stdout().as_fd(),
                io::stderr().as_fd(),
            ] {
                self.take_stream(stream);
            }
        }
        self.change_ids()
            .with_context(|| format!("cannot become {self}"))?;
        // Only now, because a change of ids cancels it.
        if let Some(signal) = context
            .settings
            .parent_death_signal
            .filter(|_| context.is(Action::Start))
        {
            signals::on_parent_death(signal.0);
            if getppid() != parent {
                signals::send(nix::unistd::getpid().as_raw(), signal.0)?;
            }
        }
        if let Some(mask) = self.umask {
            umask(Mode::from_bits_truncate(mask));
        }
        let name = self.name.clone().unwrap_or(self.uid.to_string());
        for variable in ["USER", "LOGNAME"] {
            if self.drops() || self.name.is_some() || context.environment.path(variable).is_none() {
                context.environment.set(variable, &name, "the final user");
            }
        }
        Ok(())
    }

    fn change_ids(&self) -> nix::Result<()> {
        let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
        if self.sets_groups {
            setgroups(
                &self
                    .groups
                    .iter()
                    .copied()
                    .map(Gid::from_raw)
                    .collect::<Vec<_>>(),
            )?;
        }
        if self.drops() || gid != getegid() {
            setresgid(gid, gid, gid)?;
        }
        if self.drops() {
            setresuid(uid, uid, uid)?;
            // The kernel keeps the inheritable set, and under some securebits all of them.
            capabilities::clear()?;
        }
        Ok(())
    }

    /// Lets the user reopen `/dev/stdout`. A named FIFO is a file of someone's, so it stays.
    fn take_stream(&self, stream: BorrowedFd<'_>) {
        if fstatfs(stream).is_ok_and(|found| found.filesystem_type().0 == PIPEFS)
            || is_own_terminal(stream)
        {
            // The server can still use the descriptor itself if this fails.
            let _ = fchown(stream, Some(Uid::from_raw(self.uid)), None);
        }
    }
}

/// `/dev/tty` and `/dev/ptmx` are terminals too, but everyone shares those nodes.
fn is_own_terminal(stream: BorrowedFd<'_>) -> bool {
    const SHARED_MAJOR: u32 = 5;
    stream.is_terminal()
        && nix::sys::stat::fstat(stream)
            .is_ok_and(|found| libc::major(found.st_rdev) != SHARED_MAJOR)
}
