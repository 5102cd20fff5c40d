//! Makes "runs on the CPU" true: hides the GPUs, and keeps alive the servers that this would kill.

use super::masks::Reader;
use super::quirks::{self, Need, Platforms};
use super::support::Support;
use super::{State, Survey, Verdict, masks};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::host::nodes;

/// For `gpu: off`, whatever the user's masks say.
pub fn hide_every_gpu(survey: &Survey<'_>, environment: &mut Environment) {
    let reader = survey.server.mask_reader();
    // Ray 2.48 stops at any CUDA mask beside HIP's, so Ray gets one only where it is needed.
    let sets_cuda = reader != Reader::NeedsHip
        || nodes::has_nvidia_gpu()
        || environment.get(masks::CUDA).is_some();
    masks::hide_all(environment, reader, sets_cuda, "gpu is off");
}

/// For a fall to the CPU, which leaves NVIDIA's GPUs alone.
pub fn hide_amd_gpus(survey: &Survey<'_>, environment: &mut Environment) {
    // Where it can mean only AMD's GPUs, a CUDA mask must agree with HIP's.
    let sets_cuda = environment.get(masks::CUDA).is_some() && !nodes::has_nvidia_gpu();
    let reader = survey.server.mask_reader();
    masks::hide_all(
        environment,
        reader,
        sets_cuda,
        "the server would fail on the GPU",
    );
}

pub fn keep_server_working(
    survey: &Survey<'_>,
    verdict: &Verdict,
    environment: &mut Environment,
    findings: &mut Findings,
) {
    let is_off = verdict.state == State::Off;
    let pick = |need| match need {
        Need::Platforms(platforms) => Some(platforms),
        _ => None,
    };
    // A launcher may start a Python that rocm-init cannot see. Where no GPU is left to lose, that gets them too.
    let lists: Vec<_> = if is_off || (verdict.is_gpu_out_of_reach() && !nodes::has_nvidia_gpu()) {
        quirks::of_all_images(pick).collect()
    } else {
        quirks::of(survey.image, pick).collect()
    };
    let fatal: &[&str] = if is_off {
        &["rocm", "gpu", "cuda"]
    } else {
        &["rocm", "gpu"]
    };
    for list in lists {
        remove_platforms(list, fatal, environment, findings);
    }

    if is_off {
        let pick = |need| match need {
            Need::WhenOff(variable) => Some(variable),
            _ => None,
        };
        for variable in quirks::of(survey.image, pick) {
            environment.set(variable.name, variable.value, variable.reason);
        }
    }
}

fn remove_platforms(
    list: Platforms,
    fatal: &[&str],
    environment: &mut Environment,
    findings: &mut Findings,
) {
    let Platforms {
        variable, reason, ..
    } = list;
    let given = environment.text(variable).unwrap_or_default();
    if given.is_empty() {
        if list.tries_all_if_unset {
            environment.set(variable, "cpu", reason);
        }
        return;
    }

    let is_fatal = |word: &&str| fatal.contains(&&*text::clean(word).to_ascii_lowercase());
    let (removed, mut kept): (Vec<_>, Vec<_>) = given.split(',').partition(is_fatal);
    if removed.is_empty() {
        return;
    }
    if kept.is_empty() {
        kept.push("cpu");
    }
    environment.set(variable, kept.join(","), reason);
    let removed = text::excerpt(&removed.join(" and "));
    let cause = format!("took {removed} out of {variable}, because {reason}");
    findings.warning(Code::CpuForced, Advice::new(cause, "remove the variable"));
}
