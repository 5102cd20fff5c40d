//! The frameworks in a Python that are built for ROCm.

use super::elf::Elf;
use super::frameworks::{self, Framework, RocmBuild, Row};
use super::python::{Python, read_text};
use super::torch::{Torch, TorchBuild};
use crate::base::files;
use std::path::{Path, PathBuf};

/// A framework that is built for ROCm, and its GPU libraries.
pub struct Installed {
    pub framework: Framework,
    pub libraries: Vec<PathBuf>,
}

/// In the table's order.
pub fn find(python: &Python, torch: Option<&Torch>) -> Vec<Installed> {
    let rows = frameworks::TABLE.iter();
    rows.filter_map(|row| rocm_build_of(row, python, torch))
        .collect()
}

fn rocm_build_of(row: &Row, python: &Python, torch: Option<&Torch>) -> Option<Installed> {
    let package = row.package?;
    let site = match row.framework {
        // An earlier folder of that name may be the remains of an uninstall.
        Framework::PyTorch => torch?.folder.parent()?,
        _ => python
            .sites
            .iter()
            .find(|site| files::exists(site.join(package)))?,
    };
    let patterns = row.libraries.iter();
    let libraries: Vec<_> = patterns
        .filter_map(|pattern| first_match(site, pattern))
        .collect();
    let is_for_rocm = match row.rocm_build {
        RocmBuild::HasLibraries => !libraries.is_empty(),
        RocmBuild::NeedsHip => libraries.iter().any(|path| needs_hip(path)),
        RocmBuild::Says(file, text) => read_text(&site.join(package).join(file))?.contains(text),
        RocmBuild::LikeTorch => torch.is_none_or(|torch| torch.build == TorchBuild::Rocm),
    };
    is_for_rocm.then_some(Installed {
        framework: row.framework,
        libraries,
    })
}

fn needs_hip(library: &Path) -> bool {
    let links = Elf::open(library).and_then(|elf| elf.links());
    let needed = links.unwrap_or_default().needed;
    needed.iter().any(|name| name.starts_with("libamdhip64"))
}

/// A file under `folder` by a pattern, of which each part may have one `*`.
fn first_match(folder: &Path, pattern: &str) -> Option<PathBuf> {
    let mut path = folder.to_owned();
    for part in pattern.split('/') {
        match part.split_once('*') {
            Some((start, end)) => {
                let names = files::names_starting(&path, start);
                path.push(names.iter().rfind(|name| name.ends_with(end))?);
            }
            None => path.push(part),
        }
    }
    files::exists(&path).then_some(path)
}
