//! Removes the cache entries that a kill, a full disk or a power cut left unfinished.
//!
//! JAX and PyTorch's jiterator write in place, and never replace a cut entry. Triton and Numba
//! rename, but without a sync, and fail on one at every start. Each entry is checked once.

#[cfg(test)]
mod tests;

use super::mark::{self, Mark};
use crate::base::findings::{Code, Findings};
use crate::base::{files, text};
use crate::environment::table::{CacheKind, Entries};
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// JAX's own limit needs a package that it does not install, and reads every entry at each write.
const MAX_JAX_BYTES: u64 = 4 << 30;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// How a pickled tuple ends: MEMOIZE and STOP.
const PICKLE_END: &[u8] = b"\x94.";

struct Entry {
    path: PathBuf,
    found: Metadata,
}

impl Entry {
    fn name(&self) -> &str {
        let name = self.path.file_name().and_then(|name| name.to_str());
        name.unwrap_or_default()
    }

    fn written(&self) -> (i64, i64) {
        (self.found.mtime(), self.found.mtime_nsec())
    }
}

pub fn mend(kind: &CacheKind, folder: &Path, findings: &mut Findings) {
    let Some(format) = kind.entries else { return };
    let mark = Mark::read(folder);
    let is_fresh = |entry: &Entry| entry.name() != mark::NAME && mark.precedes(&entry.found);
    let (mut has_changed, mut removed) = (false, 0);
    for group in groups(format, folder) {
        if !group.iter().any(is_fresh) {
            continue;
        }
        has_changed = true;
        let unfinished = match format {
            Entries::Numba => unfinished_of_numba(&group),
            _ if group.iter().any(is_cut) => group.into_iter().map(|entry| entry.path).collect(),
            _ => Vec::new(),
        };
        removed += unfinished.iter().flat_map(fs::remove_file).count();
    }
    if !has_changed {
        return;
    }
    if format == Entries::Jax {
        trim(list(folder), MAX_JAX_BYTES);
    }
    mark.advance();
    if removed > 0 {
        let (files, library) = (text::count(removed, "file"), kind.library);
        let cause = format!("removed {files} of unfinished compiles from the cache of {library}");
        findings.note(Code::CacheMended, cause);
    }
}

fn list(folder: &Path) -> Vec<Entry> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if let Ok(found) = entry.metadata() {
            let path = entry.path();
            entries.push(Entry { path, found });
        }
    }
    entries
}

/// The files that are judged together. Triton has a folder for each kernel, and Numba for each package.
fn groups(format: Entries, folder: &Path) -> impl Iterator<Item = Vec<Entry>> {
    list(folder).into_iter().map(move |entry| match format {
        Entries::Jax | Entries::Elf => vec![entry],
        Entries::Triton | Entries::Numba => list(&entry.path),
    })
}

/// Numba writes a function's index (`F.nbi`), and then the code that it names (`F.N.nbc`). An index
/// that is newer than all of its code may name a file that an earlier compile left.
fn unfinished_of_numba(entries: &[Entry]) -> Vec<PathBuf> {
    let mut unfinished = Vec::new();
    for index in entries {
        let Some(function) = index.name().strip_suffix("nbi") else {
            continue;
        };
        let is_its_code =
            |entry: &&Entry| entry.name().starts_with(function) && entry.name().ends_with(".nbc");
        let mut files: Vec<&Entry> = entries.iter().filter(is_its_code).collect();
        let is_complete = files.iter().any(|code| code.written() >= index.written());
        files.push(index);
        if !is_complete || files.iter().any(|file| is_cut(file)) {
            unfinished.extend(files.iter().map(|file| file.path.clone()));
        }
    }
    unfinished
}

/// Removes JAX's least recently read entries until the rest fit.
fn trim(mut entries: Vec<Entry>, max_bytes: u64) {
    entries.retain(|entry| entry.name().ends_with("-cache"));
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.found.atime()));
    let mut bytes = 0;
    for entry in entries {
        bytes += entry.found.len();
        if bytes > max_bytes {
            let _ = fs::remove_file(entry.path);
        }
    }
}

/// False for a file of an unknown format, and for one that cannot be opened.
fn is_cut(entry: &Entry) -> bool {
    if !entry.found.is_file() {
        return false;
    }
    let Ok((file, found)) = files::open(&entry.path) else {
        return false;
    };
    let (name, length) = (entry.name(), found.len());
    if name.ends_with("-cache") {
        !is_whole_stream(file)
    } else if name.ends_with(".json") {
        // Python also writes `Infinity`, which a strict parser would refuse.
        !ends_with(&file, length, b"}")
    } else if name.ends_with(".nbi") || name.ends_with(".nbc") {
        !ends_with(&file, length, PICKLE_END)
    } else {
        is_cut_elf(&file, length)
    }
}

fn ends_with(file: &File, length: u64, ending: &[u8]) -> bool {
    let mut end = vec![0; ending.len()];
    let offset = length.saturating_sub(ending.len() as u64);
    file.read_exact_at(&mut end, offset).is_ok() && end == ending
}

/// JAX compresses with zstd if it can, else with zlib.
fn is_whole_stream(file: File) -> bool {
    let mut reader = BufReader::new(file);
    let is_zstd = |start: &[u8]| start.starts_with(&ZSTD_MAGIC);
    if reader.fill_buf().is_ok_and(is_zstd) {
        let decoder = ruzstd::decoding::StreamingDecoder::new(reader);
        return decoder.is_ok_and(|mut decoder| io::copy(&mut decoder, &mut io::sink()).is_ok());
    }
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let mut discarded = vec![0; 64 << 10];
    while let Ok(input) = reader.fill_buf() {
        let step = inflate(&mut state, input, &mut discarded, MZFlush::None);
        reader.consume(step.bytes_consumed);
        if step.status != Ok(MZStatus::Ok) {
            return step.status == Ok(MZStatus::StreamEnd);
        }
    }
    false
}

/// Linkers put the section table last.
fn is_cut_elf(file: &File, length: u64) -> bool {
    use object::{LittleEndian, elf::FileHeader64};
    let mut start = [0; size_of::<FileHeader64<LittleEndian>>()];
    if file.read_exact_at(&mut start, 0).is_err() {
        return length == 0 || start.starts_with(&object::elf::ELFMAG);
    }
    let Ok((header, _)) = object::from_bytes::<FileHeader64<LittleEndian>>(&start) else {
        return false;
    };
    let sections = u64::from(header.e_shnum.get(LittleEndian));
    let table = sections * u64::from(header.e_shentsize.get(LittleEndian));
    let end = header.e_shoff.get(LittleEndian).saturating_add(table);
    header.e_ident.magic == object::elf::ELFMAG && end > length
}
