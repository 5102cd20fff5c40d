//! The GPU verdict: which GPUs the server gets, or why it gets none.

mod advice;
mod code;
mod cpu;
mod judge;
mod masks;
mod overrides;
mod plan;
#[cfg(test)]
mod tests;
mod topology;
mod verdict;
mod verify;
mod weigh;

pub use judge::judge;
pub use topology::Gpu;
pub use verdict::{Model, State, Verdict};
pub use verify::{Probing, Verifier};

use crate::base::files;
use crate::base::gfx::Gfx;
use crate::environment::OVERRIDE;
use crate::host::nodes;
use crate::image::{Image, Stack};
use crate::root::User;
use code::Code;
use topology::Topology;

/// What the final user finds of the GPUs, with the image that is to run on them.
pub struct Survey<'start> {
    pub user: &'start User,
    pub image: &'start Image<'start>,
    pub topology: Topology,
    pub is_wsl: bool,
}

impl<'start> Survey<'start> {
    pub fn take(user: &'start User, image: &'start Image<'start>) -> Self {
        let mut survey = Self {
            user,
            image,
            topology: Topology::default(),
            is_wsl: false,
        };
        if survey.has_kfd() {
            survey.topology = Topology::read();
        } else {
            survey.is_wsl = files::exists(nodes::DXG);
        }
        survey
    }

    fn has_kfd(&self) -> bool {
        self.user
            .nodes()
            .first()
            .is_some_and(|node| node.path == nodes::KFD)
    }
}

impl plan::Support for Survey<'_> {
    fn has(&self, gfx: Gfx) -> Option<bool> {
        self.image.stack()?.targets.has(gfx)
    }

    fn takes_overrides_per_node(&self) -> bool {
        self.image
            .stack()
            .is_some_and(Stack::takes_overrides_per_node)
    }
}
