//! The GPU verdict: which GPUs the server gets, or why it gets none.

mod access;
mod advice;
mod apu;
mod cpu;
mod evidence;
mod judge;
mod masks;
mod overrides;
mod pci;
mod plan;
mod quirks;
mod report;
mod support;
#[cfg(test)]
mod tests;
mod topology;
mod verdict;
mod verify;
mod weigh;

pub use advice::hints;
pub use judge::judge;
pub use topology::Gpu;
pub use verdict::{Model, State, Verdict};
pub use verify::{Probing, Verifier};

use crate::base::files;
use crate::base::gfx::Gfx;
use crate::environment::OVERRIDE;
use crate::host::nodes;
use crate::image::Image;
use crate::root::User;
use crate::settings::Settings;
use support::ServerSupport;
use topology::Topology;

/// What the final user finds of the GPUs, with the image that is to run on them.
pub struct Survey<'start> {
    pub user: &'start User,
    pub image: &'start Image<'start>,
    pub topology: Topology,
    pub is_wsl: bool,
    server: ServerSupport<'start>,
}

impl<'start> Survey<'start> {
    pub fn take(user: &'start User, image: &'start Image<'start>, settings: &Settings) -> Self {
        let mut survey = Self {
            user,
            image,
            topology: Topology::default(),
            is_wsl: false,
            server: ServerSupport::new(image, settings),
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
