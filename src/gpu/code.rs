//! The stable names of this folder's findings.

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    CpuForced,
    Gpu,
    GpuOff,
    KernelsMissing,
    MaskEmpty,
    MaskSelectsNothing,
    MasksDiffer,
    NoDevice,
    NoGpu,
    NoKernels,
    NodeDenied,
    OverrideMisfit,
    OverrideNeedless,
    OverrideRemoved,
    OverrideStray,
    RocmMixed,
    ShmSmall,
    TorchNotRocm,
    VerifyDoubtful,
    VerifyFailed,
    WslDetection,
    WslNoBridge,
}
