//! Every variable that rocm-init repairs, shows or sets for a cache.
//!
//! A family is listed by its prefix only if none of its members can hold a secret.

use super::Environment;
use Name::{Exact, Prefix};

#[derive(Clone, Copy)]
enum Name {
    Exact(&'static str),
    Prefix(&'static str),
}

struct Variable {
    name: Name,
    /// Whether it can change what a probe finds or compiles. Places, logging and the choice of GPU
    /// cannot, and an override is part of the GPU's model.
    affects_kernels: bool,
    cache: Option<CacheFolder>,
}

/// A library's cache, which `cache-dir` moves.
#[derive(Clone, Copy)]
pub struct CacheFolder {
    /// Its name under `cache-dir`.
    pub name: &'static str,
    /// Whether libraries are loaded from it, which rules out a noexec mount.
    pub executes: bool,
    pub defaults_to_home: bool,
}

const fn kernels(name: Name) -> Variable {
    Variable {
        name,
        affects_kernels: true,
        cache: None,
    }
}

const fn plain(name: Name) -> Variable {
    Variable {
        name,
        affects_kernels: false,
        cache: None,
    }
}

const fn cache(name: &'static str, folder: CacheFolder) -> Variable {
    Variable {
        name: Exact(name),
        affects_kernels: false,
        cache: Some(folder),
    }
}

/// The first row that matches counts, so the families come last.
static VARIABLES: &[Variable] = &[
    cache(
        "AMD_COMGR_CACHE_DIR",
        CacheFolder {
            name: "comgr",
            executes: false,
            defaults_to_home: true,
        },
    ),
    cache(
        "TRITON_CACHE_DIR",
        CacheFolder {
            name: "triton",
            executes: true,
            defaults_to_home: true,
        },
    ),
    cache(
        "TORCHINDUCTOR_CACHE_DIR",
        CacheFolder {
            name: "inductor",
            executes: true,
            defaults_to_home: false,
        },
    ),
    plain(Exact("AITER_JIT_DIR")),
    plain(Exact("AMD_COMGR_EMIT_VERBOSE_LOGS")),
    plain(Exact("AMD_COMGR_REDIRECT_LOGS")),
    plain(Exact("AMD_LOG_LEVEL")),
    plain(Exact("CUDA_VISIBLE_DEVICES")),
    plain(Exact("HIP_VISIBLE_DEVICES")),
    plain(Exact("MIOPEN_CUSTOM_CACHE_DIR")),
    plain(Exact("MIOPEN_LOG_LEVEL")),
    plain(Exact("MIOPEN_SYSTEM_DB_PATH")),
    plain(Exact("MIOPEN_USER_DB_PATH")),
    plain(Exact("NUMBA_CACHE_DIR")),
    plain(Exact("PYTORCH_ALLOC_CONF")),
    plain(Exact("PYTORCH_CUDA_ALLOC_CONF")),
    plain(Exact("PYTORCH_HIP_ALLOC_CONF")),
    plain(Exact("PYTORCH_ROCM_ARCH")),
    plain(Exact("ROCM_HOME")),
    plain(Exact("ROCR_VISIBLE_DEVICES")),
    plain(Exact("TMPDIR")),
    plain(Exact("TORCH_EXTENSIONS_DIR")),
    plain(Exact("TRITON_HOME")),
    plain(Exact("VLLM_CACHE_ROOT")),
    kernels(Exact("AMD_DIRECT_DISPATCH")),
    kernels(Exact("GPU_SINGLE_ALLOC_PERCENT")),
    kernels(Exact("ORT_MIGRAPHX_MODEL_CACHE_PATH")),
    kernels(Exact("ROCM_PATH")),
    plain(Prefix("HIPBLASLT_LOG_")),
    plain(Prefix("HSA_OVERRIDE_GFX_VERSION")),
    plain(Prefix("MIOPEN_ENABLE_LOGGING")),
    plain(Prefix("PYTORCH_MIOPEN_")),
    plain(Prefix("PYTORCH_TUNABLEOP_")),
    plain(Prefix("ROCBLAS_LOG_")),
    kernels(Prefix("AMD_COMGR_")),
    kernels(Prefix("AMD_SERIALIZE_")),
    kernels(Prefix("GPU_MAX_")),
    kernels(Prefix("HIP_")),
    kernels(Prefix("HIPBLASLT_")),
    kernels(Prefix("HSA_")),
    kernels(Prefix("MIOPEN_")),
    kernels(Prefix("ROCBLAS_")),
    kernels(Prefix("ROCR_")),
];

fn row(name: &str) -> Option<&'static Variable> {
    VARIABLES.iter().find(|variable| match variable.name {
        Exact(exact) => name == exact,
        Prefix(prefix) => name.starts_with(prefix),
    })
}

/// Whether ROCm, MIOpen or a compiler beside them reads this variable.
pub fn is_gpu_variable(name: &str) -> bool {
    row(name).is_some()
}

/// Each cache's variable and folder.
pub fn caches() -> impl Iterator<Item = (&'static str, CacheFolder)> {
    VARIABLES
        .iter()
        .filter_map(|variable| match (variable.name, variable.cache) {
            (Exact(name), Some(folder)) => Some((name, folder)),
            _ => None,
        })
}

/// `NAME=value` for each variable that affects kernels, sorted.
pub fn affecting_kernels(environment: &Environment) -> Vec<String> {
    let mut pairs = Vec::new();
    for (name, value) in environment.iter() {
        let name = name.to_string_lossy();
        if row(&name).is_some_and(|variable| variable.affects_kernels) {
            pairs.push(format!("{name}={}", value.display()));
        }
    }
    pairs.sort();
    pairs
}
