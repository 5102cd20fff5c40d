//! What to say about a server that reaches its GPUs, but lacks kernels or may fail on them.

use super::plan::Choice;
use super::quirks::{self, Caveat, Need};
use super::{Gfx, OVERRIDE, Survey, Verdict, access, overrides, pci};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::host;
use crate::image::{Image, Obstacle, TorchBuild};
use std::path::Path;

const DOCKERS_SHM_BYTES: u64 = 64 << 20;
const RISK: &str = "some kernels can fail or hang on this chip";

impl From<Caveat> for Advice {
    fn from(caveat: Caveat) -> Self {
        Self::new(caveat.cause, caveat.fix)
    }
}

/// For when the server has no kernels for these GPUs.
pub fn missing_kernels(survey: &Survey<'_>, choices: &[Choice<'_>]) -> Advice {
    let (first, targets) = (&choices[0], survey.server.list());
    let chips = text::tally(choices.iter().map(Choice::name));
    let mut cause = format!("the image has no kernels for {chips}");
    if !targets.is_empty() {
        cause += &format!(", only for {}", targets.join(" "));
    }
    // Any other part is worth naming, since the image's rocBLAS may well have the chip.
    let lacking = first
        .runs_as
        .and_then(|target| survey.server.lacking(target));
    if let Some(part) = lacking.filter(|part| part != "rocBLAS") {
        cause += &format!(" (it is missing from {part})");
    }
    let fix = match &first.users_override {
        Some(variable) => Some(format!("remove {variable}")),
        None => first.gpu.gfx.map(|chip| other_kernels(chip, &targets)),
    };
    Advice { cause, fix }
}

fn other_kernels(chip: Gfx, targets: &[String]) -> String {
    let fix = format!("use an image built for {chip}");
    let targets: Vec<_> = targets
        .iter()
        .filter_map(|name| Gfx::from_name(name))
        .collect();
    if let Some(safe) = chip.safe_override().filter(|safe| targets.contains(safe)) {
        format!("{fix}, or set {OVERRIDE}={}", safe.version())
    } else if let Some(tried) = targets.iter().find(|&&target| chip.may_run_as(target)) {
        format!(
            "{fix}. {OVERRIDE}={} is often tried, but {RISK}",
            tried.version()
        )
    } else {
        fix
    }
}

/// The likeliest fix for a test kernel that failed with these words.
pub fn cure(survey: &Survey<'_>, choice: &Choice<'_>, detail: &str) -> String {
    const NO_CODE: [&str; 4] = [
        "InvalidImage",
        "InvalidDeviceFunction",
        "NoBinaryForGpu",
        "TensileLibrary",
    ];
    let chip = choice.gpu.name();
    if let (Some(variable), Some(_)) = (&choice.users_override, choice.relative()) {
        format!("remove {variable}")
    } else if choice.lacks_kernels() || NO_CODE.iter().any(|sign| detail.contains(sign)) {
        format!("use an image built for {chip}")
    } else if let Some(caveat) = known_fault(survey, choice) {
        caveat.fix.to_owned()
    } else if host::is_confined_by_selinux() {
        access::SELINUX_FIX.to_owned()
    } else if choice.needs_our_override() {
        format!("use an image built for {chip}, which needs no override")
    } else {
        "look for amdgpu errors in the host's dmesg, and check that this ROCm supports the host's kernel".to_owned()
    }
}

/// A fault that this image's ROCm is known to have on this GPU.
pub fn known_fault(survey: &Survey<'_>, choice: &Choice<'_>) -> Option<Caveat> {
    let pick = |need| match need {
        Need::BreaksChip(chip, caveat) if Gfx::from_name(chip) == choice.runs_as => Some(caveat),
        _ => None,
    };
    quirks::of(survey.image, pick).next()
}

