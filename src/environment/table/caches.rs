//! The table's rows for compile caches. Each names the file in its library that it was read from.
//!
//! MIOpen's two folders have rules of their own, in `cache/miopen.rs`. Two caches stay off:
//! - MIGraphX's key omits the weights, so two models with one file name would get each other's answers.
//! - TunableOp benchmarks every new shape, which makes first answers slower.

/// One library's cache, and what it takes to keep it under `cache-dir`.
pub struct CacheKind {
    pub library: &'static str,
    pub variable: &'static str,
    /// Its folder in `cache-dir`.
    pub folder: &'static str,
    /// The variable names this file in the folder.
    pub file: Option<&'static str>,
    /// The Python package that fills it.
    pub package: Option<&'static str>,
    /// The library of ROCm's that fills it, without `lib` and `.so`.
    pub rocm_library: Option<&'static str>,
    pub key: Key,
    pub contents: Contents,
    /// A variable and value without which the library would keep too little.
    pub companion: Option<(&'static str, &'static str)>,
    pub when_empty: WhenEmpty,
    /// Libraries are loaded from it, which rules out a noexec mount.
    pub runs_code: bool,
    pub is_safe_on_network: bool,
    /// The library does not make its folder.
    pub needs_folder: bool,
    /// The library's own place is in the home, so it needs another if that is read-only.
    pub defaults_to_home: bool,
    /// If this folder is in the home, the cache stays there, since it may hold more than compiles.
    pub stays_in: Option<&'static str>,
    /// A folder of the user's is made, and replaced if it cannot be written. Other libraries can
    /// work from a read-only folder, or take URLs and lists.
    pub must_be_writable: bool,
    /// The files that a build leaves when it is killed, and that the next one waits for.
    pub locks: &'static [&'static str],
    /// The files that the library trusts even when they are cut short.
    pub entries: Option<Entries>,
}

/// What the library's own key lacks. A subfolder is named after it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key {
    /// The GPU models, and the build of ROCm.
    pub gpus: bool,
    /// The Python, and what is installed in it.
    pub packages: bool,
    pub sources: Option<Sources>,
}

/// The application's own files that go into a cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sources {
    /// Its Python files, if one of them uses Numba.
    Numba,
    /// Its C++ and HIP files.
    Extensions,
}

/// What the library expects to find in its cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Only what it has put there.
    Compiles,
    /// Also the modules that were built with the image.
    AiterModules,
    /// Also the bytecode that the image ships.
    Bytecode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenEmpty {
    IsUnset,
    IsOff,
}

/// The format of a cache's files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entries {
    Jax,
    Numba,
    Triton,
    /// Shared libraries or GPU code objects.
    Elf,
}

impl Key {
    pub const NONE: Self = Self {
        gpus: false,
        packages: false,
        sources: None,
    };
    const GPUS: Self = Self {
        gpus: true,
        ..Self::NONE
    };
    const PACKAGES: Self = Self {
        packages: true,
        ..Self::NONE
    };
    const GPUS_AND_PACKAGES: Self = Self {
        packages: true,
        ..Self::GPUS
    };
}

const fn cache(library: &'static str, variable: &'static str, folder: &'static str) -> CacheKind {
    CacheKind {
        library,
        variable,
        folder,
        file: None,
        package: None,
        rocm_library: None,
        key: Key::NONE,
        contents: Contents::Compiles,
        companion: None,
        when_empty: WhenEmpty::IsUnset,
        runs_code: false,
        is_safe_on_network: true,
        needs_folder: false,
        defaults_to_home: true,
        stays_in: None,
        must_be_writable: false,
        locks: &[],
        entries: None,
    }
}

