//! The user's own `HSA_OVERRIDE_GFX_VERSION` variables.

use super::plan::Choice;
use super::support::Support;
use super::topology::Gpu;
use super::{Gfx, OVERRIDE};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::environment::Environment;
use std::collections::BTreeMap;

pub fn per_node_name(gpu: &Gpu) -> String {
    format!("{OVERRIDE}_{}", gpu.position)
}

/// The variable that applies to this GPU, and its value. `0.0.0` asks for the chip itself.
pub fn applying(environment: &Environment, gpu: &Gpu) -> Option<(String, Gfx)> {
    for name in [per_node_name(gpu), OVERRIDE.to_owned()] {
        if let Some(value) = environment.text(&name) {
            let target = Gfx::from_override(&value).filter(|target| target.major > 0);
            return Some((name, target.or(gpu.gfx)?));
        }
    }
    None
}

/// Whether the target is of this GPU's generation.
pub fn fits(gpu: &Gpu, target: Gfx) -> bool {
    gpu.gfx.is_none_or(|gfx| gfx.major == target.major)
}

/// Removes each override that is of another generation than every GPU that it applies to.
pub fn remove_dangerous(environment: &mut Environment, visible: &[&Gpu], findings: &mut Findings) {
    for gpu in visible {
        remove_if_dangerous(&per_node_name(gpu), environment, visible, findings);
    }
    // Removing a node's own variable exposes that node to the plain one, so that comes last.
    remove_if_dangerous(OVERRIDE, environment, visible, findings);
}

fn remove_if_dangerous(
    name: &str,
    environment: &mut Environment,
    visible: &[&Gpu],
    findings: &mut Findings,
) {
    let Some(value) = environment.text(name) else {
        return;
    };
    let mut misfits = Vec::new();
    for gpu in visible {
        match applying(environment, gpu) {
            Some((applied, target)) if applied == name && fits(gpu, target) => return,
            Some((applied, _)) if applied == name => misfits.push(gpu.name()),
            _ => {}
        }
    }
    if misfits.is_empty() {
        return;
    }
    environment.unset(name, "it is of another generation");
    let chips = text::tally(misfits);
    let cause = format!(
        "removed {name}={value}: it is of another generation than {chips}, which can crash the host's kernel"
    );
    let fix = "remove the variable, or force it with --gfx-override trust";
    findings.warning(Code::OverrideRemoved, Advice::new(cause, fix));
}

/// Names each override whose GPUs all have kernels of their own.
pub fn warn_of_needless(visible: &[Choice<'_>], server: &dyn Support, findings: &mut Findings) {
    let mut by_variable: BTreeMap<&str, Vec<&Choice<'_>>> = BTreeMap::new();
    for choice in visible {
        if let Some(name) = &choice.users_override {
            by_variable.entry(name).or_default().push(choice);
        }
    }
    let is_native =
        |choice: &&Choice<'_>| choice.gpu.gfx.and_then(|gfx| server.has(gfx)) == Some(true);
    for (name, choices) in by_variable {
        if !choices.iter().all(is_native) {
            continue;
        }
        let chips = text::tally(choices.iter().map(|choice| choice.gpu.name()));
        let changes_nothing = choices.iter().all(|choice| choice.relative().is_none());
        if changes_nothing || server.is_complete() {
            let cause = format!("{name} is needless: the image has kernels for {chips}");
            findings.warning(
                Code::OverrideNeedless,
                Advice::new(cause, "remove the variable"),
            );
        } else {
            let cause = format!(
                "{name} may be needless: the image's ROCm has kernels for {chips}, but the server's own targets are unknown"
            );
            let fix = "try without it, and put it back if the server fails";
            findings.note(Code::OverrideNeedless, Advice::new(cause, fix));
        }
    }
}

/// ROCr counts CPU nodes too, so the `_0` that some guides give does nothing.
pub fn warn_of_strays(environment: &Environment, gpus: &[Gpu], findings: &mut Findings) {
    let names = environment.iter().filter_map(|(name, _)| name.to_str());
    for name in names.filter(|name| name.starts_with(OVERRIDE) && *name != OVERRIDE) {
        if gpus.iter().all(|gpu| per_node_name(gpu) != name) {
            let numbers = text::join(
                gpus.iter()
                    .map(|gpu| format!("_{} for {}", gpu.position, gpu.name())),
                ", ",
            );
            let message =
                format!("{name} applies to no GPU, because ROCm's number counts CPU nodes too");
            findings.warning(
                Code::OverrideStray,
                Advice::new(message, format!("remove it, or use {numbers}")),
            );
        }
    }
}
