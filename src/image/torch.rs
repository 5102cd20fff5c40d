//! Which build of PyTorch a Python has.

use super::python::{Python, python_string, read_text};
use crate::base::files;
use serde::Serialize;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TorchBuild {
    Rocm,
    Cuda,
    Cpu,
}

#[derive(Clone, Debug, Serialize)]
pub struct Torch {
    pub folder: PathBuf,
    pub version: String,
    pub build: TorchBuild,
}

impl Torch {
    pub(super) fn of(python: &Python) -> Option<Self> {
        let mut folders = python.sites.iter().map(|site| site.join("torch"));
        folders.find_map(Self::in_folder)
    }

    fn in_folder(folder: PathBuf) -> Option<Self> {
        if !files::exists(&folder) {
            return None;
        }
        let facts = read_text(&folder.join("version.py")).unwrap_or_default();
        let value = |name| python_string(&facts, name);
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
        } else if version.is_empty() {
            // An uninstall can leave the bare folder behind.
            return None;
        } else {
            TorchBuild::Cpu
        };
        Some(Self {
            folder,
            version,
            build,
        })
    }

    pub(super) fn rocm_version(&self) -> Option<String> {
        Some(self.version.split_once("+rocm")?.1.to_owned())
    }
}
