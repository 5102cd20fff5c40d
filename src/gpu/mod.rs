//! The GPU verdict: which GPUs the server gets, or why it gets none.

mod advice;
mod gfx;
mod judge;
mod masks;
mod nodes;
mod overrides;
mod plan;
#[cfg(test)]
mod properties;
mod stack;
mod topology;
mod verdict;
mod verify;
mod weigh;

pub use gfx::Gfx;
pub use judge::judge;
pub use nodes::{DeviceNode, accessible, device_nodes};
pub use stack::{Layout, Stack, Torch, TorchBuild};
pub use topology::Gpu;
pub use verdict::{Model, State, Verdict};

use crate::context::Context;
use crate::files;
use crate::program::Program;
use crate::settings::Action;
use topology::Topology;

pub const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// What the final user finds of the GPUs and of the image.
pub struct Survey<'start> {
    pub nodes: &'start [DeviceNode],
    pub topology: Topology,
    pub is_wsl: bool,
    pub stack: Option<Stack>,
    pub torch: Option<Torch>,
}

impl<'start> Survey<'start> {
    pub fn take(context: &Context, nodes: &'start [DeviceNode], program: &Program) -> Self {
        let mut survey = Self {
            nodes,
            topology: Topology::default(),
            is_wsl: false,
            stack: None,
            torch: None,
        };
        if survey.has_kfd() {
            survey.topology = Topology::read();
        } else {
            survey.is_wsl = files::exists("/dev/dxg");
        }
        if survey.has_device() || context.is(Action::Doctor) {
            (survey.stack, survey.torch) = stack::find(context, program);
        }
        survey
    }

    /// The stack as a start knows it. Without a device, only `doctor` looks for one.
    pub fn stack_of_a_start(&self) -> Option<&Stack> {
        self.stack.as_ref().filter(|_| self.has_device())
    }

    fn has_device(&self) -> bool {
        self.has_kfd() || self.is_wsl
    }

    fn has_kfd(&self) -> bool {
        self.nodes
            .first()
            .is_some_and(|node| node.path == nodes::KFD)
    }
}

impl plan::Image for Survey<'_> {
    fn has(&self, gfx: Gfx) -> Option<bool> {
        self.stack.as_ref()?.targets.has(gfx)
    }

    fn takes_overrides_per_node(&self) -> bool {
        self.stack
            .as_ref()
            .is_some_and(Stack::takes_overrides_per_node)
    }
}
