//! The record of the container's start, through which `health`, `doctor` and the other subcommands
//! learn its flags and command. It holds the working folder and the arguments, each ended by NUL.
//!
//! PID 1's own command line would not do: it belongs to the server's user, who can rewrite it.

use crate::host::live_file::LiveFile;
use crate::host::processes::Process;
use crate::host::{self, trusted_path};
use nix::unistd::{geteuid, getpid, getppid, getsid};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

const KIND: &str = "start";
/// An engine gives each container a new `/dev` in memory, which is writable on a read-only root.
const ROOTS_FOLDERS: [&str; 2] = ["/dev", "/run"];

pub struct StartRecord {
    pub working_folder: PathBuf,
    /// Those after the program's name.
    pub arguments: Vec<OsString>,
}

impl StartRecord {
    /// Records this start, if it is the container's own.
    pub fn write() {
        let is_pid_1 = getpid().as_raw() == 1;
        if !is_pid_1 && (!leads_a_container() || Self::read().is_some()) {
            return;
        }
        let (Some(file), Some(process)) = (LiveFile::named(KIND), Process::own()) else {
            return;
        };
        let working_folder = std::env::current_dir()
            .unwrap_or("/".into())
            .into_os_string();
        let mut content = Vec::new();
        for word in [working_folder]
            .into_iter()
            .chain(std::env::args_os().skip(1))
        {
            content.extend(word.into_vec());
            content.push(0);
        }
        // Inside the container, every user can see a command line anyway.
        let write_in = |folder: &&str| {
            !is_hosts_dev(folder) && file.write(folder, 0o644, &process, &content).is_ok()
        };
        let is_written = if geteuid().is_root() {
            ROOTS_FOLDERS.iter().any(write_in)
        } else {
            file.publish(&process, &content)
        };
        if !is_written {
            tracing::debug!(
                "cannot record this start, so health and doctor will not see its flags"
            );
        }
    }

    /// The running start's record. Root trusts only what root wrote.
    pub fn read() -> Option<Self> {
        let file = LiveFile::named(KIND)?;
        let mut content = ROOTS_FOLDERS
            .iter()
            .find_map(|folder| file.read(folder, trusted_path::is_roots_alone));
        if content.is_none() && !geteuid().is_root() {
            content = file.find_own();
        }
        let content = content?;
        let words = content.strip_suffix(&[0])?.split(|&byte| byte == 0);
        let mut words = words.map(|word| OsString::from_vec(word.to_vec()));
        Some(Self {
            working_folder: words.next()?.into(),
            arguments: words.collect(),
        })
    }

    /// Goes to the start's working folder, where its relative paths begin.
    pub fn enter_working_folder(&self) {
        // Only a path without a planted symlink, since `user-from` may be relative to it.
        if let Ok(found) = trusted_path::resolve(&self.working_folder)
            && found.exists()
        {
            let _ = nix::unistd::fchdir(&found.handle);
        }
    }
}

/// Whether the engine, or the container's own init or script, started this process.
fn leads_a_container() -> bool {
    (getppid().as_raw() <= 1 || getsid(None) == Ok(getpid())) && host::is_container()
}

/// In a `/dev` that a runtime has made, `ptmx` is a symlink.
fn is_hosts_dev(folder: &str) -> bool {
    folder == "/dev" && !Path::new("/dev/ptmx").is_symlink()
}
