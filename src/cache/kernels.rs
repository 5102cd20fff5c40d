//! Gives each MIOpen build a kernel folder of its own. MIOpen would reuse another build's binaries.

use crate::base::files;
use std::io;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The ends of a library hold its build id and its section table.
const END_BYTES: usize = 4096;

pub fn build_name(library: Option<&Path>) -> String {
    library
        .and_then(|library| fingerprint(library).ok())
        .map_or("unknown".into(), |hash| format!("{hash:016x}"))
}

fn fingerprint(library: &Path) -> io::Result<u64> {
    let (file, metadata) = files::open(library)?;
    let mut ends = [0; 2 * END_BYTES];
    let (head, tail) = ends.split_at_mut(END_BYTES);
    file.read_at(head, 0)?;
    file.read_at(tail, metadata.len().saturating_sub(END_BYTES as u64))?;
    Ok(xxh3_64_with_seed(&ends, metadata.len()))
}

/// The folder for this build in MIOpen's default place. One that the build filled by itself stays
/// in use, and a symlink remembers it, because finding it means searching the library.
pub fn in_default_place(
    parent: &Path,
    build: &str,
    library: Option<&Path>,
    may_write: bool,
) -> PathBuf {
    let own = parent.join(build);
    let Some(library) = library else { return own };
    match own.read_link() {
        Ok(adopted) => return parent.join(adopted),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return own,
        Err(_) => {}
    }
    let names = files::names(parent);
    let is_taken = |version: &str| {
        names.iter().any(|name| {
            parent
                .join(name)
                .read_link()
                .is_ok_and(|to| to == Path::new(version))
        })
    };
    let mut versions = names
        .iter()
        .filter(|name| super::is_version(name) && !is_taken(name));
    let Some(version) = versions
        .find(|name| files::contains(library, format!("MIOpen version {name}\0").as_bytes()))
    else {
        return own;
    };
    if may_write {
        // Without the link, the next start only searches again.
        let _ = symlink(version, &own);
    }
    parent.join(version)
}