/// A CPU or CUDA PyTorch beside a ROCm, where the command does not tell which of them it uses.
fn guessed_foreign_torch(image: &Image<'_>) -> Option<(TorchBuild, Advice)> {
    let torch = image.torch()?.clone();
    if torch.build == TorchBuild::Rocm || image.python()?.is_certain || image.framework().is_some()
    {
        return None;
    }
    Some((torch.build, Obstacle::ForeignTorch { torch }.advice()))
}

/// What is wrong with the image, whichever GPU it runs on.
pub fn check_image(survey: &Survey<'_>, environment: &Environment, findings: &mut Findings) {
    if let Some((TorchBuild::Cuda, advice)) = guessed_foreign_torch(survey.image) {
        findings.problem(Code::TorchNotRocm, advice);
    }
    let torch = survey.image.torch();
    if let Some(stack) = survey.image.stack()
        && let Some((folder, version)) = stack.other_version_on_path(environment, torch)
    {
        let own = stack.version(torch).unwrap_or_default();
        let (folder, main) = (folder.display(), stack.folders[0].display());
        let cause = format!(
            "LD_LIBRARY_PATH mixes ROCm {version} in {folder} with the server's ROCm {own} in {main}"
        );
        let fix = "take one of them out of LD_LIBRARY_PATH";
        findings.warning(Code::RocmMixed, Advice::new(cause, fix));
    }
}

pub fn check_shared_memory(survey: &Survey<'_>, cards: usize, findings: &mut Findings) {
    let is_small = || {
        host::mounts::size(Path::new("/dev/shm")).is_some_and(|bytes| bytes <= DOCKERS_SHM_BYTES)
    };
    if cards < 2
        || !is_small()
        || quirks::any(survey.image, |need| matches!(need, Need::NoSharedMemory))
    {
        return;
    }
    let cause = format!(
        "/dev/shm has at most {} MiB, too little for a server that spreads over {cards} GPUs",
        DOCKERS_SHM_BYTES >> 20
    );
    let fix = access::for_engine(
        "add --shm-size 8g",
        "shm_size",
        "mount an emptyDir with medium: Memory there",
    );
    findings.warning(Code::ShmSmall, Advice::new(cause, fix));
}

/// What may or may not matter to this server, and so is said only by `doctor`.
pub fn hints(
    survey: &Survey<'_>,
    verdict: &Verdict,
    environment: &Environment,
    findings: &mut Findings,
) {
    if !verdict.is_gpu() {
        return;
    }
    // A server that is not PyTorch's often has a CPU build beside it, for its tools.
    if let Some((TorchBuild::Cpu, advice)) = guessed_foreign_torch(survey.image) {
        findings.warning(Code::TorchNotRocm, advice);
    }
    if let Some(advice) = pci::card_with_another_driver() {
        findings.note(Code::CardHeld, advice);
    }
    let pick = |need| match need {
        Need::Hint(caveat) => Some(caveat),
        _ => None,
    };
    for caveat in quirks::of(survey.image, pick) {
        findings.warning(Code::HostKernel, caveat);
    }

    let mut gpus: Vec<_> = survey.topology.gpus.iter().collect();
    gpus.retain(|gpu| verdict.visible_nodes.contains(&gpu.node));
    gpus.dedup_by_key(|gpu| gpu.gfx);
    for gpu in gpus {
        let pick = |need| match need {
            Need::CwsrSize(chip, caveat) if chip == gpu.name() && !gpu.has_cwsr_size => {
                Some(caveat)
            }
            _ => None,
        };
        for caveat in quirks::of(survey.image, pick) {
            findings.warning(Code::HostKernel, caveat);
        }
        if let (Some(chip), Some((name, target))) = (gpu.gfx, overrides::applying(environment, gpu))
            && target != chip
            && Some(target) != chip.safe_override()
        {
            let cause =
                format!("{name} runs {chip} as {target}, which is not known to be safe: {RISK}");
            let fix =
                format!("if that happens, use an image built for {chip}, and remove the variable");
            findings.warning(Code::OverrideUnsafe, Advice::new(cause, fix));
        }
    }
}
