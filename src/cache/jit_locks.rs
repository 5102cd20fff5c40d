//! The lock files of builds that were killed. The next build would wait for them for ever.

use super::glob;
use super::keys::FolderKey;
use super::usage::Usage;
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::environment::table::CacheKind;
use std::fs;
use std::path::{Path, PathBuf};

fn find(kind: &CacheKind, folder: &Path) -> Vec<PathBuf> {
    let patterns = kind.locks.iter();
    patterns
        .flat_map(|pattern| glob::find(folder, pattern))
        .collect()
}

/// If no other container uses the folder, no build is running, so every lock is stale.
pub fn clear_if_alone(
    kind: &CacheKind,
    folder: &Path,
    key: FolderKey,
    usage: &Usage,
    findings: &mut Findings,
) {
    let locks = find(kind, folder);
    if locks.is_empty() {
        return;
    }
    let remove = || locks.iter().flat_map(fs::remove_file).count();
    if let Some(removed @ 1..) = usage.if_alone(key, remove) {
        let (locks, library) = (text::count(removed, "stale lock"), kind.library);
        findings.note(Code::CacheMended, format!("removed {locks} of {library}"));
    }
}

/// Names the locks that are there.
pub fn report(kind: &CacheKind, folder: &Path, findings: &mut Findings) {
    let locks = find(kind, folder);
    if locks.is_empty() {
        return;
    }
    let paths = text::join(locks.iter().map(|lock| lock.display()), ", ");
    let cause = format!(
        "a build of {} is running or was killed, and another may wait for its lock: {}",
        kind.library,
        text::excerpt(&paths)
    );
    let fix = "if the server hangs and nothing else is building, remove the lock";
    findings.warning(Code::CompileLock, Advice::new(cause, fix));
}
