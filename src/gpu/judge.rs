//! Weighs the nodes, the image's files and the probe.

use super::nodes::{KFD, accessible};
use super::plan::{self, Choice, Image, Plan};
use super::verify::{Check, Outcome, Verifier};
use super::{Model, State, Survey, TorchBuild, Verdict, advice, masks, stack};
use crate::cache::Caches;
use crate::context::Context;
use crate::identity::Identity;
use crate::program::Program;
use crate::settings::GpuMode;
use crate::{files, host, text};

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
            (format!("{} turns the GPU off", context.line.origin("gpu")), String::new()),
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
    let plan = plan::plan(gpus, survey, mode, &mut context.environment, &mut context.findings);
    if plan.visible.is_empty() {
        return masked(context, survey);
    }
    weigh(context, survey, &plan, &Verifier::new(context, survey, caches, program))
}

fn check_masks(context: &mut Context) {
    let value = |name| context.environment.text(name);
    let empty: Vec<_> = masks::ALL.into_iter().filter(|name| value(name).is_some_and(|mask| mask.is_empty())).collect();
    if !empty.is_empty() {
        let message = format!("{} is empty, which hides every GPU", text::join(empty, " and "));
        context.findings.warning(
            "mask-empty",
            message,
            "remove the variable to use the GPU, or say --cpu if you mean it",
        );
    } else if value(masks::HIP).zip(value(masks::CUDA)).is_some_and(|(hip, cuda)| hip != cuda) {
        let message =
            format!("{} and {} differ; HIP obeys the first, and vLLM and Ray refuse to start", masks::HIP, masks::CUDA);
        context.findings.warning("masks-differ", message, "set only one, or both alike");
    }
}

fn out_of_reach(context: &Context, identity: &Identity, survey: &Survey<'_>) -> Option<Verdict> {
    if !survey.has_kfd() {
        return Some(Verdict::cpu(State::Absent, "no-device", advice::absent(context, survey)));
    }
    let (code, why) =
        match accessible(KFD).err().map(|errno| (KFD.to_owned(), errno)).or(survey.topology.blocked.clone()) {
            Some((path, errno)) => ("node-denied", advice::denied(context, identity, survey.nodes, &path, errno)),
            None if survey.topology.gpus.is_empty() => ("no-gpu", advice::absent(context, survey)),
            None => {
                let torch =
                    survey.torch.as_ref().filter(|torch| torch.build != TorchBuild::Rocm && survey.stack.is_none())?;
                ("torch-not-rocm", advice::foreign_torch(torch))
            }
        };
    Some(Verdict::cpu(State::Unusable, code, why))
}

fn wsl(context: &mut Context, survey: &Survey<'_>) -> Verdict {
    const DETECTION: &str = "HSA_ENABLE_DXG_DETECTION";
    let has = |name| stack::has_wsl_library(survey.stack.as_ref(), &context.environment, name);
    // Before librocdxg, AMD built the runtime itself for WSL.
    let runtime = survey.stack.as_ref().and_then(|stack| stack.library("hsa-runtime64"));
    let has_bridge = has("rocdxg");
    if !has("dxcore") || !(has_bridge || runtime.is_some_and(|path| files::contains(&path, b"libdxcore.so"))) {
        let fix = format!(
            "mount /usr/lib/wsl/lib/libdxcore.so and /opt/rocm/lib/librocdxg.so into /usr/lib, and set {DETECTION}=1"
        );
        return Verdict::cpu(
            State::Absent,
            "wsl-no-bridge",
            ("this is WSL, but its bridge to ROCm is missing".into(), fix),
        );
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
        survey.topology.gpus.iter().enumerate().map(|(index, gpu)| format!("{index} is {}", gpu.name())),
        ", ",
    );
    let cause = format!("{} selects no GPU", text::join(&given, " with "));
    if given.iter().any(|mask| mask.ends_with("=\"-1\"") || mask.ends_with("=\"\"")) {
        return Verdict::cpu(State::Absent, "mask-selects-nothing", (cause, String::new()));
    }
    let fix = format!(
        "remove it, or count from 0 inside the container, where {gpus}; HIP counts only what {} leaves",
        masks::ROCR
    );
    Verdict::cpu(State::Unusable, "mask-selects-nothing", (cause, fix))
}

