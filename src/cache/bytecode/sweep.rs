//! Turns into stubs the bytecode that trusts its source's mtime, and that which is cut short.

use super::marshal::{self, HEADER_BYTES};
use super::{CHECKED_BY_HASH, NO_HASH};
use crate::cache::mark::Mark;
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const FLAGS_OFFSET: usize = 4;

pub fn run(prefix: &Path) -> io::Result<()> {
    let mark = Mark::read(prefix);
    let written = written_since(prefix, &mark)?;
    if written.is_empty() {
        return Ok(());
    }
    for path in written.iter().filter(|path| !is_sound(path)) {
        make_stub(path).or_else(|_| fs::remove_file(path))?;
    }
    mark.advance();
    Ok(())
}

/// Whether a sweep would change nothing.
pub fn is_needless(prefix: &Path) -> bool {
    let written = written_since(prefix, &Mark::read(prefix));
    written.is_ok_and(|written| written.iter().all(|path| is_sound(path)))
}

fn written_since(prefix: &Path, mark: &Mark) -> io::Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    let mut folders = vec![prefix.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let kind = entry.file_type()?;
            if kind.is_dir() {
                folders.push(entry.path());
            } else if kind.is_file()
                && entry.file_name().as_encoded_bytes().ends_with(b".pyc")
                && entry.metadata().is_ok_and(|file| mark.precedes(&file))
            {
                written.push(entry.path());
            }
        }
    }
    Ok(written)
}

fn is_sound(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    let Some(after_magic) = bytes.get(FLAGS_OFFSET..HEADER_BYTES) else {
        return false;
    };
    let is_stub = after_magic.ends_with(&NO_HASH);
    after_magic.starts_with(&CHECKED_BY_HASH) && (is_stub || !marshal::is_cut(&bytes))
}

/// It keeps the magic number. A file that has lost even that is compiled twice.
fn make_stub(path: &Path) -> io::Result<()> {
    let header = [&CHECKED_BY_HASH[..], &NO_HASH].concat();
    let file = OpenOptions::new().write(true).open(path)?;
    file.write_all_at(&header, FLAGS_OFFSET as u64)
}
