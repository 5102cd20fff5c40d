//! The steps to a verdict: the setting, the nodes, the masks, and then the GPUs that are left.

use super::nodes::{KFD, accessible};
use super::verify::Verifier;
use super::weigh::weigh;
use super::{State, Survey, TorchBuild, Verdict, advice, masks, plan, stack};
use crate::cache::Caches;
use crate::context::Context;
use crate::identity::Identity;
use crate::program::Program;
use crate::settings::GpuMode;
use crate::{files, text};

pub fn judge(
    context: &mut Context,
    identity: &Identity,
    survey: &Survey<'_>,
    caches: &Caches,
    program: &Program,
) -> Verdict {
    if context.settings.gpu == GpuMode::Off {
        masks::hide_all(&mut context.environment, "gpu is off");
        return Verdict::cpu(
            State::Off,
            "gpu-off",
            (
                format!("{} turns the GPU off", context.line.origin("gpu")),
                String::new(),
            ),
        );
    }
    check_masks(context);
    if survey.is_wsl {
        return wsl(context, survey);
    }
    if let Some(verdict) = out_of_reach(context, identity, survey) {
        return verdict;
    }
    advice::check_image(context, survey);
    let (gpus, mode) = (&survey.topology.gpus, context.settings.gfx_override);
    let plan = plan::plan(
        gpus,
        survey,
        mode,
        &mut context.environment,
        &mut context.findings,
    );
    if plan.visible.is_empty() {
        return masked(context, survey);
    }
    weigh(
        context,
        survey,
        plan,
        &Verifier::new(context, survey, caches, program),
    )
}

fn check_masks(context: &mut Context) {
    let value = |name| context.environment.text(name);
    let empty: Vec<_> = masks::ALL
        .into_iter()
        .filter(|name| value(name).is_some_and(|mask| mask.is_empty()))
        .collect();
    if !empty.is_empty() {
        let message = format!(
            "{} is empty, which hides every GPU",
            text::join(empty, " and ")
        );
        context.findings.warning(
            "mask-empty",
            message,
            "remove the variable to use the GPU, or say --cpu if you mean it",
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
        context
            .findings
            .warning("masks-differ", message, "set only one, or both alike");
    }
}

fn out_of_reach(context: &Context, identity: &Identity, survey: &Survey<'_>) -> Option<Verdict> {
    if !survey.has_kfd() {
        return Some(Verdict::cpu(
            State::Absent,
            "no-device",
            advice::absent(context, survey),
        ));
    }
    let (code, why) = match accessible(KFD)
        .err()
        .map(|errno| (KFD.to_owned(), errno))
        .or(survey.topology.blocked.clone())
    {
        Some((path, errno)) => (
            "node-denied",
            advice::denied(context, identity, survey.nodes, &path, errno),
        ),
        None if survey.topology.gpus.is_empty() => ("no-gpu", advice::absent(context, survey)),
        None => {
            let torch = survey
                .torch
                .as_ref()
                .filter(|torch| torch.build != TorchBuild::Rocm && survey.stack.is_none())?;
            ("torch-not-rocm", advice::foreign_torch(torch))
        }
    };
    Some(Verdict::cpu(State::Unusable, code, why))
}

fn wsl(context: &mut Context, survey: &Survey<'_>) -> Verdict {
    const DETECTION: &str = "HSA_ENABLE_DXG_DETECTION";
    let has = |name| stack::has_wsl_library(survey.stack.as_ref(), &context.environment, name);
    // Before librocdxg, AMD built the runtime itself for WSL.
    let runtime = survey
        .stack
        .as_ref()
        .and_then(|stack| stack.library("hsa-runtime64"));
    let has_bridge = has("rocdxg");
    if !has("dxcore")
        || !(has_bridge || runtime.is_some_and(|path| files::contains(&path, b"libdxcore.so")))
    {
        return Verdict::cpu(
            State::Absent,
            "wsl-no-bridge",
            (
                "this is WSL, but its bridge to ROCm is missing".into(),
                advice::WSL_FIX.into(),
            ),
        );
    }
    if masks::say_none(&context.environment) {
        return masked(context, survey);
    }
    if has_bridge && context.environment.get(DETECTION).is_none() {
        context.findings.warning(
            "wsl-detection",
            format!("ROCm before 7.13 finds no GPU in WSL without {DETECTION}"),
            format!("set {DETECTION}=1"),
        );
    }
    advice::check_image(context, survey);
    Verdict::gpu("the GPU behind WSL's /dev/dxg".into())
}

fn masked(context: &Context, survey: &Survey<'_>) -> Verdict {
    let given = masks::given(&context.environment);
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
    if masks::say_none(&context.environment) {
        return Verdict::cpu(
            State::Absent,
            "mask-selects-nothing",
            (cause, String::new()),
        );
    }
    let mut fix = format!("remove it, or count from 0 inside the container, where {gpus}");
    if given.len() > 1 && context.environment.get(masks::ROCR).is_some() {
        fix += &format!("; HIP counts only what {} leaves", masks::ROCR);
    }
    Verdict::cpu(State::Unusable, "mask-selects-nothing", (cause, fix))
}
