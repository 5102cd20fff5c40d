//! What only one server, chip or version needs: a row for each fact, with its source.

use super::masks::Reader;
use crate::host;
use crate::image::{Framework, Image};

pub struct Quirk {
    /// All of these must hold.
    when: &'static [When],
    need: Need,
}

enum When {
    /// The server's main framework.
    Server(Framework),
    /// Any framework that it can use.
    Uses(Framework),
    /// A Python package, from this version on.
    PackageFrom(&'static str, &'static [u32]),
    PackageBefore(&'static str, &'static [u32]),
    RocmFrom(u32, u32),
    RocmBefore(u32, u32),
    /// The release of the host's kernel holds this text.
    Kernel(&'static str),
}

#[derive(Clone, Copy)]
pub enum Need {
    /// The masks must suit this reader.
    Masks(Reader),
    /// It does not know `HSA_OVERRIDE_GFX_VERSION_n`.
    PlainOverride,
    /// It refuses every other chip, whatever code its libraries hold.
    OwnList(OwnList),
    /// It has such a list, which rocm-init does not know.
    UnknownList,
    /// Its GPUs share one process, which needs no room in `/dev/shm`.
    NoSharedMemory,
    /// The default where the server has only APUs.
    OnApu(Variable),
    /// It uses an APU only if this variable is true.
    ApuSwitch(&'static str),
    /// Set by `gpu: off`, even over the user's value.
    WhenOff(Variable),
    /// It lists back ends in a variable, and stops if one of them finds no GPU.
    Platforms(Platforms),
    /// Worth a warning at each start on this chip.
    BreaksChip(&'static str, Caveat),
    /// This chip needs a driver that tells ROCm its `cwsr_size`. Only `doctor` says so.
    CwsrSize(&'static str, Caveat),
    /// Only `doctor` says so.
    Hint(Caveat),
}

#[derive(Clone, Copy)]
pub struct OwnList {
    pub owner: &'static str,
    pub chips: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub name: &'static str,
    pub value: &'static str,
    pub reason: &'static str,
}

#[derive(Clone, Copy)]
pub struct Platforms {
    pub variable: &'static str,
    /// Whether it looks for a GPU when the variable is unset.
    pub tries_all_if_unset: bool,
    pub reason: &'static str,
}

#[derive(Clone, Copy)]
pub struct Caveat {
    pub cause: &'static str,
    pub fix: &'static str,
}

use When::{Kernel, PackageBefore, PackageFrom, RocmBefore, RocmFrom, Server, Uses};

const JAX_STOPS: &str = "JAX stops if it looks for a GPU and finds none";
const SLOW_PINNING: Need = Need::Hint(Caveat {
    cause: "the host's kernel is known to stall while memory-mapped weights are copied to the GPU",
    fix: "update it; until then, with ROCm 7 or later, try GPU_PINNED_MIN_XFER_SIZE=4194304",
});

/// Where two rows give the same kind of need, the first counts.
static QUIRKS: &[Quirk] = &[
    // ollama gives each runner a ROCR mask of its own, and older versions leave a HIP mask as it
    // is (ml/device.go, `updateVisibleDevicesEnv`).
    Quirk {
        when: &[Server(Framework::Ollama)],
        need: Need::Masks(Reader::RewritesRocr),
    },
    // discover/native_probe_linux.go, `probeROCmSysfsLinux`.
    Quirk {
        when: &[Server(Framework::Ollama)],
        need: Need::PlainOverride,
    },
    // discover/runner.go, `filterIntegratedGPUs`, since 0.30.
    Quirk {
        when: &[Server(Framework::Ollama)],
        need: Need::ApuSwitch("OLLAMA_IGPU_ENABLE"),
    },
    // The next three: ray/_private/accelerators/amd_gpu.py in 2.44, 2.45, 2.47, 2.48 and 2.60.
    Quirk {
        when: &[PackageBefore("ray", &[2, 45])],
        need: Need::Masks(Reader::RewritesRocr),
    },
    Quirk {
        when: &[PackageBefore("ray", &[2, 48])],
        need: Need::Masks(Reader::RefusesRocr),
    },
    Quirk {
        when: &[PackageFrom("ray", &[2, 48])],
        need: Need::Masks(Reader::NeedsHip),
    },
    // xla/stream_executor/rocm/rocm_compute_capability.h, `kSupportedGfxVersions`, as of JAX 0.9.2.
    Quirk {
        when: &[Server(Framework::Jax), PackageBefore("jaxlib", &[0, 9, 3])],
        need: Need::OwnList(OwnList {
            owner: "JAX's compiler XLA",
            chips: &[
                "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100",
                "gfx1101", "gfx1103", "gfx1150", "gfx1151", "gfx1200", "gfx1201",
            ],
        }),
    },
    // That list grows with each version.
    Quirk {
        when: &[Uses(Framework::Jax)],
        need: Need::UnknownList,
    },
    // TensorFlow is built with the same XLA.
    Quirk {
        when: &[Uses(Framework::TensorFlow)],
        need: Need::UnknownList,
    },
    // jax/_src/xla_bridge.py, `backends`.
    Quirk {
        when: &[Uses(Framework::Jax)],
        need: Need::Platforms(Platforms {
            variable: "JAX_PLATFORMS",
            tries_all_if_unset: true,
            reason: JAX_STOPS,
        }),
    },
    // The same file, `_get_backend_uncached`.
    Quirk {
        when: &[Uses(Framework::Jax)],
        need: Need::Platforms(Platforms {
            variable: "JAX_PLATFORM_NAME",
            tries_all_if_unset: false,
            reason: JAX_STOPS,
        }),
    },
    // ggml-vulkan.cpp, `ggml_vk_instance_init`, in llama.cpp, ollama and others. It throws on -1.
    Quirk {
        when: &[],
        need: Need::WhenOff(Variable {
            name: "GGML_VK_VISIBLE_DEVICES",
            value: "",
            reason: "ROCm's masks do not hide a GPU from Vulkan",
        }),
    },
    // The next two: ggml-cuda.cu drives every GPU from one process.
    Quirk {
        when: &[Server(Framework::LlamaCpp)],
        need: Need::NoSharedMemory,
    },
    Quirk {
        when: &[Server(Framework::Ollama)],
        need: Need::NoSharedMemory,
    },
    // As in vllm-project/vllm#56343 and sgl-project/sglang#37720. The unit is MiB. ROCm 6 sizes a
    // buffer by this value (ROCm/clr, rocclr/device/rocm/rocsettings.cpp), so it must not get it.
    Quirk {
        when: &[RocmFrom(7, 0)],
        need: Need::OnApu(Variable {
            name: "GPU_PINNED_MIN_XFER_SIZE",
            value: "4194304",
            reason: "pinning weights for a copy can stall on an APU",
        }),
    },
    // ROCm/TheRock#2991.
    Quirk {
        when: &[RocmBefore(7, 2)],
        need: Need::BreaksChip(
            "gfx1151",
            Caveat {
                cause: "ROCm before 7.2 miscounts the registers of gfx1151, so kernels can crash or hang",
                fix: "use an image with ROCm 7.2 or later, and Linux 6.18.4 or later on the host",
            },
        ),
    },
    // The same thread.
    Quirk {
        when: &[],
        need: Need::CwsrSize(
            "gfx1151",
            Caveat {
                cause: "the host's kernel seems to lack the fix for crashes and hangs on gfx1151",
                fix: "update it to Linux 6.18.4 or later",
            },
        ),
    },
    // Ubuntu: ROCm/legacy-rocm-build#6523.
    Quirk {
        when: &[Kernel("7.0.0-28-")],
        need: SLOW_PINNING,
    },
    // Fedora: ROCm/legacy-rocm-build#6358.
    Quirk {
        when: &[Kernel("7.0.12-"), Kernel(".fc")],
        need: SLOW_PINNING,
    },
];

impl When {
    /// False where it is unknown.
    fn holds(&self, image: &Image<'_>) -> bool {
        let is_at_least = |name, version| image.package(name)?.is_at_least(version);
        match *self {
            Server(framework) => image.framework() == Some(framework),
            Uses(framework) => image.uses(framework),
            PackageFrom(name, version) => is_at_least(name, version) == Some(true),
            PackageBefore(name, version) => is_at_least(name, version) == Some(false),
            RocmFrom(major, minor) => rocm_version(image).is_some_and(|it| it >= (major, minor)),
            RocmBefore(major, minor) => rocm_version(image).is_some_and(|it| it < (major, minor)),
            Kernel(text) => host::kernel_release().contains(text),
        }
    }
}

fn rocm_version(image: &Image<'_>) -> Option<(u32, u32)> {
    let version = image.rocm_version()?;
    let mut numbers = version.split(|letter: char| !letter.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// The needs of this image that `pick` selects. Only their conditions are looked into.
pub fn of<T>(image: &Image<'_>, pick: impl Fn(Need) -> Option<T>) -> impl Iterator<Item = T> {
    QUIRKS.iter().filter_map(move |quirk| {
        let picked = pick(quirk.need)?;
        let applies = quirk.when.iter().all(|when| when.holds(image));
        applies.then_some(picked)
    })
}

/// Whether this image has a need that `is_wanted`.
pub fn any(image: &Image<'_>, is_wanted: impl Fn(Need) -> bool) -> bool {
    of(image, |need| is_wanted(need).then_some(()))
        .next()
        .is_some()
}

/// The needs that `pick` selects, whichever image has them.
pub fn of_all_images<T>(pick: impl Fn(Need) -> Option<T>) -> impl Iterator<Item = T> {
    QUIRKS.iter().filter_map(move |quirk| pick(quirk.need))
}
