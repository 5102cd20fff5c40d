//! The verdict, and how the server and the user learn of it.

use super::Gfx;
use crate::context::Context;
use crate::identity::Identity;
use crate::settings::{GpuMode, OUTPUTS};
use anyhow::{Result, bail};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Good,
    /// The check proved nothing, as after a timeout.
    Doubtful,
    /// No start has checked these GPUs yet, and this run may not.
    Unchecked,
    /// The GPU stays visible, but something on it definitely failed.
    Failed,
    /// There is a GPU, but the server cannot use it.
    Unusable,
    Absent,
    Off,
}

/// GPUs that run the same kernels count as one model, which is checked and warmed once.
#[derive(Clone, Debug)]
pub struct Model {
    pub name: String,
    /// What tells its cached results from another model's.
    pub key: String,
    /// HIP's index for the first GPU of this model.
    pub device: usize,
    /// False after a hang or a crash, which the warm-up would only repeat.
    pub can_warm: bool,
}

#[derive(Serialize)]
pub struct Verdict {
    pub state: State,
    pub device: &'static str,
    /// The GPUs in use, or why there are none.
    pub summary: String,
    pub fix: String,
    /// The chip of device 0.
    pub gfx: Option<Gfx>,
    pub bf16: Option<bool>,
    /// The sysfs numbers of the GPUs that the server sees, in HIP's order.
    pub visible_nodes: Vec<u32>,
    #[serde(skip)]
    pub models: Vec<Model>,
    /// What failed, for `health` and `gpu=require`.
    #[serde(skip)]
    pub failure: Option<String>,
    #[serde(skip)]
    code: &'static str,
}

impl Verdict {
    pub fn gpu(summary: String) -> Self {
        Self {
            device: "gpu",
            ..Self::cpu(State::Good, "gpu", (summary, String::new()))
        }
    }

    pub fn cpu(state: State, code: &'static str, (summary, fix): (String, String)) -> Self {
        Self {
            state,
            device: "cpu",
            summary,
            fix,
            gfx: None,
            bf16: None,
            visible_nodes: Vec::new(),
            models: Vec::new(),
            failure: None,
            code,
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.device == "gpu"
    }

    pub fn fail(&mut self, failure: String) {
        self.state = State::Failed;
        self.failure.get_or_insert(failure);
    }

    /// Why `health` fails, if it does.
    pub fn fault(&self) -> Option<String> {
        match self.state {
            State::Good | State::Doubtful | State::Off => None,
            State::Unchecked => Some(format!("no start has checked {} yet", self.summary)),
            State::Failed => self.failure.clone(),
            State::Unusable | State::Absent if self.fix.is_empty() => Some(self.summary.clone()),
            State::Unusable | State::Absent => Some(format!("{}. Fix: {}", self.summary, self.fix)),
        }
    }

    pub fn announce(&self, context: &mut Context, identity: &Identity) -> Result<()> {
        self.enforce(context)?;
        let values = [
            Some(self.device.to_owned()),
            self.gfx.map(|gfx| gfx.to_string()),
            self.bf16.map(|has| u8::from(has).to_string()),
        ];
        for (name, value) in OUTPUTS.into_iter().zip(values) {
            match value {
                Some(value) => context.environment.set(name, value, "the verdict"),
                None => context.environment.unset(name, "the verdict"),
            }
        }
        let place = if self.is_gpu() { "" } else { "the CPU: " };
        let (message, fix) = (
            format!("running as {identity} on {place}{}", self.summary),
            self.fix.clone(),
        );
        match self.state {
            State::Unusable => context.findings.problem(self.code, message, fix),
            _ => context.findings.note(self.code, message, fix),
        }
        Ok(())
    }

    /// Stops a start that requires a GPU and has none that works.
    pub fn enforce(&self, context: &Context) -> Result<()> {
        let is_required = context.settings.gpu == GpuMode::Require && context.applies();
        match self
            .fault()
            .filter(|_| is_required && self.state != State::Unchecked)
        {
            Some(fault) => bail!(
                "{} requires a usable GPU, but {fault}",
                context.line.origin("gpu")
            ),
            None => Ok(()),
        }
    }
}
