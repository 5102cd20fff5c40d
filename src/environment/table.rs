//! Every variable that rocm-init repairs and shows. The rows of the compile caches are in `caches.rs`.
//!
//! A family is listed by its prefix only if none of its members can hold a secret.

mod caches;

pub use caches::{CACHES, CacheKind, Contents, Entries, Key, Sources, WhenEmpty};

use super::Environment;
use Name::{Exact, Prefix};

#[derive(Clone, Copy)]
enum Name {
    Exact(&'static str),
    Prefix(&'static str),
}

#[derive(Clone, Copy)]
struct Variable {
    name: Name,
    /// Whether it can change what a probe finds or compiles. Places, logging and the choice of GPU
    /// cannot, and an override is part of the GPU's model.
    affects_kernels: bool,
}

const fn kernels(name: Name) -> Variable {
    Variable {
        name,
        affects_kernels: true,
    }
}

const fn plain(name: Name) -> Variable {
    Variable {
        name,
        affects_kernels: false,
    }
}

/// The first row that matches counts, so the families come last.
static VARIABLES: &[Variable] = &[
    plain(Exact("AMD_COMGR_EMIT_VERBOSE_LOGS")),
    plain(Exact("AMD_COMGR_REDIRECT_LOGS")),
    plain(Exact("AMD_LOG_LEVEL")),
    plain(Exact("CUDA_VISIBLE_DEVICES")),
    plain(Exact("GPU_PINNED_MIN_XFER_SIZE")),
    plain(Exact("HIP_VISIBLE_DEVICES")),
    plain(Exact("MIOPEN_CUSTOM_CACHE_DIR")),
    plain(Exact("MIOPEN_LOG_LEVEL")),
    plain(Exact("MIOPEN_SYSTEM_DB_PATH")),
    plain(Exact("MIOPEN_USER_DB_PATH")),
    plain(Exact("PYTORCH_ALLOC_CONF")),
    plain(Exact("PYTORCH_CUDA_ALLOC_CONF")),
    plain(Exact("PYTORCH_HIP_ALLOC_CONF")),
    plain(Exact("PYTORCH_ROCM_ARCH")),
    plain(Exact("ROCM_HOME")),
    plain(Exact("ROCR_VISIBLE_DEVICES")),
    plain(Exact("TMPDIR")),
    plain(Exact("TRITON_HOME")),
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

fn row(name: &str) -> Option<Variable> {
    if let Some(cache) = cache(name) {
        return Some(plain(Exact(cache.variable)));
    }
    let matches = |variable: &&Variable| match variable.name {
        Exact(exact) => name == exact,
        Prefix(prefix) => name.starts_with(prefix),
    };
    VARIABLES.iter().find(matches).copied()
}

/// The cache whose place this variable names.
pub fn cache(name: &str) -> Option<&'static CacheKind> {
    CACHES.iter().find(|cache| cache.variable == name)
}

/// Whether ROCm, MIOpen or a compiler beside them reads this variable.
pub fn is_gpu_variable(name: &str) -> bool {
    row(name).is_some()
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
