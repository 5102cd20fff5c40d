//! The server's Python environment, and the PyTorch in it.

use crate::base::files;
use crate::environment::Environment;
use crate::image::Program;
use serde::Serialize;
use std::path::{Path, PathBuf};

const PYTHON_MINORS: std::ops::RangeInclusive<u32> = 8..=16;
/// Where images keep an environment that only a start script activates.
const USUAL_VENVS: [&str; 5] = [".venv", "venv", "/opt/venv", "/venv", "/opt/conda"];
/// The first is the package for all targets.
const THEROCK_FAMILIES: [&str; 7] = [
    "",
    "_gfx120X_all",
    "_gfx1151",
    "_gfx1150",
    "_gfx110X_all",
    "_gfx110X_dgpu",
    "_gfx94X_dcgpu",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TorchBuild {
    Rocm,
    Cuda,
    Cpu,
}

#[derive(Serialize)]
pub struct Torch {
    pub folder: PathBuf,
    pub version: String,
    pub build: TorchBuild,
}

impl Torch {
    pub fn in_site(site: &Path) -> Option<Self> {
        let folder = Some(site.join("torch")).filter(|folder| files::exists(folder))?;
        let facts = files::read(folder.join("version.py")).unwrap_or_default();
        let value = |name| {
            facts
                .lines()
                .filter(|line| line.starts_with(name))
                .find_map(|line| line.split(['\'', '"']).nth(1))
        };
        let version = value("__version__").unwrap_or_default().to_owned();
        let has = |library| files::exists(folder.join("lib").join(library));
        let build = if value("hip").is_some()
            || version.contains("rocm")
            || has("libtorch_hip.so")
            || has("librocblas.so")
        {
            TorchBuild::Rocm
        } else if value("cuda").is_some() || version.contains("+cu") || has("libtorch_cuda.so") {
            TorchBuild::Cuda
        } else {
            TorchBuild::Cpu
        };
        // An uninstall can leave the bare folder behind.
        (build != TorchBuild::Cpu || !version.is_empty()).then_some(Self {
            folder,
            version,
            build,
        })
    }

    pub fn rocm_version(&self) -> Option<String> {
        Some(self.version.split_once("+rocm")?.1.to_owned())
    }
}

/// The first folder of packages that holds PyTorch or ROCm, in the order that the server would look.
pub fn site_packages(environment: &Environment, program: &Program) -> Option<PathBuf> {
    let programs = program
        .interpreter()
        .into_iter()
        .chain(program.path.as_deref());
    let prefix_of_bin = |folder: &Path| {
        folder
            .parent()
            .filter(|_| folder.ends_with("bin"))
            .map(Path::to_owned)
    };
    let is_python = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"))
    };
    let is_system = |prefix: &Path| {
        ["/", "/usr", "/usr/local"]
            .iter()
            .any(|system| prefix == Path::new(system))
    };
    let home = environment.path("HOME").map(|home| home.join(".local"));
    let system = ["/usr/local", "/usr"].map(PathBuf::from);
    // The system's own Python sees no venv, such as a stale one that was copied in with the source.
    if programs
        .clone()
        .any(|path| is_python(path) && path.ancestors().nth(2).is_some_and(is_system))
    {
        return first_site(environment, home.into_iter().chain(system));
    }
    let mut prefixes: Vec<_> = programs
        .filter_map(|path| prefix_of_bin(path.parent()?))
        .collect();
    prefixes.extend(
        ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .into_iter()
            .filter_map(|name| environment.path(name)),
    );
    prefixes.extend(
        environment
            .paths("PATH")
            .iter()
            .filter_map(|folder| prefix_of_bin(folder)),
    );
    // A command of the system's, such as a shell, says nothing about the Python that it starts.
    prefixes.retain(|prefix| !is_system(prefix));
    prefixes.dedup();
    prefixes.extend(home);
    prefixes.extend(
        USUAL_VENVS
            .iter()
            .filter_map(|venv| std::path::absolute(venv).ok()),
    );
    first_site(environment, prefixes.into_iter().chain(system))
}

fn first_site(
    environment: &Environment,
    prefixes: impl Iterator<Item = PathBuf>,
) -> Option<PathBuf> {
    let mut sites = environment
        .paths("PYTHONPATH")
        .into_iter()
        .chain(prefixes.flat_map(|prefix| sites_of(&prefix)));
    sites.find(|site| {
        ["torch", "_rocm_sdk_core"]
            .iter()
            .any(|package| files::exists(site.join(package)))
    })
}

fn sites_of(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let names = || {
        PYTHON_MINORS
            .rev()
            .map(|minor| format!("python3.{minor}"))
            .chain(["python3".to_owned()])
    };
    let libraries = files::existing(
        prefix.to_owned(),
        ["lib", "lib64"].map(String::from).into_iter(),
    );
    let pythons = libraries.flat_map(move |folder| files::existing(folder, names()));
    pythons.flat_map(|folder| {
        files::existing(
            folder,
            ["site-packages", "dist-packages"]
                .map(String::from)
                .into_iter(),
        )
    })
}

/// TheRock's wheels keep rocBLAS and MIOpen in one package and HIP in another.
pub fn therock_folders(site: &Path) -> Vec<PathBuf> {
    const LIBRARIES: &str = "_rocm_sdk_libraries";
    let core = site.join("_rocm_sdk_core/lib");
    if !files::exists(&core) {
        return Vec::new();
    }
    // The usual names spare a listing of every installed package.
    let usual = THEROCK_FAMILIES
        .iter()
        .map(|family| format!("{LIBRARIES}{family}"));
    let listed = || {
        files::names_starting(site, LIBRARIES)
            .iter()
            .map(|name| site.join(name))
            .collect()
    };
    let packages = files::existing(site.to_owned(), usual)
        .next()
        .map_or_else(listed, |package| vec![package]);
    packages
        .iter()
        .map(|package| package.join("lib"))
        .chain([core])
        .collect()
}
