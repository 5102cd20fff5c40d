//! The verdict, and how the server and the user learn of it.

use super::Gfx;
use crate::base::findings::{Advice, Code, Findings, empty_if_none};
use crate::environment::Environment;
use crate::root::User;
use crate::settings::{GpuMode, OUTPUTS, Settings};
use anyhow::{Result, bail};
use serde::Serialize;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Good,
    /// No test ran: there is nothing to run it with, or no start has done so yet.
    Unchecked,
    /// The test proved nothing, as after a timeout, or the files speak against it.
    Doubtful,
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
    /// The test is due, but this run may not start it.
    #[serde(skip)]
    awaits_start: bool,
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
            awaits_start: false,
            code,
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.device == Device::Gpu
    }

    /// Whether the host has an AMD GPU that neither the server nor anything that it starts can use.
    pub(super) fn is_gpu_out_of_reach(&self) -> bool {
        match self.code {
            Code::NoDevice => !self.is_on_cpu_host,
            Code::NodeDenied | Code::NoGpu | Code::MaskSelectsNothing => true,
            // These hide it.
            Code::NoKernels | Code::NodeStale | Code::LibraryShadowed => true,
            _ => false,
        }
    }

    /// Never makes the state better.
    pub(super) fn lower_to(&mut self, state: State) {
        self.state = self.state.max(state);
    }

    /// No start can test these GPUs. That is no fault, since the server may well work.
    pub(super) fn leave_unchecked(&mut self, reason: Advice) {
        self.lower_to(State::Unchecked);
        self.summary += &format!(", unchecked because {}", reason.cause);
        self.fix = reason.fix;
    }

    pub(super) fn await_start(&mut self) {
        self.lower_to(State::Unchecked);
        self.awaits_start = true;
    }

    pub fn fail(&mut self, failure: String) {
        self.state = State::Failed;
        self.failure.get_or_insert(failure);
    }

    /// Why `health` fails, if it does.
    pub fn fault(&self) -> Option<String> {
        let waiting = || format!("no start has checked {} yet", self.summary);
        self.definite_fault()
            .or_else(|| self.awaits_start.then(waiting))
    }

    fn definite_fault(&self) -> Option<String> {
        match self.state {
            State::Good | State::Unchecked | State::Doubtful | State::Off => None,
            State::Failed => self.failure.clone(),
            State::Unusable | State::Absent => {
                let (cause, fix) = (self.summary.clone(), self.fix.clone());
                Some(Advice { cause, fix }.to_string())
            }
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
        if settings.gpu == GpuMode::Require
            && let Some(fault) = self.definite_fault()
        {
            bail!("{} requires a usable GPU, but {fault}", settings.origin.gpu);
        }
        Ok(())
    }
}
