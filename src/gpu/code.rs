//! The stable names of this folder's findings.

use crate::image::Obstacle;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    ApuSkipped,
    CardHeld,
    CpuForced,
    Gpu,
    GpuOff,
    HostKernel,
    KernelsMissing,
    LibraryMissing,
    LibraryShadowed,
    MaskEmpty,
    MaskSelectsNothing,
    MasksDiffer,
    NoDevice,
    NoGpu,
    NoKernels,
    NodeDenied,
    NodeStale,
    OllamaNotRocm,
    LlamaCppNotRocm,
    OverrideMisfit,
    OverrideNeedless,
    OverrideRemoved,
    OverrideStray,
    OverrideUnsafe,
    RocmFaulty,
    RocmMixed,
    ShmSmall,
    TorchNotRocm,
    VerifyDoubtful,
    VerifyFailed,
    WslDetection,
    WslNoBridge,
}

impl Code {
    pub fn of(obstacle: &Obstacle) -> Self {
        match obstacle {
            Obstacle::ForeignTorch { .. } => Self::TorchNotRocm,
            Obstacle::OllamaWithoutRocm { .. } => Self::OllamaNotRocm,
            Obstacle::LlamaCppWithoutRocm { .. } => Self::LlamaCppNotRocm,
            Obstacle::MissingLibrary { .. } => Self::LibraryMissing,
            Obstacle::ShadowedLibrary { .. } => Self::LibraryShadowed,
        }
    }
}
