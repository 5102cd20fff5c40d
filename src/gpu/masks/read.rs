//! Reads the masks as ROCr (amd_filter_device.cpp) and then HIP (rocdevice.cpp) do.

use super::{ALL, CUDA, HIP, NONE, ROCR};
use crate::base::text;
use crate::environment::Environment;
use crate::gpu::topology::Gpu;

/// The masks that are set, as `NAME="value"`.
pub fn given(environment: &Environment) -> Vec<String> {
    let mut given = Vec::new();
    for name in ALL {
        if let Some(mask) = environment.text(name) {
            given.push(format!("{name}={:?}", text::excerpt(&mask)));
        }
    }
    given
}

/// Whether a mask hides every GPU on purpose, whichever GPUs there are.
pub fn say_none(environment: &Environment) -> bool {
    let is_none = |mask: Option<String>| mask.is_some_and(|mask| mask.is_empty() || mask == NONE);
    is_none(environment.text(ROCR)) || is_none(hip_mask(environment))
}

/// The indices of the GPUs that the server sees, in HIP's order.
pub fn visible(environment: &Environment, gpus: &[Gpu]) -> Vec<usize> {
    let offered = match environment.text(ROCR) {
        Some(mask) => apply_rocr(&mask, gpus),
        None => (0..gpus.len()).collect(),
    };
    match hip_mask(environment) {
        Some(mask) => apply_hip(&mask, gpus, &offered),
        None => offered,
    }
}

fn hip_mask(environment: &Environment) -> Option<String> {
    environment.text(HIP).or_else(|| environment.text(CUDA))
}

fn uuid(gpu: &Gpu) -> Option<String> {
    (gpu.unique_id != 0).then(|| format!("GPU-{:016x}", gpu.unique_id))
}

/// The list ends at a word that names no GPU, or one again. An empty word fails the runtime.
fn apply_rocr(mask: &str, gpus: &[Gpu]) -> Vec<usize> {
    let mut chosen = Vec::new();
    for word in mask.split_terminator(',') {
        let word = word.trim().to_ascii_uppercase();
        if word.is_empty() {
            return Vec::new();
        }
        match rocr_index(&word, gpus) {
            Some(index) if index < gpus.len() && !chosen.contains(&index) => chosen.push(index),
            _ => break,
        }
    }
    chosen
}

/// From the start of just one GPU's UUID, or from a number as `strtol` reads it.
fn rocr_index(word: &str, gpus: &[Gpu]) -> Option<usize> {
    if word.starts_with("GPU-") && word != "GPU-" {
        let fits = |gpu| uuid(gpu).is_some_and(|uuid| uuid.to_ascii_uppercase().starts_with(word));
        let matches: Vec<_> = (0..gpus.len()).filter(|&at| fits(&gpus[at])).collect();
        return (matches.len() == 1).then(|| matches[0]);
    }
    let (digits, base) = match word.strip_prefix("0X") {
        Some(digits) => (digits, 16),
        None if word.starts_with('0') => (word, 8),
        None => (word, 10),
    };
    usize::from_str_radix(digits, base).ok()
}

/// The list ends at a word that names no GPU. One that is named again is skipped.
fn apply_hip(mask: &str, gpus: &[Gpu], offered: &[usize]) -> Vec<usize> {
    let mut chosen = Vec::new();
    for word in mask.split(',') {
        let Some(index) = hip_index(word, gpus, offered) else {
            break;
        };
        if !chosen.contains(&index) {
            chosen.push(index);
        }
    }
    chosen
}

/// From the start of a UUID, or from a plain decimal.
fn hip_index(word: &str, gpus: &[Gpu], offered: &[usize]) -> Option<usize> {
    if word.starts_with("GPU-") {
        let fits = |&index: &usize| uuid(&gpus[index]).is_some_and(|uuid| uuid.starts_with(word));
        return offered.iter().copied().find(fits);
    }
    let number: usize = word.parse().ok()?;
    if number.to_string() != word {
        return None;
    }
    offered.get(number).copied()
}
