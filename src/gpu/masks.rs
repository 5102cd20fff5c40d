//! The visibility variables, read as ROCr and then HIP read them.

use super::topology::Gpu;
use crate::environment::Environment;

pub const ROCR: &str = "ROCR_VISIBLE_DEVICES";
pub const HIP: &str = "HIP_VISIBLE_DEVICES";
pub const CUDA: &str = "CUDA_VISIBLE_DEVICES";
pub const ALL: [&str; 3] = [ROCR, HIP, CUDA];

/// The masks that are set, as `NAME="value"`.
pub fn given(environment: &Environment) -> Vec<String> {
    ALL.iter()
        .filter_map(|name| {
            Some(format!(
                "{name}={:?}",
                crate::base::text::excerpt(&environment.text(name)?)
            ))
        })
        .collect()
}

/// Whether a mask hides every GPU on purpose, whichever GPUs there are.
pub fn say_none(environment: &Environment) -> bool {
    let masks = [
        environment.get(ROCR),
        environment.get(HIP).or(environment.get(CUDA)),
    ];
    masks
        .into_iter()
        .flatten()
        .any(|mask| mask.is_empty() || mask == "-1")
}

/// The indices of the GPUs that the server sees, in HIP's order.
pub fn visible(environment: &Environment, gpus: &[Gpu]) -> Vec<usize> {
    let all = (0..gpus.len()).collect();
    let after_rocr = environment.text(ROCR).map_or(all, |mask| rocr(&mask, gpus));
    match environment.text(HIP).or_else(|| environment.text(CUDA)) {
        Some(mask) => hip(&mask, gpus, &after_rocr),
        None => after_rocr,
    }
}

fn uuid(gpu: &Gpu) -> Option<String> {
    (gpu.unique_id != 0).then(|| format!("GPU-{:016x}", gpu.unique_id))
}

/// The list ends at junk, a duplicate, or a UUID that fits no GPU or several. A gap fails the runtime.
fn rocr(mask: &str, gpus: &[Gpu]) -> Vec<usize> {
    let mut chosen = Vec::new();
    for word in mask
        .split_terminator(',')
        .map(|word| word.trim().to_ascii_uppercase())
    {
        if word.is_empty() {
            return Vec::new();
        }
        let index = if word.starts_with("GPU-") && word.len() > "GPU-".len() {
            let fits = |index: &usize| {
                uuid(&gpus[*index]).is_some_and(|uuid| uuid.to_ascii_uppercase().starts_with(&word))
            };
            let mut matches = (0..gpus.len()).filter(fits);
            matches.next().filter(|_| matches.next().is_none())
        } else {
            // As `strtol` with base 0.
            let (digits, base) = word.strip_prefix("0X").map_or(
                (&*word, if word.starts_with('0') { 8 } else { 10 }),
                |hex| (hex, 16),
            );
            usize::from_str_radix(digits, base).ok()
        };
        match index.filter(|index| *index < gpus.len() && !chosen.contains(index)) {
            Some(index) => chosen.push(index),
            None => break,
        }
    }
    chosen
}

/// Only plain decimals count, and a duplicate is skipped.
fn hip(mask: &str, gpus: &[Gpu], offered: &[usize]) -> Vec<usize> {
    let find = |word: &str| {
        if word.starts_with("GPU-") {
            return offered
                .iter()
                .find(|&&index| uuid(&gpus[index]).is_some_and(|uuid| uuid.starts_with(word)));
        }
        offered.get(
            word.parse()
                .ok()
                .filter(|number: &usize| number.to_string() == word)?,
        )
    };
    let mut chosen = Vec::new();
    for &index in mask.split(',').map_while(find) {
        if !chosen.contains(&index) {
            chosen.push(index);
        }
    }
    chosen
}

/// Shows the server these GPUs, in this order.
pub fn select(environment: &mut Environment, indices: &[usize], reason: &'static str) {
    environment.set(ROCR, crate::base::text::join(indices, ","), reason);
    for name in [HIP, CUDA] {
        environment.set(name, crate::base::text::join(0..indices.len(), ","), reason);
    }
}

pub fn hide_all(environment: &mut Environment, reason: &'static str) {
    for name in ALL {
        environment.set(name, "-1", reason);
    }
}
