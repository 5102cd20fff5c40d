//! The steps to a verdict: the setting, the nodes, the server, the masks, and then the GPUs that are left.

use super::support::Support;
use super::verify::Verifier;
use super::weigh::weigh;
use super::{State, Survey, Verdict, access, advice, cpu, masks, plan};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::{files, text};
use crate::environment::Environment;
use crate::host::nodes;
use crate::image;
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
        cpu::keep_server_working(survey, &verdict, environment, findings);
    }
    // Last, so that each message above quotes the masks as the user gave them.
    if !survey.topology.gpus.is_empty() && !masks::given(environment).is_empty() {
        masks::suit(
            environment,
            &survey.topology.gpus,
            survey.server.mask_reader(),
        );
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
        cpu::hide_every_gpu(survey, environment);
        let cause = format!("{} turns the GPU off", settings.origin.gpu);
        return Verdict::cpu(State::Off, Code::GpuOff, cause.into());
    }
    check_masks(environment, findings);
    if !survey.is_wsl
        && let Some(verdict) = access::out_of_reach(survey)
    {
        return verdict;
    }
    // This sets no mask, because a program that the server starts may still use the GPU.
    if let Some(obstacle) = survey.image.obstacle() {
        return Verdict::cpu(State::Unusable, obstacle.code(), obstacle.advice());
    }
    advice::check_image(survey, environment, findings);
    if survey.is_wsl {
        return wsl(survey, environment, findings);
    }

    let (gpus, mode) = (&survey.topology.gpus, settings.gfx_override);
    let plan = plan::plan(gpus, &survey.server, mode, environment, findings);
    if plan.visible.is_empty() {
        return masked(survey, environment);
    }
    weigh(survey, plan, verifier, settings, environment, findings)
}

fn check_masks(environment: &Environment, findings: &mut Findings) {
    let mut empty = masks::ALL.to_vec();
    empty.retain(|name| environment.get(name).is_some_and(|mask| mask.is_empty()));
    let (hip, cuda) = (environment.get(masks::HIP), environment.get(masks::CUDA));
    if hip.is_some() {
        // HIP's own mask wins, so an empty CUDA mask hides only NVIDIA's GPUs.
        empty.retain(|name| *name != masks::CUDA);
    }

    if !empty.is_empty() {
        let cause = format!("{} is empty, which hides every GPU", empty.join(" and "));
        let fix = "remove the variable to use the GPU, or say --cpu if you mean it";
        findings.warning(Code::MaskEmpty, Advice::new(cause, fix));
    } else if hip.is_some() && cuda.is_some() && hip != cuda && !nodes::has_nvidia_gpu() {
        let (hip, cuda) = (masks::HIP, masks::CUDA);
        let cause =
            format!("{hip} and {cuda} differ; HIP obeys the first, and vLLM refuses to start");
        findings.warning(
            Code::MasksDiffer,
            Advice::new(cause, "set only one, or both alike"),
        );
    }
}

fn wsl(survey: &Survey<'_>, environment: &Environment, findings: &mut Findings) -> Verdict {
    const DETECTION: &str = "HSA_ENABLE_DXG_DETECTION";
    let stack = survey.image.stack();
    let has = |name| image::has_wsl_library(stack, environment, name);
    let has_bridge = has("rocdxg");
    // Before librocdxg, AMD built the runtime itself for WSL.
    let has_wsl_runtime = || {
        let runtime = stack.and_then(|stack| stack.library("hsa-runtime64"));
        runtime.is_some_and(|path| files::contains(&path, b"libdxcore.so"))
    };
    if !has("dxcore") || !(has_bridge || has_wsl_runtime()) {
        let advice = Advice::new(
            "this is WSL, but its bridge to ROCm is missing",
            access::WSL_FIX,
        );
        return Verdict::cpu(State::Absent, Code::WslNoBridge, advice);
    }
    if masks::say_none(environment) {
        return masked(survey, environment);
    }
    if has_bridge && environment.get(DETECTION).is_none() {
        let cause = format!("ROCm before 7.13 finds no GPU in WSL without {DETECTION}");
        findings.warning(
            Code::WslDetection,
            Advice::new(cause, format!("set {DETECTION}=1")),
        );
    }
    let mut verdict = Verdict::gpu("the GPU behind WSL's /dev/dxg".into());
    verdict.leave_unchecked("no test runs in WSL".into());
    verdict
}

/// The user's masks leave no GPU.
fn masked(survey: &Survey<'_>, environment: &Environment) -> Verdict {
    let given = masks::given(environment);
    let cause = format!("{} selects no GPU", given.join(" with "));
    if masks::say_none(environment) {
        let is_only_cuda = given.len() == 1 && environment.get(masks::CUDA).is_some();
        let fix =
            is_only_cuda.then(|| format!("to hide only NVIDIA's GPUs, also set {}=0", masks::HIP));
        return Verdict::cpu(
            State::Absent,
            Code::MaskSelectsNothing,
            Advice { cause, fix },
        );
    }

    let gpus = survey.topology.gpus.iter().enumerate();
    let numbers = text::join(
        gpus.map(|(index, gpu)| format!("{index} is {}", gpu.name())),
        ", ",
    );
    let mut fix = format!("remove it, or count from 0 inside the container, where {numbers}");
    if given.len() > 1 && environment.get(masks::ROCR).is_some() {
        fix += &format!("; HIP counts only what {} leaves", masks::ROCR);
    }
    Verdict::cpu(
        State::Unusable,
        Code::MaskSelectsNothing,
        Advice::new(cause, fix),
    )
}