fn weigh(context: &mut Context, survey: &Survey<'_>, plan: &Plan<'_>, verifier: &Verifier<'_>) -> Verdict {
    let mut checked: Vec<(Model, &Choice<'_>, Check)> = Vec::new();
    for (device, choice) in plan.visible.iter().enumerate() {
        let kind = |choice: &Choice<'_>| (choice.gpu.gfx, choice.runs_as, choice.gpu.compute_units);
        if checked.iter().all(|(_, earlier, _)| kind(earlier) != kind(choice)) {
            let (name, units) = (choice.name(), choice.gpu.compute_units);
            let mut model = Model { key: format!("{name} with {units} units"), name, device, can_warm: true };
            let check = verifier.check(context, &model, choice.has_kernels);
            model.can_warm = !matches!(check.outcome, Outcome::Failed | Outcome::TimedOut);
            checked.push((model, choice, check));
        }
    }
    let targets = || survey.stack.as_ref().map(|stack| stack.targets.list()).unwrap_or_default();
    // Hiding a working GPU is the worst mistake, so that takes two witnesses.
    let is_hopeless = |(_, choice, check): &(Model, &Choice<'_>, Check)| {
        let lacks_chip =
            choice.has_kernels == Some(false) && choice.gpu.gfx.is_some_and(|gfx| survey.has(gfx) == Some(false));
        lacks_chip && (check.outcome.is_definite_failure() || !context.settings.verify)
    };
    let chips = text::tally(plan.visible.iter().map(Choice::name));
    if checked.iter().all(is_hopeless) {
        if masks::given(&context.environment).is_empty() || !plan.hidden.is_empty() {
            masks::hide_all(&mut context.environment, "the image has no kernels for any GPU");
        }
        let cause = format!("the image has no kernels for {chips}, only for {}", targets().join(" "));
        return Verdict::cpu(
            State::Unusable,
            "no-kernels",
            (cause, advice::missing_kernels(plan.visible[0].gpu.gfx, &targets())),
        );
    }

    let hidden = text::tally(plan.hidden.iter().map(|choice| choice.gpu.name()));
    let mut verdict = Verdict::gpu(if hidden.is_empty() { chips } else { format!("{chips}, with {hidden} hidden") });
    verdict.gfx = plan.visible[0].gpu.gfx;
    verdict.bf16 = Some(
        plan.visible
            .iter()
            .all(|choice| [choice.gpu.gfx, choice.runs_as].iter().all(|gfx| gfx.is_some_and(|gfx| gfx.has_bf16()))),
    );
    verdict.visible_nodes = plan.visible.iter().map(|choice| choice.gpu.node).collect();
    let unsupported = plan.hidden.iter().filter(|choice| choice.has_kernels == Some(false) && !choice.gpu.integrated);
    for choice in
        unsupported.chain(checked.iter().map(|entry| entry.1).filter(|choice| choice.has_kernels == Some(false)))
    {
        let message = format!("the image has no kernels for {}, only for {}", choice.name(), targets().join(" "));
        let fix = match &choice.users_override {
            Some(name) => format!("remove {name}"),
            None => advice::missing_kernels(choice.gpu.gfx, &targets()),
        };
        context.findings.warning("kernels-missing", message, fix);
    }
    for (model, choice, check) in checked {
        if choice.has_kernels == Some(false) && !context.settings.verify && model.device == 0 {
            verdict.fail(format!("the image has no kernels for {}", model.name));
        }
        report(context, &mut verdict, &model, choice, &check);
        verdict.models.push(model);
    }
    advice::check_shared_memory(context, plan.visible.iter().filter(|choice| !choice.gpu.integrated).count());
    verdict
}

fn report(context: &mut Context, verdict: &mut Verdict, model: &Model, choice: &Choice<'_>, check: &Check) {
    const AGAIN: &str = "`rocm-init warm` checks again";
    let (name, detail) = (&model.name, &check.detail);
    let state = match check.outcome {
        Outcome::Passed | Outcome::NotAsked => return,
        Outcome::NotRun => State::Unchecked,
        Outcome::Failed | Outcome::WrongResult => {
            let failure = match check.outcome {
                Outcome::WrongResult => format!("a test kernel gave a wrong result on {name}: {detail}"),
                _ => format!("a test kernel failed on {name}: {detail}"),
            };
            let fix = match &choice.users_override {
                Some(variable) => format!("remove {variable}"),
                None if host::is_confined_by_selinux() => advice::SELINUX_FIX.to_owned(),
                None => "look for amdgpu errors in the host's dmesg, and check that this ROCm supports its kernel"
                    .to_owned(),
            };
            context.findings.problem(
                "verify-failed",
                format!("{failure}; the GPU stays visible"),
                format!("{fix}; {AGAIN}"),
            );
            return verdict.fail(failure);
        }
        Outcome::TimedOut | Outcome::GpuFull | Outcome::Unloadable => {
            let fix = if check.outcome == Outcome::TimedOut {
                format!("raise --warmup-timeout; {AGAIN}")
            } else {
                AGAIN.to_owned()
            };
            context.findings.warning("verify-doubtful", format!("could not check {name}: {detail}"), fix);
            State::Doubtful
        }
    };
    if verdict.state == State::Good {
        verdict.state = state;
    }
}
