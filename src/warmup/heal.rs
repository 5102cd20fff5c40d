//! Repairs damage in MIOpen's files, which MIOpen itself never does.

use super::databases::{self, Depth, with_suffix};
use super::record;
use crate::base::files;
use crate::base::findings::{Advice, Code, Findings};
use crate::cache::Caches;
use crate::cache::state::Lock;
use crate::sys::files::is_locked;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const LOCK_PATIENCE: Duration = Duration::from_secs(2);
/// MIOpen adds a find-db line in several writes, so a fresh cut may be a writer at work.
const WRITER_PATIENCE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
enum Kind {
    Kernels,
    Finds,
}

impl Kind {
    fn is_damaged(self, path: &Path, depth: Depth) -> bool {
        match self {
            Self::Kernels => databases::is_damaged(path, depth),
            Self::Finds => databases::is_cut(path),
        }
    }

    fn repair(self, path: &Path) -> io::Result<()> {
        match self {
            Self::Kernels => move_aside(path),
            Self::Finds => drop_last_line(path),
        }
    }
}

fn damaged(caches: &Caches, depth: Depth) -> Vec<(Kind, PathBuf)> {
    let kernels = databases::of_kernels(caches).into_iter();
    let finds = databases::of_finds(caches).into_iter();
    let mut all: Vec<_> = kernels.map(|path| (Kind::Kernels, path)).collect();
    all.extend(finds.map(|path| (Kind::Finds, path)));
    all.retain(|(kind, path)| kind.is_damaged(path, depth));
    all
}

pub fn report(caches: &Caches, findings: &mut Findings) {
    for (_, path) in damaged(caches, Depth::Deep) {
        let cause = format!("{} is damaged", path.display());
        findings.warning(
            Code::CacheDamaged,
            Advice::new(cause, "`rocm-init warm` repairs it"),
        );
    }
}

/// Tells whether it repaired anything.
pub fn repair(caches: &Caches, depth: Depth, findings: &mut Findings) -> bool {
    let suspects = damaged(caches, depth);
    if suspects.is_empty() {
        return false;
    }
    let _lock = Lock::take(&caches.state(), "heal", Instant::now() + LOCK_PATIENCE);
    let mut has_repaired = false;
    for (kind, path) in suspects {
        wait_for_writer(&path);
        // Another container may have repaired it meanwhile.
        if !kind.is_damaged(&path, depth) {
            continue;
        }
        let shown = path.display();
        match kind.repair(&path) {
            Ok(()) => {
                has_repaired = true;
                let message =
                    format!("{shown} was damaged, and is rebuilt; the old file is {shown}.corrupt");
                findings.warning(Code::CacheHealed, message);
            }
            Err(error) => {
                let cause = format!("{shown} is damaged, and cannot be replaced: {error}");
                let fix = "stop the other containers on this cache, then run `rocm-init warm`";
                findings.problem(Code::CacheDamaged, Advice::new(cause, fix));
            }
        }
    }
    if has_repaired {
        record::forget_all(caches);
    }
    has_repaired
}

fn wait_for_writer(path: &Path) {
    let modified = path.metadata().and_then(|found| found.modified());
    if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < WRITER_PATIENCE)) {
        std::thread::sleep(WRITER_PATIENCE);
    }
}

/// The whole lines are tuning results that took long to get, so they stay.
fn drop_last_line(path: &Path) -> io::Result<()> {
    let text = fs::read(path)?;
    // On a full disk, a working server is worth more than the copy.
    let _ = fs::write(with_suffix(path, ".corrupt"), &text);
    let whole_lines = memchr::memrchr(b'\n', &text).map_or(0, |end| end + 1);
    let file = File::options().write(true).open(path)?;
    file.set_len(whole_lines as u64)
}

fn move_aside(path: &Path) -> io::Result<()> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    while files::open(path).is_ok_and(|(file, _)| is_locked(file) == Ok(true)) {
        if Instant::now() >= deadline {
            return Err(io::Error::other("another process has it open"));
        }
        std::thread::sleep(WRITER_PATIENCE);
    }
    // The database goes last: its old log must never be applied to a new one.
    for suffix in ["-wal", "-shm", "-journal", ""] {
        let kept = with_suffix(path, &format!(".corrupt{suffix}"));
        let _ = fs::remove_file(&kept);
        match fs::rename(with_suffix(path, suffix), kept) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
