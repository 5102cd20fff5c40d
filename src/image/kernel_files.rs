//! Targets that show in file names: rocBLAS's and hipBLASLt's kernels, and TheRock's kpacks.

use super::program::file_name;
use super::torch::Torch;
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
const TENSILE: (&str, &str) = ("TensileLibrary_lazy_", ".dat");
const BLAS_PACKS: (&str, &str) = ("blas_lib_", ".kpack");
const TORCH_PACKS: (&str, &str) = ("torch_", ".kpack");

/// One library's folder of kernels.
#[derive(Clone)]
pub struct Folder {
    /// The library's name in messages.
    pub owner: &'static str,
    path: PathBuf,
    /// What comes before and after the target, in the usual name of a file.
    pattern: (&'static str, &'static str),
    listed: OnceCell<BTreeSet<String>>,
}

#[derive(Clone, Default)]
pub struct KernelFiles {
    pub(super) rocblas: Vec<Folder>,
    pub(super) torch: Option<Folder>,
}

impl KernelFiles {
    pub fn find(rocblas: Option<&Path>, torch: Option<&Torch>, environment: &Environment) -> Self {
        let named = environment.path("ROCBLAS_TENSILE_LIBPATH");
        let tensile = named.or_else(|| tensile_folder(rocblas?));
        let packs = rocblas.and_then(|library| first_beside(library, &["../.kpack"]));
        let torch_packs = torch.map(|torch| torch.folder.join(".kpack"));
        let torch_packs = torch_packs.filter(|path| files::exists(path));

        let mut rocblas = Vec::new();
        rocblas.extend(tensile.map(|path| Folder::new("rocBLAS", path, TENSILE)));
        rocblas.extend(packs.map(|path| Folder::new("rocBLAS", path, BLAS_PACKS)));
        Self {
            rocblas,
            torch: torch_packs.map(|path| Folder::new("PyTorch", path, TORCH_PACKS)),
        }
    }

    pub fn has(&self, gfx: Gfx) -> Option<bool> {
        let folders = self.rocblas.iter().chain(&self.torch);
        folders.filter_map(|folder| folder.has(gfx)).min()
    }
}

/// The first of these that exists beside a library, which may be a link into a versioned tree.
fn first_beside(library: &Path, names: &[&str]) -> Option<PathBuf> {
    let beside = |library: &Path| {
        let mut paths = names.iter().map(|name| library.with_file_name(name));
        paths.find(|path| files::exists(path))
    };
    let linked = || {
        let target = library.read_link().ok()?;
        let leaves_folder = target.components().count() > 1;
        leaves_folder.then(|| library.canonicalize().ok())?
    };
    beside(library).or_else(|| beside(&linked()?))
}

fn tensile_folder(rocblas: &Path) -> Option<PathBuf> {
    first_beside(rocblas, &TENSILE_FOLDERS).or_else(|| versioned_folder(rocblas))
}

/// Debian has `rocblas/4.4.1/library` for `librocblas.so.4`, so that two versions can share a folder.
fn versioned_folder(rocblas: &Path) -> Option<PathBuf> {
    let parent = rocblas.with_file_name("rocblas");
    let target = rocblas.read_link().unwrap_or_default();
    let major = [rocblas, &target].into_iter().find_map(|path| {
        let (_, version) = file_name(path).split_once(".so.")?;
        version.split('.').next()
    });
    let mut versions = files::names(&parent);
    // The last is tried first: the one of the same major version, or else the newest.
    versions.sort_by_key(|version| version.split('.').next() == major);
    let mut folders = versions
        .iter()
        .rev()
        .map(|version| parent.join(version).join("library"));
    folders.find(|folder| files::exists(folder))
}

impl Folder {
    fn new(owner: &'static str, path: PathBuf, pattern: (&'static str, &'static str)) -> Self {
        Self {
            owner,
            path,
            pattern,
            listed: OnceCell::new(),
        }
    }

    pub fn of_hipblaslt(library: &Path, environment: &Environment) -> Option<Self> {
        let named = environment.path("HIPBLASLT_TENSILE_LIBPATH");
        let path = named.or_else(|| first_beside(library, &["hipblaslt/library"]))?;
        Some(Self::new("hipBLASLt", path, TENSILE))
    }

    /// `None` if the files do not tell.
    pub fn has(&self, gfx: Gfx) -> Option<bool> {
        let (before, after) = self.pattern;
        // The usual names spare most starts a listing of thousands of files.
        let usual = format!("{before}{gfx}{after}");
        if files::exists(self.path.join(&usual))
            || files::exists(self.path.join(format!("{gfx}/{usual}")))
        {
            return Some(true);
        }
        let names = self.list();
        if names.is_empty() {
            return None;
        }
        let has_generic = gfx.generic().is_some_and(|generic| names.contains(generic));
        Some(has_generic || names.contains(&gfx.to_string()))
    }

    pub fn list(&self) -> &BTreeSet<String> {
        self.listed.get_or_init(|| {
            let mut names = files::names(&self.path);
            // This old index names no target, so the code objects must tell.
            let has_plain_index = names.iter().any(|name| name.starts_with("TensileLibrary."));
            if !has_plain_index {
                names.retain(|name| self.is_index(name));
            }
            names.iter().filter_map(|name| target_in(name)).collect()
        })
    }

    /// Whether a file or folder of this name stands for all the kernels of a target.
    fn is_index(&self, name: &str) -> bool {
        let is_tensile_index = name.starts_with("TensileLibrary_gfx") || name.starts_with("gfx");
        name.starts_with(self.pattern.0) || (self.pattern == TENSILE && is_tensile_index)
    }
}

/// `gfx90a` from `torch_gfx90a:xnack+.kpack`. A family such as `gfx110x` is no target.
fn target_in(name: &str) -> Option<String> {
    let rest = &name[name.find("gfx")?..];
    if let Some((generation, _)) = rest.split_once("-generic") {
        return Some(format!("{generation}-generic"));
    }
    let chip = rest
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .next()?;
    Some(Gfx::from_name(chip)?.to_string())
}
