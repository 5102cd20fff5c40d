//! The images of `tests/servers/common.sh`: how each server starts, what it is asked, and what is right.

use serde_json::Value;

/// Each server listens on 127.0.0.1:8000, where `GET /health` is cheap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    /// Keras' ResNet-50 on JAX, behind uvicorn, in `/opt/jax`. It calls MIOpen.
    Jax,
    /// Debian's `llama-server` and `llama-bench`, on ROCm 6.4, with `/models/smollm2.gguf`.
    Llama,
    /// librosa and Numba, in `/opt/speech`. It uses only the CPU.
    Speech,
    /// In `/opt/cupy`. It has no CPU path.
    Cupy,
    /// In `/opt/triton`. It has no CPU path.
    Triton,
    /// No server: a current Ray in `/opt/ray`, and 2.46 in `/opt/ray-2.46`.
    Ray,
    /// FastAPI, Transformers and ONNX Runtime, on the CPU. Only the benchmark installs this and the next three.
    Embeddings,
    /// `Embeddings`, with its packages' bytecode.
    Bytecode,
    /// PyMatting and Numba, on the CPU.
    Matting,
    /// `Speech`, with librosa 0.11.
    Librosa,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Gpu,
    Cpu,
}

impl Image {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The image's CMD. A venv's `bin` is first in `PATH`.
    pub fn command(self) -> &'static str {
        match self {
            Self::Jax => "uvicorn --app-dir /srv --no-access-log resnet_server:app",
            Self::Llama => "llama-server --model /models/smollm2.gguf --port 8000 --verbosity 4",
            Self::Speech | Self::Librosa => "python /srv/speech_server.py",
            Self::Cupy => "python /srv/cupy_server.py",
            Self::Triton => "python /srv/triton_server.py",
            Self::Ray => "ray --version",
            Self::Embeddings | Self::Bytecode => {
                "uvicorn --app-dir /srv --no-access-log embeddings_server:app"
            }
            Self::Matting => "python /srv/matting_server.py",
        }
    }

    /// The real request: its method and path, and its body.
    pub fn request(self) -> (&'static str, &'static str) {
        match self {
            Self::Llama => (
                "POST /completion",
                r#"{"prompt": "The capital of France is", "n_predict": 1, "temperature": 0}"#,
            ),
            _ => ("GET /run", ""),
        }
    }

    /// The device that the server says it used.
    pub fn device(self, reply: &Value, log: &str) -> Device {
        let on_gpu = match self {
            Self::Llama => log.contains("ROCm0 model buffer size"),
            _ => reply["device"] == "gpu",
        };
        if on_gpu { Device::Gpu } else { Device::Cpu }
    }

    /// Whether a reply from the CPU is right. The simulated GPU skips these servers' kernels, so its numbers mean nothing.
    pub fn is_right_on_cpu(self, reply: &Value) -> bool {
        let is_near = |name: &str, expected: f64, tolerance: f64| {
            let found = reply[name].as_f64();
            found.is_some_and(|found| (found - expected).abs() <= tolerance)
        };
        match self {
            Self::Jax => is_near("error", 0.0, 0.02),
            Self::Llama => reply["content"] == " Paris",
            Self::Speech | Self::Librosa => {
                is_near("hertz", 440.0, 20.0) && is_near("seconds", 1.0, 0.1)
            }
            Self::Embeddings | Self::Bytecode => reply["nearest"] == "kitten",
            Self::Matting => is_near("share", 0.25, 0.01),
            Self::Cupy | Self::Triton | Self::Ray => false,
        }
    }
}
