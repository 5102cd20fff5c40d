//! The targets that an image has kernels for.

use super::python::Torch;
use crate::base::files;
use crate::base::gfx::Gfx;
use crate::environment::Environment;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Where rocBLAS looks for its kernels, from its own folder.
const TENSILE_FOLDERS: [&str; 5] = [
    "../../Tensile/library",
    "library",
    "../rocblas/library",
    "../Tensile/library",
    "rocblas/library",
];

/// One library's folder of kernels.
struct Source {
    folder: PathBuf,
    /// What comes before and after the target, in the usual name of a file.
    pattern: (&'static str, &'static str),
    listed: OnceCell<BTreeSet<String>>,
}

/// A target counts only if every source has it.
pub struct Targets(Vec<Source>);

impl Targets {
    pub fn find(rocblas: Option<&Path>, torch: Option<&Torch>, environment: &Environment) -> Self {
        // rocBLAS may be a symlink into a versioned tree.
        let real = rocblas.and_then(|library| {
            if library.is_symlink() {
                library.canonicalize().ok()
            } else {
                Some(library.to_owned())
            }
        });
        let folders = || {
            rocblas
                .into_iter()
                .chain(real.as_deref())
                .filter_map(Path::parent)
        };
        let tensile = environment
            .path("ROCBLAS_TENSILE_LIBPATH")
            .or_else(|| folders().find_map(tensile_folder));
        let blas_packs = folders()
            .map(|folder| folder.join("../.kpack"))
            .find(|folder| files::exists(folder));
        let torch_packs = torch
            .map(|torch| torch.folder.join(".kpack"))
            .filter(|folder| files::exists(folder));
        let sources = [
            (tensile, ("TensileLibrary_lazy_", ".dat")),
            (blas_packs, ("blas_lib_", ".kpack")),
            (torch_packs, ("torch_", ".kpack")),
        ];
        Self(
            sources
                .into_iter()
                .filter_map(|(folder, pattern)| {
                    Some(Source {
                        folder: folder?,
                        pattern,
                        listed: OnceCell::new(),
                    })
                })
                .collect(),
        )
    }

    /// `None` if the files do not tell.
    pub fn has(&self, gfx: Gfx) -> Option<bool> {
        self.0
            .iter()
            .filter_map(|source| source.has(gfx))
            .reduce(|first, second| first && second)
    }

    pub fn list(&self) -> Vec<String> {
        let mut telling = self
            .0
            .iter()
            .map(Source::list)
            .filter(|names| !names.is_empty());
        let first = telling.next().cloned().unwrap_or_default();
        let mut names: Vec<_> = telling
            .fold(first, |shared, names| &shared & names)
            .into_iter()
            .collect();
        names.sort_by_key(|name| Gfx::from_name(name));
        names
    }
}

fn tensile_folder(beside: &Path) -> Option<PathBuf> {
    let by_version = || {
        files::names(&beside.join("rocblas"))
            .into_iter()
            .rev()
            .map(|version| format!("rocblas/{version}/library"))
    };
    let existing = |name: &str| Some(beside.join(name)).filter(|folder| files::exists(folder));
    TENSILE_FOLDERS
        .into_iter()
        .find_map(existing)
        .or_else(|| by_version().find_map(|name| existing(&name)))
}

impl Source {
    fn has(&self, gfx: Gfx) -> Option<bool> {
        let (before, after) = self.pattern;
        // The usual names spare most starts a listing of thousands of files.
        let usual = format!("{before}{gfx}{after}");
        if files::exists(self.folder.join(&usual))
            || files::exists(self.folder.join(format!("{gfx}/{usual}")))
        {
            return Some(true);
        }
        let names = Some(self.list()).filter(|names| !names.is_empty())?;
        Some(
            names.contains(&gfx.to_string())
                || gfx.generic().is_some_and(|generic| names.contains(generic)),
        )
    }

    fn list(&self) -> &BTreeSet<String> {
        self.listed.get_or_init(|| {
            let names = files::names(&self.folder);
            let is_tensile = self.pattern.1 == ".dat";
            // This old index names no target, so the code objects must tell.
            let has_plain_index = names.iter().any(|name| name.starts_with("TensileLibrary."));
            let counts = |name: &&String| {
                let is_index = name.starts_with("TensileLibrary_gfx")
                    || name.starts_with("gfx")
                    || has_plain_index;
                name.starts_with(self.pattern.0) || (is_tensile && is_index)
            };
            names
                .iter()
                .filter(counts)
                .filter_map(|name| target_in(name))
                .collect()
        })
    }
}

/// `gfx90a` from `torch_gfx90a:xnack+.kpack`. A family such as `gfx110x` is no target.
fn target_in(name: &str) -> Option<String> {
    let rest = &name[name.find("gfx")?..];
    if let Some((generation, _)) = rest.split_once("-generic") {
        return Some(format!("{generation}-generic"));
    }
    Gfx::from_name(
        rest.split(|letter: char| !letter.is_ascii_alphanumeric())
            .next()?,
    )
    .map(|gfx| gfx.to_string())
}
