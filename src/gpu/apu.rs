//! What a server needs that has only an APU: a GPU that is part of the processor.

use super::quirks::{self, Need};
use super::topology::Gpu;
use crate::base::findings::Advice;
use crate::base::text;
use crate::environment::Environment;
use crate::image::Image;

/// A desktop processor's GPU is there to drive a screen, and is no gain over its CPU.
const MAX_UNITS_FOR_DISPLAY_ONLY: u64 = 2;

/// Sets the defaults for this APU. Fails if the server will leave it unused.
pub fn prepare(image: &Image<'_>, apu: &Gpu, environment: &mut Environment) -> Result<(), Advice> {
    let switch = |need| match need {
        Need::ApuSwitch(name) => Some(name),
        _ => None,
    };
    for name in quirks::of(image, switch) {
        let given = environment.text(name).unwrap_or_default();
        let is_on = match &*text::clean(&given).to_ascii_lowercase() {
            "" => apu.compute_units > MAX_UNITS_FOR_DISPLAY_ONLY,
            "0" | "f" | "false" => false,
            _ => continue,
        };
        if !is_on {
            let cause = format!("the server skips integrated GPUs such as {}", apu.name());
            return Err(Advice::new(cause, format!("set {name}=1")));
        }
        environment.set(name, "1", "the server skips integrated GPUs without it");
    }

    let default = |need| match need {
        Need::OnApu(variable) => Some(variable),
        _ => None,
    };
    for variable in quirks::of(image, default) {
        if environment.get(variable.name).is_none() {
            environment.set(variable.name, variable.value, variable.reason);
        }
    }
    Ok(())
}
