//! What the container is running out of. ROCm reports none of these as what they are.

use crate::base::files;
use crate::base::findings::Advice;
use nix::sys::statvfs::statvfs;
use std::path::Path;

/// A compile unpacks several MiB of headers. It removes them when it fails, so the disk is never
/// found quite full.
const MIN_FREE_BYTES: u64 = 32 << 20;
const MIN_FREE_INODES: u64 = 256;
/// HIP starts several threads, and each counts as a process.
const MIN_FREE_PIDS: u64 = 16;

/// The likely cause of a failure that has just happened, in a program that writes to `folders`.
pub fn find(folders: &[&Path]) -> Option<Advice> {
    let full_disk = folders.iter().find_map(|folder| disk(folder));
    full_disk.or_else(pids).or_else(memory)
}

fn disk(folder: &Path) -> Option<Advice> {
    let found = folder.ancestors().find_map(|path| statvfs(path).ok())?;
    let bytes = found
        .blocks_available()
        .saturating_mul(found.fragment_size());
    // A file system without a limit states a total of 0.
    let left = if found.blocks() > 0 && bytes < MIN_FREE_BYTES {
        format!("{} KiB", bytes >> 10)
    } else if found.files() > 0 && found.files_available() < MIN_FREE_INODES {
        format!("{} inodes", found.files_available())
    } else {
        return None;
    };
    Some(Advice::new(
        format!("{} has only {left} free", folder.display()),
        "free some space there, or make it larger",
    ))
}

fn pids() -> Option<Advice> {
    let number = |name| cgroup_file("pids", name)?.trim().parse::<u64>().ok();
    let limit = number("pids.max")?;
    let free = limit.saturating_sub(number("pids.current")?);
    (free < MIN_FREE_PIDS).then(|| {
        Advice::new(
            format!("the container may have only {limit} processes and threads"),
            "raise its pids limit",
        )
    })
}

fn memory() -> Option<Advice> {
    let events = cgroup_file("memory", "memory.events")
        .or_else(|| cgroup_file("memory", "memory.oom_control"))?;
    let kills = events
        .lines()
        .find_map(|line| line.strip_prefix("oom_kill "))?;
    (kills != "0").then(|| {
        Advice::new(
            "the container has run out of memory",
            "raise its memory limit",
        )
    })
}

/// Version 1 of cgroups has a folder for each controller.
fn cgroup_file(controller: &str, name: &str) -> Option<String> {
    files::read(format!("/sys/fs/cgroup/{name}"))
        .or_else(|_| files::read(format!("/sys/fs/cgroup/{controller}/{name}")))
        .ok()
}
