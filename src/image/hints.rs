//! What may go wrong in the server's Python. The server may never get that far, so only `doctor` says it.

use super::stack::is_same_release;
use super::{Framework, Image, TorchBuild, program};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use std::path::Path;

/// Packages with native code that is built against one build of PyTorch.
const TORCH_COMPANIONS: [&str; 3] = ["torchvision", "torchaudio", "torchcodec"];
/// What Triton looks for, unless `CC` is set (triton/runtime/build.py).
const C_COMPILERS: [&str; 2] = ["gcc", "clang"];

pub fn check_torch_companions(image: &Image<'_>, findings: &mut Findings) {
    let Some(torch) = image
        .torch()
        .filter(|torch| torch.build == TorchBuild::Rocm)
    else {
        return;
    };
    for name in TORCH_COMPANIONS {
        let version = image.package(name).and_then(|package| package.version());
        let Some(version) = version else { continue };
        let is_other_build = match (version.split_once("+rocm"), torch.rocm_version()) {
            (Some((_, its)), Some(torchs)) => !is_same_release(its, &torchs),
            _ => version.contains("+cu") || version.contains("+cpu"),
        };
        if is_other_build {
            let (version, own) = (text::excerpt(&version), text::excerpt(&torch.version));
            let advice = Advice::new(
                format!(
                    "{name} {version} is of another build than PyTorch {own}, so importing it may fail"
                ),
                format!("install {name} from the same package index as PyTorch"),
            );
            findings.warning(Code::TorchCompanion, advice);
        }
    }
}

pub fn check_c_compiler(image: &Image<'_>, findings: &mut Findings) {
    let environment = &image.environment;
    let exists = |name: &Path| program::locate(name, environment).is_some();
    let has_compiler = match environment.path("CC") {
        Some(named) => exists(&named),
        None => C_COMPILERS.iter().any(|name| exists(Path::new(name))),
    };
    if !has_compiler && image.uses(Framework::Triton) {
        let advice = Advice::new(
            "Triton is installed, but finds no C compiler, which its kernels and torch.compile need",
            "if the server uses them, install gcc and Python's headers in the image",
        );
        findings.note(Code::NoCCompiler, advice);
    }
}
