//! What `/proc` says of processes.

use crate::base::files;
use std::path::Path;

pub struct Process {
    pub pid: i32,
    /// In clock ticks since the boot. With the pid, it names one process for good.
    pub started: u64,
    pub is_zombie: bool,
    ignored_signals: u64,
}

impl Process {
    pub fn own() -> Option<Self> {
        Self::parse(&files::read("/proc/self/stat").ok()?)
    }

    pub fn read(pid: i32) -> Option<Self> {
        Self::parse(&files::read(format!("/proc/{pid}/stat")).ok()?)
    }

    /// See proc_pid_stat(5). The name in brackets may hold anything, so fields count from its end.
    fn parse(stat: &str) -> Option<Self> {
        let after_name: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let field = |number: usize| after_name.get(number - 3).copied();
        Some(Self {
            pid: stat.split_once(' ')?.0.parse().ok()?,
            is_zombie: field(3)? == "Z",
            started: field(22)?.parse().ok()?,
            ignored_signals: field(33)?.parse().ok()?,
        })
    }

    pub fn ignores(&self, signal: i32) -> bool {
        self.ignored_signals >> (signal - 1) & 1 == 1
    }
}

/// The pids of all other processes.
pub fn all_but_own() -> Vec<i32> {
    let own = std::process::id().cast_signed();
    let names = files::names(Path::new("/proc"));
    names
        .iter()
        .filter_map(|name| name.parse().ok())
        .filter(|&pid| pid != own)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::Process;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::base::property_config())]

        #[test]
        fn no_name_can_forge_a_field(name in "[a-zZ() 0-9\n]{0,15}", started: u64) {
            let (before, between) = ("0 ".repeat(18), "0 ".repeat(10));
            let stat = format!("7 ({name}) S {before}{started} {between}2 0 0\n");
            let process = Process::parse(&stat).unwrap();
            prop_assert_eq!((process.pid, process.started, process.is_zombie), (7, started, false));
            prop_assert!(process.ignores(libc::SIGINT) && !process.ignores(libc::SIGHUP));
        }
    }
}
