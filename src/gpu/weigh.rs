//! Weighs what the image's files and the probe say about the chosen GPUs.

use super::plan::{Choice, Plan, Support};
use super::verify::{Check, Outcome, Verifier};
use super::{Code, Gfx, Model, State, Survey, Verdict, advice, masks};
use crate::base::findings::{Advice, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::host;
use crate::settings::Settings;
use std::slice;

const AGAIN: &str = "`rocm-init warm` checks again";

/// A model, its first GPU, and what the probe found there.
struct Checked<'survey> {
    model: Model,
    choice: Choice<'survey>,
    check: Check,
}

fn is_same_model(one: &Choice<'_>, other: &Choice<'_>) -> bool {
    let kind = |choice: &Choice<'_>| (choice.gpu.gfx, choice.runs_as, choice.gpu.compute_units);
    kind(one) == kind(other)
}

pub fn weigh(
    survey: &Survey<'_>,
    mut plan: Plan<'_>,
    verifier: &Verifier<'_>,
    settings: &Settings,
    environment: &mut Environment,
    findings: &mut Findings,
) -> Verdict {
    // Hiding a working GPU is the worst mistake, so that takes two witnesses.
    let is_hopeless = |Checked { choice, check, .. }: &Checked<'_>| {
        let lacks_chip = choice.has_kernels == Some(false)
            && choice
                .gpu
                .gfx
                .is_some_and(|gfx| survey.has(gfx) == Some(false));
        lacks_chip && (check.outcome.is_definite_failure() || !settings.verify)
    };
    let mut checked = check_each_model(environment, &plan, verifier);
    if checked.iter().all(is_hopeless) {
        let mut advice = advice::missing_kernels(survey, &plan.visible);
        if plan.may_select {
            masks::hide_all(environment, "the image has no kernels for any GPU");
        } else {
            advice.cause += &format!(
                "; {} keeps it visible",
                text::join(masks::given(environment), " with ")
            );
        }
        return Verdict::cpu(State::Unusable, Code::NoKernels, advice);
    }
    if plan.may_select && checked.iter().any(is_hopeless) {
        let hopeless: Vec<_> = checked.extract_if(.., |entry| is_hopeless(entry)).collect();
        plan.hide(|choice| {
            hopeless
                .iter()
                .any(|entry| is_same_model(&entry.choice, choice))
        });
        plan.select(environment);
    }

    let mut verdict = on_gpu(&plan);
    let unsupported = plan.hidden.iter().filter(|choice| !choice.gpu.integrated);
    for choice in unsupported.chain(checked.iter().map(|entry| &entry.choice)) {
        if choice.has_kernels == Some(false) {
            let advice = advice::missing_kernels(survey, slice::from_ref(choice));
            findings.warning(Code::KernelsMissing, advice);
        }
    }
    for mut entry in checked {
        // Hiding one model renumbers those behind it.
        entry.model.device = plan
            .visible
            .iter()
            .take_while(|choice| !is_same_model(choice, &entry.choice))
            .count();
        if entry.choice.has_kernels == Some(false) && !settings.verify && entry.model.device == 0 {
            verdict.fail(format!("the image has no kernels for {}", entry.model.name));
        }
        report(findings, &mut verdict, &entry);
        verdict.models.push(entry.model);
    }
    advice::check_shared_memory(
        plan.visible
            .iter()
            .filter(|choice| !choice.gpu.integrated)
            .count(),
        findings,
    );
    verdict
}