pub static CACHES: &[CacheKind] = &[
    // comgr-env.cpp. It maps its files, and avoids a network folder only if the variable is unset.
    CacheKind {
        rocm_library: Some("amd_comgr"),
        is_safe_on_network: false,
        must_be_writable: true,
        ..cache("comgr", "AMD_COMGR_CACHE_DIR", "comgr")
    },
    // runtime/cache.py and runtime/autotuner.py.
    CacheKind {
        package: Some("triton"),
        companion: Some(("TRITON_CACHE_AUTOTUNING", "1")),
        runs_code: true,
        must_be_writable: true,
        entries: Some(Entries::Triton),
        ..cache("Triton", "TRITON_CACHE_DIR", "triton")
    },
    // _inductor/runtime/cache_dir_utils.py.
    CacheKind {
        package: Some("torch"),
        runs_code: true,
        defaults_to_home: false,
        must_be_writable: true,
        ..cache("Inductor", "TORCHINDUCTOR_CACHE_DIR", "inductor")
    },
    // utils/cpp_extension.py. A named folder has no key, and ninja judges sources by their times.
    CacheKind {
        package: Some("torch"),
        key: Key {
            sources: Some(Sources::Extensions),
            ..Key::GPUS_AND_PACKAGES
        },
        runs_code: true,
        locks: &["*/lock", "*/.ninja_lock"],
        ..cache(
            "PyTorch's extensions",
            "TORCH_EXTENSIONS_DIR",
            "torch-extensions",
        )
    },
    // ATen/native/cuda/jit_utils.cpp.
    CacheKind {
        package: Some("torch"),
        key: Key::GPUS,
        needs_folder: true,
        entries: Some(Entries::Elf),
        ..cache(
            "PyTorch's jiterator",
            "PYTORCH_KERNEL_CACHE_PATH",
            "jiterator",
        )
    },
    // envs.py. Besides its compiles, it keeps facts about the GPUs there, keyed by their index alone.
    CacheKind {
        package: Some("vllm"),
        key: Key::GPUS_AND_PACKAGES,
        runs_code: true,
        ..cache("vLLM", "VLLM_CACHE_ROOT", "vllm")
    },
    // srt/environ.py. Some options keep parts of models there.
    CacheKind {
        package: Some("sglang"),
        key: Key::GPUS_AND_PACKAGES,
        runs_code: true,
        stays_in: Some(".cache/sglang"),
        ..cache("SGLang", "SGLANG_CACHE_DIR", "sglang")
    },
    // kernels/jit/utils/compile/cache.py. It does not follow the variable above.
    CacheKind {
        package: Some("sglang"),
        runs_code: true,
        stays_in: Some(".cache/sglang"),
        ..cache("SGLang's kernels", "SGLANG_JIT_CACHE_DIR", "sglang-jit")
    },
    // jit/core.py. A module is known by its name alone. `cache/aiter.rs` keeps the image's visible.
    CacheKind {
        contents: Contents::AiterModules,
        package: Some("aiter"),
        key: Key::GPUS_AND_PACKAGES,
        runs_code: true,
        defaults_to_home: false,
        locks: &[
            "build/lock_*",
            "build/*/build/lock",
            "build/*/build/.ninja_lock",
        ],
        entries: Some(Entries::Elf),
        ..cache("AITER's modules", "AITER_JIT_DIR", "aiter")
    },
    // csrc/cpp_itfs/utils.py. An image may have built some in the home.
    CacheKind {
        package: Some("aiter"),
        key: Key::GPUS_AND_PACKAGES,
        runs_code: true,
        stays_in: Some(".aiter/build"),
        locks: &["build/*/lock"],
        ..cache("AITER's templates", "AITER_ROOT_DIR", "aiter-templates")
    },
    // _src/cache_key.py and _src/lru_cache.py. Its key has neither MIOpen's build nor an override.
    CacheKind {
        package: Some("jax"),
        key: Key::GPUS,
        companion: Some(("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")),
        when_empty: WhenEmpty::IsOff,
        defaults_to_home: false,
        entries: Some(Entries::Jax),
        ..cache("JAX", "JAX_COMPILATION_CACHE_DIR", "jax")
    },
    // cuda/compiler.py. On HIP its key has no version of its headers, and gfx1100 equals gfx1102.
    CacheKind {
        package: Some("cupy"),
        key: Key::GPUS_AND_PACKAGES,
        ..cache("CuPy", "CUPY_CACHE_DIR", "cupy")
    },
    // core/caching.py. Its key has a function's own file, but not the files of those that it calls.
    CacheKind {
        package: Some("numba"),
        key: Key {
            sources: Some(Sources::Numba),
            ..Key::PACKAGES
        },
        entries: Some(Entries::Numba),
        ..cache("Numba", "NUMBA_CACHE_DIR", "numba")
    },
    // env.py.
    CacheKind {
        package: Some("tilelang"),
        runs_code: true,
        ..cache("TileLang", "TILELANG_CACHE_DIR", "tilelang")
    },
    // library/src/rtc_cache.cpp. It is an SQLite database.
    CacheKind {
        rocm_library: Some("rocfft"),
        file: Some("kernels.db"),
        when_empty: WhenEmpty::IsOff,
        is_safe_on_network: false,
        needs_folder: true,
        defaults_to_home: false,
        ..cache("rocFFT", "ROCFFT_RTC_CACHE_PATH", "rocfft")
    },
    // docs/envvars.rst. It maps its index, and does without a cache if it cannot write one.
    CacheKind {
        is_safe_on_network: false,
        defaults_to_home: false,
        ..cache("Mesa", "MESA_SHADER_CACHE_DIR", "mesa")
    },
    // importlib/_bootstrap_external.py. `cache/bytecode` decides whether it is used.
    CacheKind {
        key: Key::PACKAGES,
        contents: Contents::Bytecode,
        when_empty: WhenEmpty::IsOff,
        is_safe_on_network: false,
        defaults_to_home: false,
        ..cache("Python's bytecode", "PYTHONPYCACHEPREFIX", "python")
    },
];
