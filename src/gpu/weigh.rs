//! Weighs the evidence: which GPUs are hidden, and how sure the verdict on the others is.
//!
//! Hiding a GPU that works is the worst mistake, so that takes two witnesses: the files and the runtime.

use super::evidence::{self, Evidence, Fault};
use super::plan::Plan;
use super::verify::{Outcome, Verifier};
use super::{State, Survey, Verdict, access, advice, apu, cpu, masks, report};
use crate::base::findings::{Advice, Code, Findings};
use crate::environment::Environment;
use crate::settings::Settings;

pub fn weigh(
    survey: &Survey<'_>,
    mut plan: Plan<'_>,
    verifier: &Verifier<'_>,
    settings: &Settings,
    environment: &mut Environment,
    findings: &mut Findings,
) -> Verdict {
    let stale_node = access::stale_node(survey.user);
    let mut evidence = evidence::gather(survey, &plan, stale_node.as_ref(), verifier, environment);

    // Where nothing passed, look for a cause that is not the GPU's.
    let has_passed = |entry: &Evidence<'_>| entry.outcome() == Some(Outcome::Passed);
    let mut fault = None;
    if !evidence.iter().any(has_passed) {
        fault = Fault::find(survey, stale_node);
    }
    // Libraries that cannot be loaded reach no GPU, so there is none to hide.
    if let Some(fault) =
        fault.take_if(|fault| fault.is_certain && fault.code == Code::LibraryMissing)
    {
        return Verdict::cpu(State::Unusable, fault.code, fault.advice);
    }
    let all_failed = evidence.iter().all(Evidence::failed_in_practice);
    if let Some(fault) = fault.take_if(|fault| fault.is_certain && all_failed) {
        return fall(survey, &plan, fault.code, fault.advice, environment);
    }

    // With `verify` off the files decide alone, unless the user has chosen the GPU.
    let files_suffice = !settings.verify && plan.may_select;
    let is_hopeless = |entry: &Evidence<'_>| {
        entry.is_missing_from_files(survey) && (entry.failed_in_practice() || files_suffice)
    };
    if evidence.iter().all(is_hopeless) {
        let advice = advice::missing_kernels(survey, &plan.visible);
        return fall(survey, &plan, Code::NoKernels, advice, environment);
    }
    if plan.may_select && evidence.iter().any(is_hopeless) {
        for hopeless in evidence.extract_if(.., |entry| is_hopeless(entry)) {
            plan.hide(|choice| hopeless.covers(choice));
        }
        plan.select(&survey.server, environment);
    }

    if plan.visible.iter().all(|choice| choice.gpu.integrated)
        && let Err(advice) = apu::prepare(survey.image, plan.visible[0].gpu, environment)
    {
        return Verdict::cpu(State::Unusable, Code::ApuSkipped, advice);
    }
    report::on_gpu(survey, &plan, evidence, fault, settings, findings)
}

/// Hides every AMD GPU.
fn fall(
    survey: &Survey<'_>,
    plan: &Plan<'_>,
    code: Code,
    mut advice: Advice,
    environment: &mut Environment,
) -> Verdict {
    if !plan.may_select {
        let masks = masks::given(environment).join(" with ");
        advice.cause += &format!("; {masks} is overruled, since the server would fail on that GPU");
    }
    cpu::hide_amd_gpus(survey, environment);
    Verdict::cpu(State::Unusable, code, advice)
}