fn check_each_model<'survey>(
    environment: &Environment,
    plan: &Plan<'survey>,
    verifier: &Verifier<'_>,
) -> Vec<Checked<'survey>> {
    let mut checked: Vec<Checked<'_>> = Vec::new();
    for (device, choice) in plan.visible.iter().enumerate() {
        if !checked
            .iter()
            .any(|earlier| is_same_model(&earlier.choice, choice))
        {
            let (name, units) = (choice.name(), choice.gpu.compute_units);
            let mut model = Model {
                key: format!("{name} with {units} units"),
                name,
                device,
                can_warm: true,
            };
            let check = verifier.check(environment, &model, choice.has_kernels);
            model.can_warm = !matches!(check.outcome, Outcome::Failed | Outcome::TimedOut);
            checked.push(Checked {
                model,
                choice: choice.clone(),
                check,
            });
        }
    }
    checked
}

fn on_gpu(plan: &Plan<'_>) -> Verdict {
    let chips = text::tally(plan.visible.iter().map(Choice::name));
    let hidden = text::tally(plan.hidden.iter().map(|choice| choice.gpu.name()));
    let mut verdict = Verdict::gpu(if hidden.is_empty() {
        chips
    } else {
        format!("{chips}, with {hidden} hidden")
    });
    let first = plan.visible[0].gpu;
    // An iGPU behind a discrete card does no work, so it must not cost that card its bf16.
    let working = plan
        .visible
        .iter()
        .filter(|choice| first.integrated || !choice.gpu.integrated);
    let mut targets = working.flat_map(|choice| [choice.gpu.gfx, choice.runs_as]);
    verdict.gfx = first.gfx;
    verdict.bf16 = Some(targets.all(|target| target.is_some_and(Gfx::has_bf16)));
    verdict.visible_nodes = plan.visible.iter().map(|choice| choice.gpu.node).collect();
    verdict
}

fn report(findings: &mut Findings, verdict: &mut Verdict, entry: &Checked<'_>) {
    let (
        name,
        Check {
            outcome, detail, ..
        },
    ) = (&entry.model.name, &entry.check);
    let mut doubt = |fix| {
        let message = format!("could not check {name}, which stays visible: {detail}");
        findings.warning(
            Code::VerifyDoubtful,
            Advice::new(message, format!("{fix}; {AGAIN}")),
        );
        State::Doubtful
    };
    let state = match outcome {
        Outcome::Passed | Outcome::NotAsked => return,
        Outcome::NotRun => State::Unchecked,
        Outcome::TimedOut => {
            doubt("look for a GPU hang in the host's dmesg, or raise --warmup-timeout")
        }
        Outcome::GpuFull => doubt("stop other programs that use the GPU"),
        Outcome::Unloadable => {
            doubt("name the server's ROCm libraries with --rocm-path, or say --verify off")
        }
        Outcome::Failed | Outcome::WrongResult => {
            let how = if *outcome == Outcome::Failed {
                "failed"
            } else {
                "gave a wrong result"
            };
            let failure = format!("a test kernel {how} on {name}: {detail}");
            let fix = format!("{}; {AGAIN}", cure(entry));
            findings.problem(
                Code::VerifyFailed,
                Advice::new(format!("{failure}; the GPU stays visible"), fix),
            );
            return verdict.fail(failure);
        }
    };
    if verdict.state == State::Good {
        verdict.state = state;
    }
}

/// The likeliest fix for a kernel that failed.
fn cure(Checked { choice, check, .. }: &Checked<'_>) -> String {
    const NO_CODE: [&str; 4] = [
        "InvalidImage",
        "InvalidDeviceFunction",
        "NoBinaryForGpu",
        "TensileLibrary",
    ];
    if let Some(variable) = &choice.users_override {
        format!("remove {variable}")
    } else if choice.has_kernels == Some(false)
        || NO_CODE.iter().any(|sign| check.detail.contains(sign))
    {
        format!("use an image built for {}", choice.gpu.name())
    } else if host::is_confined_by_selinux() {
        advice::SELINUX_FIX.to_owned()
    } else if choice.needs_our_override() {
        format!(
            "use an image built for {}, which needs no override",
            choice.gpu.name()
        )
    } else {
        "look for amdgpu errors in the host's dmesg, and check that this ROCm supports the host's kernel".to_owned()
    }
}
