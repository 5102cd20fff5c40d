//! The steps to a verdict: the setting, the nodes, the masks, and then the GPUs that are left.

use super::verify::Verifier;
use super::weigh::weigh;
use super::{Code, State, Survey, Verdict, advice, cpu, masks, plan};
use crate::base::findings::{Advice, Findings};
use crate::base::{files, text};
use crate::environment::Environment;
use crate::host::nodes::{KFD, accessible};
use crate::image::{self, TorchBuild};
use crate::settings::{GpuMode, Settings};

pub fn judge(
    survey: &Survey<'_>,
    verifier: &Verifier<'_>,
    settings: &Settings,
    environment: &mut Environment,
    findings: &mut Findings,
) -> Verdict {
    let verdict = decide(survey, verifier, settings, environment, findings);
    if !verdict.is_gpu() {
        cpu::keep_server_working(&verdict, environment, findings);
    }
    verdict
}

fn decide(
    survey: &Survey<'_>,
    verifier: &Verifier<'_>,
    settings: &Settings,
    environment: &mut Environment,
    findings: &mut Findings,
) -> Verdict {
    if settings.gpu == GpuMode::Off {
        masks::hide_all(environment, "gpu is off");
        let cause = format!("{} turns the GPU off", settings.origin.gpu);
        return Verdict::cpu(State::Off, Code::GpuOff, cause.into());
    }
    check_masks(environment, findings);
    if survey.is_wsl {
        return wsl(survey, environment, findings);
    }
    if let Some(verdict) = out_of_reach(survey) {
        return verdict;
    }
    advice::check_image(survey, environment, findings);
    let (gpus, mode) = (&survey.topology.gpus, settings.gfx_override);
    let plan = plan::plan(gpus, survey, mode, environment, findings);
    if plan.visible.is_empty() {
        return masked(survey, environment);
    }
    weigh(survey, plan, verifier, settings, environment, findings)
}

fn check_masks(environment: &Environment, findings: &mut Findings) {
    let value = |name| environment.text(name);
    let empty: Vec<_> = masks::ALL
        .into_iter()
        .filter(|name| value(name).is_some_and(|mask| mask.is_empty()))
        .collect();
    if !empty.is_empty() {
        let message = format!(
            "{} is empty, which hides every GPU",
            text::join(empty, " and ")
        );
        findings.warning(
            Code::MaskEmpty,
            Advice::new(
                message,
                "remove the variable to use the GPU, or say --cpu if you mean it",
            ),
        );
    } else if value(masks::HIP)
        .zip(value(masks::CUDA))
        .is_some_and(|(hip, cuda)| hip != cuda)
    {
        let message = format!(
            "{} and {} differ; HIP obeys the first, and vLLM and Ray refuse to start",
            masks::HIP,
            masks::CUDA
        );
        findings.warning(
            Code::MasksDiffer,
            Advice::new(message, "set only one, or both alike"),
        );
    }
}

fn out_of_reach(survey: &Survey<'_>) -> Option<Verdict> {
    if !survey.has_kfd() && !files::exists("/sys/module/amdgpu") {
        return Some(Verdict::on_cpu_host(advice::no_driver()));
    }
    if !survey.has_kfd() {
        return Some(Verdict::cpu(
            State::Absent,
            Code::NoDevice,
            advice::absent(survey),
        ));
    }
    let unusable = |code, advice| Some(Verdict::cpu(State::Unusable, code, advice));
    if let Err(errno) = accessible(KFD) {
        return unusable(Code::NodeDenied, advice::denied(survey.user, KFD, errno));
    }
    if let Some((path, errno)) = &survey.topology.blocked {
        return unusable(Code::NodeDenied, advice::denied(survey.user, path, *errno));
    }
    if survey.topology.gpus.is_empty() {
        return unusable(Code::NoGpu, advice::absent(survey));
    }
    let torch = survey.image.torch()?;
    if torch.build != TorchBuild::Rocm && survey.image.stack().is_none() {
        return unusable(Code::TorchNotRocm, advice::foreign_torch(torch));
    }
    None
}

fn wsl(survey: &Survey<'_>, environment: &Environment, findings: &mut Findings) -> Verdict {
    const DETECTION: &str = "HSA_ENABLE_DXG_DETECTION";
    let has = |name| image::has_wsl_library(survey.image.stack(), environment, name);
    // Before librocdxg, AMD built the runtime itself for WSL.
    let runtime = survey
        .image
        .stack()
        .and_then(|stack| stack.library("hsa-runtime64"));
    let has_bridge = has("rocdxg");
    if !has("dxcore")
        || !(has_bridge || runtime.is_some_and(|path| files::contains(&path, b"libdxcore.so")))
    {
        return Verdict::cpu(
            State::Absent,
            Code::WslNoBridge,
            Advice::new(
                "this is WSL, but its bridge to ROCm is missing",
                advice::WSL_FIX,
            ),
        );
    }
    if masks::say_none(environment) {
        return masked(survey, environment);
    }
    if has_bridge && environment.get(DETECTION).is_none() {
        findings.warning(
            Code::WslDetection,
            Advice::new(
                format!("ROCm before 7.13 finds no GPU in WSL without {DETECTION}"),
                format!("set {DETECTION}=1"),
            ),
        );
    }
    advice::check_image(survey, environment, findings);
    Verdict::gpu("the GPU behind WSL's /dev/dxg".into())
}

fn masked(survey: &Survey<'_>, environment: &Environment) -> Verdict {
    let given = masks::given(environment);
    let gpus = text::join(
        survey
            .topology
            .gpus
            .iter()
            .enumerate()
            .map(|(index, gpu)| format!("{index} is {}", gpu.name())),
        ", ",
    );
    let cause = format!("{} selects no GPU", text::join(&given, " with "));
    if masks::say_none(environment) {
        return Verdict::cpu(State::Absent, Code::MaskSelectsNothing, cause.into());
    }
    let mut fix = format!("remove it, or count from 0 inside the container, where {gpus}");
    if given.len() > 1 && environment.get(masks::ROCR).is_some() {
        fix += &format!("; HIP counts only what {} leaves", masks::ROCR);
    }
    Verdict::cpu(
        State::Unusable,
        Code::MaskSelectsNothing,
        Advice::new(cause, fix),
    )
}
