//! The user's own `HSA_OVERRIDE_GFX_VERSION` variables.

use super::Code;
use super::topology::Gpu;
use super::{Gfx, OVERRIDE};
use crate::base::findings::{Advice, Findings};
use crate::base::text;
use crate::environment::Environment;

pub fn per_node_name(gpu: &Gpu) -> String {
    format!("{OVERRIDE}_{}", gpu.position)
}

/// The variable that applies to this GPU, and its value. `0.0.0` asks for the chip itself.
pub fn applying(environment: &Environment, gpu: &Gpu) -> Option<(String, Gfx)> {
    let (name, value) = [per_node_name(gpu), OVERRIDE.to_owned()]
        .into_iter()
        .find_map(|name| environment.text(&name).map(|value| (name, value)))?;
    Some((
        name,
        Gfx::from_override(&value)
            .filter(|target| target.major > 0)
            .or(gpu.gfx)?,
    ))
}

pub fn fits(gpu: &Gpu, target: Gfx) -> bool {
    gpu.gfx.is_none_or(|gfx| gfx.major == target.major)
}

/// Removes each override that is of another generation than every GPU that it applies to.
pub fn remove_dangerous(environment: &mut Environment, visible: &[&Gpu], findings: &mut Findings) {
    // Removing a node's own variable exposes that node to the plain one, so that comes last.
    for name in visible
        .iter()
        .map(|gpu| per_node_name(gpu))
        .chain([OVERRIDE.to_owned()])
    {
        if environment.get(&name).is_none() {
            continue;
        }
        let applied = visible.iter().filter_map(|&gpu| {
            Some((
                gpu,
                applying(environment, gpu)
                    .filter(|found| found.0 == name)?
                    .1,
            ))
        });
        let applied: Vec<_> = applied.collect();
        let Some(&(_, target)) = applied
            .first()
            .filter(|_| !applied.iter().any(|&(gpu, target)| fits(gpu, target)))
        else {
            continue;
        };
        environment.unset(&name, "it is of another generation");
        let chips = text::tally(applied.iter().map(|(gpu, _)| gpu.name()));
        let message = format!(
            "removed {name}={}: it is of another generation than {chips}, which can crash the host's kernel",
            target.version()
        );
        findings.warning(
            Code::OverrideRemoved,
            Advice::new(
                message,
                "remove the variable, or force it with --gfx-override trust",
            ),
        );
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
