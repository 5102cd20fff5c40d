//! MIOpen's two folders. Each build gets its own kernels, since it would reuse another's binaries.

use super::settle::{CacheDir, provide_or_replace};
use crate::base::files;
use crate::base::findings::{Advice, Code, Findings};
use crate::environment::Environment;
use crate::folders::Folders;
use crate::host::mounts;
use std::io;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const DATABASE: &str = "MIOPEN_USER_DB_PATH";
pub const KERNELS: &str = "MIOPEN_CUSTOM_CACHE_DIR";
const HOME_DATABASE: &str = ".config/miopen";
const HOME_KERNELS: &str = ".cache/miopen";
/// Each variable, and MIOpen's own place for it in the home.
pub const DEFAULTS: [(&str, &str); 2] = [(DATABASE, HOME_DATABASE), (KERNELS, HOME_KERNELS)];

const DATABASE_FOLDER: &str = "miopen/db";
/// In `cache-dir`, the parent of each build's kernels.
pub const KERNELS_FOLDER: &str = "miopen/kernels";
/// The ends of a library hold its build id and its section table.
const END_BYTES: usize = 4096;

pub struct Miopen {
    pub database: PathBuf,
    pub kernels: PathBuf,
    pub build: String,
}

pub fn settle(
    library: Option<&Path>,
    cache_dir: Option<&CacheDir>,
    folders: &mut Folders<'_>,
    environment: &mut Environment,
    findings: &mut Findings,
) -> Miopen {
    let build = match library.map(fingerprint) {
        Some(Ok(hash)) => format!("{hash:016x}"),
        _ => "unknown".into(),
    };
    let kernels_folder = format!("{KERNELS_FOLDER}/{build}");
    let home = environment.path("HOME").unwrap_or("/".into());
    let (database, kernels) = match parent(cache_dir, &home, folders, environment, findings) {
        Some(parent) => (parent.join(DATABASE_FOLDER), parent.join(&kernels_folder)),
        None => {
            let default = home.join(HOME_KERNELS);
            let kernels = in_default_place(&default, &build, library, folders.creates());
            (home.join(HOME_DATABASE), kernels)
        }
    };
    let mut place = |variable, ours: PathBuf, name: &str| {
        if environment.path(variable).is_none() {
            environment.set(variable, &ours, "a writable cache");
        }
        provide_or_replace(variable, name, false, folders, environment)
    };
    Miopen {
        database: place(DATABASE, database, DATABASE_FOLDER),
        kernels: place(KERNELS, kernels, &kernels_folder),
        build,
    }
}

/// The folder that holds `miopen/`, or `None` for MIOpen's own places in the home.
///
/// SQLite is not safe on a network file system. MIOpen moves away from one, but not once its
/// variables are set (`binary_cache.cpp`), so that is done here.
fn parent(
    cache_dir: Option<&CacheDir>,
    home: &Path,
    folders: &mut Folders<'_>,
    environment: &Environment,
    findings: &mut Findings,
) -> Option<PathBuf> {
    if let Some(cache_dir) = cache_dir {
        let has_no_say = environment.get(DATABASE).is_some() && environment.get(KERNELS).is_some();
        if !cache_dir.is_on_network || has_no_say {
            return Some(cache_dir.path.clone());
        }
        let shown = cache_dir.path.display();
        let fix = "put cache-dir on a local disk";
        // Tuning results that are there already must stay in use.
        if files::exists(cache_dir.path.join(DATABASE_FOLDER)) {
            let cause = format!(
                "{shown} is on a network file system, where MIOpen's databases can be damaged"
            );
            findings.warning(Code::CacheOnNetwork, Advice::new(cause, fix));
            return Some(cache_dir.path.clone());
        }
        let cause = format!(
            "{shown} is on a network file system, so the caches that are not safe there, such as MIOpen's, stay in the container"
        );
        findings.note(Code::CacheOnNetwork, Advice::new(cause, fix));
    }
    if !mounts::is_on_network(&home.join(HOME_KERNELS)) {
        return None;
    }
    let mut local = folders.private("miopen", false)?;
    local.pop();
    if cache_dir.is_none() {
        let (home, shown) = (home.display(), local.display());
        let cause = format!("{home} is on a network file system, so MIOpen's cache is in {shown}");
        findings.note(Code::CacheOnNetwork, cause);
    }
    Some(local)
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
fn in_default_place(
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
    let Some(version) = unadopted_version(parent, library) else {
        return own;
    };
    let adopted = parent.join(&version);
    if may_write {
        // Newer builds append their version to the variable. This leads them back to the same files.
        let _ = symlink(".", adopted.join(&version));
        // Without this link, the next start only searches again.
        let _ = symlink(&version, &own);
    }
    adopted
}

/// The folder in `parent` that is named after this library's version, unless another build has it.
fn unadopted_version(parent: &Path, library: &Path) -> Option<String> {
    let names = files::names(parent);
    let links = names.iter().map(|name| parent.join(name).read_link());
    let adopted: Vec<PathBuf> = links.flatten().collect();
    names.into_iter().find(|name| {
        is_version(name)
            && !adopted.contains(&PathBuf::from(name))
            && files::contains(library, format!("MIOpen version {name}\0").as_bytes())
    })
}

/// Whether MIOpen or rocm-init made an entry of this name in one of MIOpen's folders.
pub fn is_own_name(name: &str) -> bool {
    let is_kernels = name.starts_with("gfx") && name.contains(".ukdb");
    is_kernels
        || is_tuning_result(name)
        || is_version(name)
        || ["miopen-lockfiles", super::OWN_FOLDER].contains(&name)
}

pub fn is_tuning_result(name: &str) -> bool {
    name.starts_with("gfx") && (name.contains(".ufdb") || name.contains(".udb"))
}

/// Whether a folder is named like `3.5.1.` or `3.4.0.a1b2c3d`.
pub fn is_version(name: &str) -> bool {
    let parts: Vec<_> = name.splitn(4, '.').collect();
    parts.len() == 4 && parts[..3].iter().all(|part| part.parse::<u16>().is_ok())
}
