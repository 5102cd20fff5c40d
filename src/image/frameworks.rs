//! The servers and frameworks that rocm-init knows, and where each keeps its GPU libraries.

use serde::Serialize;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Framework {
    Ollama,
    LlamaCpp,
    Ggml,
    Vllm,
    Sglang,
    #[serde(rename = "pytorch")]
    PyTorch,
    Jax,
    #[serde(rename = "tensorflow")]
    TensorFlow,
    OnnxRuntime,
    #[serde(rename = "ctranslate2")]
    CTranslate2,
    Cupy,
    Triton,
}

/// What tells a package's ROCm build from its others.
#[derive(Clone, Copy)]
pub(super) enum RocmBuild {
    /// No other build has its GPU libraries.
    HasLibraries,
    /// Every build has them, under the same names.
    NeedsHip,
    /// This file of the package holds this text.
    Says(&'static str, &'static str),
    /// It is whichever build PyTorch is.
    LikeTorch,
}

pub(super) struct Row {
    pub framework: Framework,
    name: &'static str,
    /// The Python package whose folder shows that it is installed.
    pub package: Option<&'static str>,
    /// Its GPU libraries, from the folder of packages. `*` stands for any text.
    pub libraries: &'static [&'static str],
    pub rocm_build: RocmBuild,
    /// Whether it runs only on the chips that its first library has code for.
    pub needs_own_code: bool,
    /// Whether it may load MIOpen while it runs, without naming it as a needed library.
    pub may_open_miopen: bool,
    serves_language_models: bool,
    /// The chips on which it calls hipBLASLt with no way back to rocBLAS.
    pub hipblaslt_chips: &'static [&'static str],
}

const USUAL: Row = Row {
    framework: Framework::Ggml,
    name: "",
    package: None,
    libraries: &[],
    rocm_build: RocmBuild::HasLibraries,
    needs_own_code: true,
    may_open_miopen: false,
    serves_language_models: false,
    hipblaslt_chips: &[],
};

/// Where a Python has several, the first is called its main one.
pub(super) const TABLE: [Row; 12] = [
    // ollama: discover/runner.go and ml/path.go.
    Row {
        framework: Framework::Ollama,
        name: "ollama",
        serves_language_models: true,
        ..USUAL
    },
    // vLLM and SGLang count only where the command names them: other servers use them as libraries.
    Row {
        framework: Framework::Vllm,
        name: "vLLM",
        serves_language_models: true,
        ..USUAL
    },
    Row {
        framework: Framework::Sglang,
        name: "SGLang",
        serves_language_models: true,
        ..USUAL
    },
    // PyTorch: caffe2/CMakeLists.txt, and getHipblasltPreferredArchs in aten/src/ATen/cuda/detail/CUDAHooks.cpp.
    Row {
        framework: Framework::PyTorch,
        name: "PyTorch",
        package: Some("torch"),
        libraries: &["torch/lib/libtorch_hip.so"],
        rocm_build: RocmBuild::LikeTorch,
        may_open_miopen: true,
        hipblaslt_chips: &["gfx90a", "gfx942", "gfx950", "gfx1200", "gfx1201"],
        ..USUAL
    },
    // The wheels jax-rocm7-pjrt and jax-rocm60-pjrt.
    Row {
        framework: Framework::Jax,
        name: "JAX",
        package: Some("jax_plugins"),
        libraries: &["jax_plugins/xla_rocm*/xla_rocm_plugin.so"],
        may_open_miopen: true,
        ..USUAL
    },
    // The wheel tensorflow-rocm. It opens ROCm as it runs.
    Row {
        framework: Framework::TensorFlow,
        name: "TensorFlow",
        package: Some("tensorflow"),
        rocm_build: RocmBuild::Says("python/platform/build_info.py", "('is_rocm_build', True)"),
        may_open_miopen: true,
        ..USUAL
    },
    // ONNX Runtime: cmake/onnxruntime_providers_{rocm,migraphx}.cmake.
    Row {
        framework: Framework::OnnxRuntime,
        name: "ONNX Runtime",
        package: Some("onnxruntime"),
        libraries: &[
            "onnxruntime/capi/libonnxruntime_providers_rocm.so",
            "onnxruntime/capi/libonnxruntime_providers_migraphx.so",
        ],
        may_open_miopen: true,
        ..USUAL
    },
    // llama.cpp: ggml/src/ggml-backend-reg.cpp. The package is llama-cpp-python.
    Row {
        framework: Framework::LlamaCpp,
        name: "llama.cpp",
        package: Some("llama_cpp"),
        libraries: &["llama_cpp/lib/libggml-hip.so"],
        serves_language_models: true,
        ..USUAL
    },
    // Other programs on llama.cpp's library, such as whisper.cpp.
    Row {
        framework: Framework::Ggml,
        name: "ggml",
        ..USUAL
    },
    // CTranslate2's ROCm wheel, which faster-whisper uses.
    Row {
        framework: Framework::CTranslate2,
        name: "CTranslate2",
        package: Some("ctranslate2"),
        libraries: &["ctranslate2.libs/libctranslate2*"],
        rocm_build: RocmBuild::NeedsHip,
        ..USUAL
    },
    // The wheel cupy-rocm-7-0. It compiles most of its kernels as it runs.
    Row {
        framework: Framework::Cupy,
        name: "CuPy",
        package: Some("cupy_backends"),
        libraries: &[
            "cupy_backends/cuda/api/runtime.*.so",
            "cupy_backends/cuda/libs/cublas.*.so",
        ],
        rocm_build: RocmBuild::NeedsHip,
        needs_own_code: false,
        ..USUAL
    },
    // Triton: third_party/amd/backend/driver.py. It compiles all its kernels, and opens HIP as it runs.
    Row {
        framework: Framework::Triton,
        name: "Triton",
        package: Some("triton/backends/amd"),
        // CUDA's PyTorch installs one that has this back end too, but cannot use it.
        rocm_build: RocmBuild::LikeTorch,
        needs_own_code: false,
        ..USUAL
    },
];

impl Framework {
    pub(super) fn row(self) -> &'static Row {
        let row = TABLE.iter().find(|row| row.framework == self);
        row.unwrap_or(&USUAL)
    }

    pub fn serves_language_models(self) -> bool {
        self.row().serves_language_models
    }

    /// The server that a program or Python module of this name is.
    pub(super) fn of_command(name: &str) -> Option<Self> {
        match name.split('.').next()? {
            "ollama" => Some(Self::Ollama),
            "llama-server" | "llama-cli" | "llama-bench" => Some(Self::LlamaCpp),
            "vllm" => Some(Self::Vllm),
            "sglang" => Some(Self::Sglang),
            _ => None,
        }
    }
}

impl fmt::Display for Framework {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.row().name)
    }
}
