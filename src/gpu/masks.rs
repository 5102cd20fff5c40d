//! The masks: the variables that choose GPUs. ROCr applies its own, and HIP then numbers what is left.

mod read;

pub use read::{given, say_none, visible};

use super::topology::Gpu;
use crate::base::text;
use crate::environment::Environment;

pub const ROCR: &str = "ROCR_VISIBLE_DEVICES";
pub const HIP: &str = "HIP_VISIBLE_DEVICES";
/// HIP obeys this one if its own is unset.
pub const CUDA: &str = "CUDA_VISIBLE_DEVICES";
pub const ALL: [&str; 3] = [ROCR, HIP, CUDA];
const NONE: &str = "-1";

/// What a server that reads the masks itself asks of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// Every form here suits it, as it does PyTorch and vLLM.
    Tolerant,
    /// It gives each worker a ROCR mask, into which a HIP mask would no longer fit.
    RewritesRocr,
    /// It stops if the ROCR mask is set at all, or if the CUDA mask is and differs from HIP's.
    RefusesRocr,
    /// It stops if another mask is set without HIP's.
    NeedsHip,
}

/// Shows the server these GPUs, in this order. It sets no CUDA mask, which would choose among NVIDIA's GPUs too.
///
/// HIP's mask alone is best, since a start script or a scheduler can replace it with its own.
/// With `hide_from_rocr`, HIP never learns of the other GPUs.
pub fn select(
    environment: &mut Environment,
    indices: &[usize],
    reader: Reader,
    hide_from_rocr: bool,
) {
    const REASON: &str = "the usable GPUs, best first";
    let chosen = text::join(indices, ",");
    if reader == Reader::RewritesRocr {
        environment.set(ROCR, chosen, REASON);
    } else if hide_from_rocr && reader != Reader::RefusesRocr {
        environment.set(ROCR, chosen, REASON);
        environment.set(HIP, text::join(0..indices.len(), ","), REASON);
    } else {
        environment.set(HIP, chosen, REASON);
    }
}

/// Hides every AMD GPU, and with `sets_cuda` NVIDIA's too.
pub fn hide_all(
    environment: &mut Environment,
    reader: Reader,
    sets_cuda: bool,
    reason: &'static str,
) {
    environment.set(HIP, NONE, reason);
    if reader == Reader::RefusesRocr {
        environment.unset(ROCR, reason);
    } else {
        environment.set(ROCR, NONE, reason);
    }
    if sets_cuda {
        environment.set(CUDA, NONE, reason);
    }
}

/// Puts the user's choice of GPUs into a form that the server accepts. It stays the same choice.
pub fn suit(environment: &mut Environment, gpus: &[Gpu], reader: Reader) {
    const REASON: &str = "the same GPUs, in the form that the server accepts";
    let chosen = visible(environment, gpus);
    let (has_rocr, has_hip) = (
        environment.get(ROCR).is_some(),
        environment.get(HIP).is_some(),
    );
    let cuda = environment.text(CUDA);

    if reader == Reader::RefusesRocr && has_rocr {
        let mask = mask_of(chosen);
        environment.unset(ROCR, REASON);
        environment.set(HIP, &mask, REASON);
        if cuda.is_some() {
            environment.set(CUDA, &mask, REASON);
        }
        return;
    }
    let needs_hip = matches!(reader, Reader::RefusesRocr | Reader::NeedsHip);
    match cuda {
        _ if has_hip => {}
        Some(mask) if needs_hip => environment.set(HIP, mask, REASON),
        // PyTorch only counts the entries of a lone ROCR mask, so it takes "-1" for one GPU.
        None if has_rocr && (needs_hip || chosen.is_empty()) => {
            environment.set(HIP, mask_of(0..chosen.len()), REASON);
        }
        _ => {}
    }
}

fn mask_of(indices: impl IntoIterator<Item = usize>) -> String {
    let mask = text::join(indices, ",");
    if mask.is_empty() {
        NONE.to_owned()
    } else {
        mask
    }
}
