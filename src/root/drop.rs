//! The drop from root.

use super::{Identity, Root};
use crate::environment::Environment;
use crate::host::{self, nodes::DeviceNode};
use crate::sys::capabilities;
use anyhow::{Context as _, Result};
use nix::sys::stat::{Mode, fstat, umask};
use nix::sys::statfs::fstatfs;
use nix::unistd::{Gid, Uid, fchown, getegid, setgroups, setresgid, setresuid};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};

const PIPEFS: i64 = 0x5049_5045;

/// The proof that the drop is done. Only [`Root::drop_to`] makes one.
pub struct User {
    identity: Identity,
    nodes: Vec<DeviceNode>,
}

impl User {
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The device nodes whose groups were considered.
    pub fn nodes(&self) -> &[DeviceNode] {
        &self.nodes
    }
}

impl Root {
    /// Lets the user reopen `/dev/stdout` and its kin.
    pub fn hand_over_streams(&self) {
        if !self.identity.drops() {
            return;
        }
        for stream in [
            io::stdin().as_fd(),
            io::stdout().as_fd(),
            io::stderr().as_fd(),
        ] {
            if is_anonymous_pipe(stream) || is_containers_terminal(stream) {
                // The server can still use the descriptor itself if this fails.
                let _ = fchown(stream, Some(Uid::from_raw(self.identity.uid)), None);
            }
        }
    }

    /// Makes this process the final user, for good, and names that user in the environment.
    pub fn drop_to(self, environment: &mut Environment) -> Result<User> {
        let Self { identity, nodes } = self;
        identity
            .change_ids()
            .with_context(|| format!("cannot become {identity}"))?;
        if let Some(mask) = identity.umask {
            umask(Mode::from_bits_truncate(mask));
        }
        let name = identity.name.clone().unwrap_or(identity.uid.to_string());
        for variable in ["USER", "LOGNAME"] {
            if identity.drops() || identity.name.is_some() || environment.path(variable).is_none() {
                environment.set(variable, &name, "the final user");
            }
        }
        Ok(User { identity, nodes })
    }
}

impl Identity {
    fn change_ids(&self) -> nix::Result<()> {
        let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
        if self.sets_groups {
            let groups: Vec<_> = self.groups.iter().copied().map(Gid::from_raw).collect();
            setgroups(&groups)?;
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
}

/// A named FIFO is a file of someone's.
fn is_anonymous_pipe(stream: BorrowedFd<'_>) -> bool {
    fstatfs(stream).is_ok_and(|found| found.filesystem_type().0 == PIPEFS)
}

/// Outside a container, a terminal is a person's, and outlives the command.
fn is_containers_terminal(stream: BorrowedFd<'_>) -> bool {
    /// `/dev/tty` and `/dev/ptmx`, which everyone shares.
    const SHARED_MAJOR: u32 = 5;
    stream.is_terminal()
        && fstat(stream).is_ok_and(|found| libc::major(found.st_rdev) != SHARED_MAJOR)
        && host::is_container()
}
