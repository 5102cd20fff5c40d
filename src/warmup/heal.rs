//! Finds damage in MIOpen's files, which MIOpen itself never repairs, and moves it aside.

use super::Code;
use super::sqlite::{Database, Value};
use crate::base::files;
use crate::base::findings::{Advice, Findings};
use crate::cache::state::Lock;
use crate::cache::{self, Caches};
use crate::sys::files::is_locked;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const LOCK_PATIENCE: Duration = Duration::from_secs(2);
/// MIOpen adds a find-db line in several writes, so a fresh cut may be a writer at work.
const WRITER_PATIENCE: Duration = Duration::from_millis(50);
const MAX_KERNEL_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Each file's header, size and last line.
    Quick,
    /// Every kernel's checksum too.
    Deep,
}

/// Newer builds of MIOpen keep their databases in a subfolder named after their version.
pub fn kernel_databases(caches: &Caches) -> Vec<PathBuf> {
    let names = files::names(&caches.kernels);
    let versions = names
        .iter()
        .filter(|name| cache::is_version(name))
        .map(|name| caches.kernels.join(name));
    let nested = versions.flat_map(|folder| {
        files::names(&folder)
            .into_iter()
            .map(move |name| folder.join(name))
    });
    let all = names
        .iter()
        .map(|name| caches.kernels.join(name))
        .chain(nested);
    all.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "ukdb")
    })
    .collect()
}

pub fn find_databases(caches: &Caches) -> Vec<PathBuf> {
    let names = files::names(&caches.database)
        .into_iter()
        .filter(|name| name.ends_with(".ufdb.txt"));
    names.map(|name| caches.database.join(name)).collect()
}

/// Tells whether it repaired anything. Without `repair`, it only reports.
pub fn run(caches: &Caches, depth: Depth, repair: bool, findings: &mut Findings) -> bool {
    let is_damaged = |path: &Path| {
        if is_find_database(path) {
            is_cut(path)
        } else {
            !is_sound(path, depth)
        }
    };
    let mut suspects = kernel_databases(caches);
    suspects.extend(find_databases(caches));
    suspects.retain(|path| is_damaged(path));
    if suspects.is_empty() {
        return false;
    } else if !repair {
        for path in suspects {
            findings.warning(
                Code::CacheDamaged,
                Advice::new(
                    format!("{} is damaged", path.display()),
                    "`rocm-init warm` repairs it",
                ),
            );
        }
        return false;
    }
    let _lock = Lock::take(&caches.state(), "heal", Instant::now() + LOCK_PATIENCE);
    let mut repaired = false;
    for path in suspects {
        if is_find_database(&path)
            && path
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < WRITER_PATIENCE))
        {
            std::thread::sleep(WRITER_PATIENCE);
        }
        // Another container may have repaired it meanwhile.
        if !is_damaged(&path) {
            continue;
        }
        let shown = path.display();
        match if is_find_database(&path) {
            drop_last_line(&path)
        } else {
            move_aside(&path)
        } {
            Ok(()) => {
                repaired = true;
                findings.warning(
                    Code::CacheHealed,
                    format!("{shown} was damaged, and is rebuilt; the old file is {shown}.corrupt"),
                );
            }
            Err(error) => {
                let fix = "stop the other containers on this cache, then run `rocm-init warm`";
                findings.problem(
                    Code::CacheDamaged,
                    Advice::new(
                        format!("{shown} is damaged, and cannot be replaced: {error}"),
                        fix,
                    ),
                );
            }
        }
    }
    if repaired {
        super::record::forget_all(caches);
    }
    repaired
}

fn is_find_database(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "txt")
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn is_cut(path: &Path) -> bool {
    let mut last = [b'\n'];
    let _ = files::open(path)
        .map(|(file, metadata)| file.read_at(&mut last, metadata.len().saturating_sub(1)));
    last != [b'\n']
}

/// The whole lines are tuning results that took long to get, so they stay.
fn drop_last_line(path: &Path) -> io::Result<()> {
    let text = fs::read(path)?;
    // On a full disk, a working server is worth more than the copy.
    let _ = fs::write(with_suffix(path, ".corrupt"), &text);
    File::options()
        .write(true)
        .open(path)?
        .set_len(memchr::memrchr(b'\n', &text).map_or(0, |end| end as u64 + 1))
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
        fs::rename(with_suffix(path, suffix), kept).or_else(|error| {
            if error.kind() == io::ErrorKind::NotFound {
                Ok(())
            } else {
                Err(error)
            }
        })?;
    }
    Ok(())
}

fn is_sound(path: &Path, depth: Depth) -> bool {
    let log = with_suffix(path, "-wal");
    // MIOpen starts an empty file afresh, and one that cannot be read is not known to be damaged.
    let Some((file, metadata)) = files::open(path)
        .ok()
        .filter(|(_, metadata)| metadata.len() > 0)
    else {
        return true;
    };
    let log_before = files::stamp(&log);
    let checked = Database::open(file, metadata.len()).and_then(|mut database| {
        database.is_whole(&log).then_some(())?;
        if depth == Depth::Deep {
            each_kernel(database, path, &mut is_intact)
        } else {
            Some(())
        }
    });
    // A writer at work makes a sound file look torn.
    checked.is_some()
        || (files::stamp(path), files::stamp(&log))
            != (Some(files::stamp_of(&metadata)), log_before)
}

fn open(path: &Path) -> Option<Database> {
    files::open(path)
        .ok()
        .and_then(|(file, metadata)| Database::open(file, metadata.len()))
}

/// Walks every table and index, and shows the rows of `kern_db` to `visit`.
fn each_kernel(
    mut database: Database,
    path: &Path,
    visit: &mut dyn FnMut(&[Value<'_>]) -> Option<()>,
) -> Option<()> {
    database.read_log(&with_suffix(path, "-wal"));
    database.walk(1, &mut |schema| match schema {
        [_, Value::Bytes(b"kern_db"), _, Value::Integer(root), ..] => database.walk(*root, visit),
        [_, _, _, Value::Integer(root @ 1..), ..] => database.walk(*root, &mut |_| Some(())),
        _ => Some(()),
    })
}

/// MIOpen stores each kernel with the MD5 of its bytes, compressed unless the stated size is 0.
fn is_intact(row: &[Value<'_>]) -> Option<()> {
    let [
        _,
        _,
        _,
        Value::Bytes(blob),
        Value::Bytes(hash),
        Value::Integer(size),
    ] = row
    else {
        return (row.len() != 6).then_some(());
    };
    let mut digest = md5::Context::new();
    match size {
        0 => digest.consume(blob),
        _ => drop(
            io::copy(
                &mut bzip2::read::BzDecoder::new(*blob).take(MAX_KERNEL_BYTES),
                &mut digest,
            )
            .ok()?,
        ),
    }
    (format!("{:x}", digest.finalize()).as_bytes() == *hash).then_some(())
}

pub fn count_kernels(caches: &Caches) -> usize {
    let mut count = 0;
    for path in kernel_databases(caches) {
        open(&path).and_then(|database| {
            each_kernel(database, &path, &mut |_| {
                count += 1;
                Some(())
            })
        });
    }
    count
}
