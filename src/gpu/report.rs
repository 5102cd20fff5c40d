//! The verdict on the GPUs that stay visible: how sure it is, and what the user is told.

use super::evidence::{Evidence, Fault, Test};
use super::plan::{Choice, Plan};
use super::verify::{Check, Outcome};
use super::{Gfx, State, Survey, Verdict, advice};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::settings::Settings;
use std::slice;

pub fn on_gpu(
    survey: &Survey<'_>,
    plan: &Plan<'_>,
    evidence: Vec<Evidence<'_>>,
    fault: Option<Fault>,
    settings: &Settings,
    findings: &mut Findings,
) -> Verdict {
    let mut verdict = describe(plan);
    for choice in &plan.hidden {
        if choice.lacks_kernels() && !choice.gpu.integrated {
            findings.warning(
                Code::KernelsMissing,
                advice::missing_kernels(survey, slice::from_ref(choice)),
            );
        }
    }
    for mut entry in evidence {
        // Hiding one model renumbers those behind it.
        let is_other = |choice: &&Choice<'_>| !entry.covers(choice);
        entry.model.device = plan.visible.iter().take_while(is_other).count();
        report_files(survey, &entry, settings, &mut verdict, findings);
        match &entry.test {
            Test::Refused(detail) => {
                verdict.fail(format!(
                    "the server cannot run on {}: {detail}",
                    entry.model.name
                ));
            }
            Test::Kernel(check) => {
                report_test(
                    survey,
                    &entry,
                    check,
                    fault.as_ref(),
                    &mut verdict,
                    findings,
                );
            }
        }
        verdict.models.push(entry.model);
    }
    if let Some(reason) = why_untested(survey, settings) {
        verdict.leave_unchecked(reason);
    }
    if let Some(fault) = fault {
        verdict.lower_to(State::Doubtful);
        findings.warning(fault.code, fault.advice);
    }
    let cards = plan.visible.iter().filter(|choice| !choice.gpu.integrated);
    advice::check_shared_memory(survey, cards.count(), findings);
    verdict
}

fn why_untested(survey: &Survey<'_>, settings: &Settings) -> Option<Advice> {
    match survey.image.stack() {
        None => Some(Advice::new(
            "no ROCm was found",
            "if the image has one, name its folder with --rocm-path",
        )),
        Some(stack) if settings.verify && stack.rocblas.is_none() => {
            Some("the test needs rocBLAS, which the server's ROCm lacks".into())
        }
        Some(_) => None,
    }
}

fn describe(plan: &Plan<'_>) -> Verdict {
    let mut summary = text::tally(plan.visible.iter().map(Choice::name));
    if !plan.hidden.is_empty() {
        let hidden = text::tally(plan.hidden.iter().map(|choice| choice.gpu.name()));
        summary += &format!(", with {hidden} hidden");
    }
    let first = plan.visible[0].gpu;
    // An APU behind a card does no work, so it must not cost that card its bf16.
    let is_idle = |choice: &Choice<'_>| choice.gpu.integrated && !first.integrated;
    let has_bf16 = |choice: &Choice<'_>| {
        choice.gpu.gfx.is_some_and(Gfx::has_bf16) && choice.runs_as.is_some_and(Gfx::has_bf16)
    };

    let mut verdict = Verdict::gpu(summary);
    verdict.gfx = first.gfx;
    verdict.bf16 = Some(
        plan.visible
            .iter()
            .all(|choice| is_idle(choice) || has_bf16(choice)),
    );
    verdict.visible_nodes = plan.visible.iter().map(|choice| choice.gpu.node).collect();
    verdict
}

fn report_files(
    survey: &Survey<'_>,
    entry: &Evidence<'_>,
    settings: &Settings,
    verdict: &mut Verdict,
    findings: &mut Findings,
) {
    if let Some(caveat) = advice::known_fault(survey, &entry.choice) {
        findings.warning(Code::RocmFaulty, caveat);
    }
    if !entry.choice.lacks_kernels() {
        return;
    }
    let advice = advice::missing_kernels(survey, slice::from_ref(&entry.choice));
    findings.warning(Code::KernelsMissing, advice);
    verdict.lower_to(State::Doubtful);
    if !settings.verify && entry.model.device == 0 {
        verdict.fail(format!("the image has no kernels for {}", entry.model.name));
    }
}

fn report_test(
    survey: &Survey<'_>,
    entry: &Evidence<'_>,
    check: &Check,
    fault: Option<&Fault>,
    verdict: &mut Verdict,
    findings: &mut Findings,
) {
    let (name, detail) = (&entry.model.name, &check.detail);
    let usual_fix = match check.outcome {
        Outcome::Passed | Outcome::NotAsked => return,
        Outcome::NotRun => return verdict.await_start(),
        Outcome::TimedOut => "look for a GPU hang in the host's dmesg, or raise --warmup-timeout",
        Outcome::GpuFull => "stop other programs that use the GPU",
        Outcome::Unloadable => {
            "name the server's ROCm libraries with --rocm-path, or say --verify off"
        }
        Outcome::Failed | Outcome::WrongResult => &advice::cure(survey, &entry.choice, detail),
    };
    let faults_fix = fault.and_then(|fault| fault.advice.fix.as_deref());
    let fix = check
        .shortage_fix
        .as_deref()
        .or(faults_fix)
        .unwrap_or(usual_fix);
    let fix = match check.outcome {
        Outcome::TimedOut => format!("{fix}; `rocm-init warm` checks again"),
        _ => format!("{fix}; each start checks again"),
    };

    let failure = match check.outcome {
        Outcome::Failed => format!("a test kernel failed on {name}: {detail}"),
        Outcome::WrongResult => format!("a test kernel gave a wrong result on {name}: {detail}"),
        _ => {
            let cause = format!("could not check {name}, which stays visible: {detail}");
            findings.warning(Code::VerifyDoubtful, Advice::new(cause, fix));
            return verdict.lower_to(State::Doubtful);
        }
    };
    let cause = format!("{failure}; the GPU stays visible");
    findings.problem(Code::VerifyFailed, Advice::new(cause, fix));
    verdict.fail(failure);
}
