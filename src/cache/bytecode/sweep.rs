//! Outdates the bytecode in the prefix that trusts its source's mtime.

use super::CHECKED_BY_HASH;
use anyhow::Result;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const FLAGS_OFFSET: u64 = 4;

pub fn run(prefix: &Path, except: &[PathBuf]) -> Result<()> {
    for path in find(prefix, except)? {
        outdate(&path).or_else(|_| fs::remove_file(&path))?;
    }
    Ok(())
}

/// The files that are not checked by hash, in all of the prefix but the folders in `except`.
pub fn find(prefix: &Path, except: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let mut unchecked = Vec::new();
    let mut folders = vec![prefix.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (path, kind) = (entry.path(), entry.file_type()?);
            let is_bytecode = path.extension().is_some_and(|end| end == "pyc");
            if kind.is_dir() && !except.contains(&path) {
                folders.push(path);
            } else if kind.is_file() && is_bytecode && !is_checked(&path) {
                unchecked.push(path);
            }
        }
    }
    Ok(unchecked)
}

fn is_checked(path: &Path) -> bool {
    let mut flags = [0; 4];
    let read = File::open(path).and_then(|file| file.read_exact_at(&mut flags, FLAGS_OFFSET));
    read.is_ok() && flags == CHECKED_BY_HASH
}

/// With the new flags, Python reads the mtime and size as a hash, which does not match.
fn outdate(path: &Path) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(path)?;
    file.write_all_at(&CHECKED_BY_HASH, FLAGS_OFFSET)
}
