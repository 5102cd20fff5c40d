//! The verdict, and how the server and the user learn of it.

use super::{Code, Gfx};
use crate::base::findings::{Advice, Findings, empty_if_none};
use crate::environment::Environment;
use crate::root::User;
use crate::settings::{GpuMode, OUTPUTS, Settings};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    Gpu,
    Cpu,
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
    pub device: Device,
    /// The GPUs in use, or why there are none.
    pub summary: String,
    #[serde(serialize_with = "empty_if_none")]
    pub fix: Option<String>,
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
    code: Code,
    #[serde(skip)]
    is_on_cpu_host: bool,
}

impl Verdict {
    pub fn gpu(summary: String) -> Self {
        Self {
            device: Device::Gpu,
            ..Self::cpu(State::Good, Code::Gpu, summary.into())
        }
    }

    /// The host has no amdgpu driver.
    pub(super) fn on_cpu_host(advice: Advice) -> Self {
        Self {
            is_on_cpu_host: true,
            ..Self::cpu(State::Absent, Code::NoDevice, advice)
        }
    }

    /// Most likely nobody wants a GPU on such a host, so its starts need no advice.
    pub fn omit_advice_on_cpu_host(&mut self) {
        if self.is_on_cpu_host {
            self.fix = None;
        }
    }

    pub(super) fn cpu(state: State, code: Code, advice: Advice) -> Self {
        Self {
            state,
            device: Device::Cpu,
            summary: advice.cause,
            fix: advice.fix,
            is_on_cpu_host: false,
            gfx: None,
            bf16: None,
            visible_nodes: Vec::new(),
            models: Vec::new(),
            failure: None,
            code,
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.device == Device::Gpu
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
            State::Unusable | State::Absent => Some(
                Advice {
                    cause: self.summary.clone(),
                    fix: self.fix.clone(),
                }
                .to_string(),
            ),
        }
    }

    pub fn announce(&self, user: &User, environment: &mut Environment, findings: &mut Findings) {
        let values = [
            Some(crate::base::text::word(self.device)),
            self.gfx.map(|gfx| gfx.to_string()),
            self.bf16.map(|has| u8::from(has).to_string()),
        ];
        for (name, value) in OUTPUTS.into_iter().zip(values) {
            match value {
                Some(value) => environment.set(name, value, "the verdict"),
                None => environment.unset(name, "the verdict"),
            }
        }
        let place = if self.is_gpu() { "" } else { "the CPU: " };
        let cause = format!("running as {} on {place}{}", user.identity(), self.summary);
        let advice = Advice {
            cause,
            fix: self.fix.clone(),
        };
        match self.state {
            State::Unusable => findings.problem(self.code, advice),
            _ => findings.note(self.code, advice),
        }
    }

    /// Stops a start that requires a GPU and has none that works.
    pub fn enforce(&self, settings: &Settings) -> Result<()> {
        let is_required = settings.gpu == GpuMode::Require;
        match self
            .fault()
            .filter(|_| is_required && self.state != State::Unchecked)
        {
            Some(fault) => bail!("{} requires a usable GPU, but {fault}", settings.origin.gpu),
            None => Ok(()),
        }
    }
}
