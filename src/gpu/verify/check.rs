//! What a probe found on a GPU, as it is stored.

use crate::base::findings::Advice;
use crate::host;
use crate::probe::protocol::{Reply, Status, Task};
use crate::probe::{Backoff, Budget};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Failed,
    WrongResult,
    TimedOut,
    GpuFull,
    Unloadable,
    /// `verify` is off, or the image has no rocBLAS that rocm-init can find.
    NotAsked,
    /// Nothing is stored, and this run starts no probe.
    NotRun,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub outcome: Outcome,
    pub detail: String,
    /// What to do about the lack of disk, processes or memory that `detail` names.
    pub shortage_fix: Option<String>,
    pub(super) boot_id: String,
    pub(super) backoff: Option<Backoff>,
}

impl Check {
    /// The outcome when no probe ran.
    pub(super) fn without_probe(outcome: Outcome) -> Self {
        Self {
            outcome,
            detail: String::new(),
            shortage_fix: None,
            boot_id: String::new(),
            backoff: None,
        }
    }

    pub(super) fn new(outcome: Outcome, detail: String) -> Self {
        Self {
            detail,
            boot_id: host::boot_id(),
            ..Self::without_probe(outcome)
        }
    }

    pub(super) fn of_reply(task: Task, reply: Reply) -> Self {
        let outcome = match (task, reply.status) {
            (_, Status::Done) => Outcome::Passed,
            (_, Status::Refused) => Outcome::Failed,
            // Only a refusal says anything about the server's code.
            (Task::Load, _) | (_, Status::Unloadable) => Outcome::Unloadable,
            (_, Status::Failed) => Outcome::Failed,
            (_, Status::WrongResult) => Outcome::WrongResult,
            (_, Status::OutOfMemory) => Outcome::GpuFull,
        };
        Self::new(outcome, reply.detail)
    }

    /// Whether this is evidence against the GPU or its kernels, and not against the container.
    pub fn blames_gpu(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::WrongResult)
            && self.shortage_fix.is_none()
    }

    pub(super) fn blame(&mut self, shortage: Advice) {
        self.detail = format!("{}, and {}", shortage.cause, self.detail);
        self.shortage_fix = shortage.fix;
    }

    pub(super) fn is_from_this_boot(&self) -> bool {
        self.boot_id == host::boot_id()
    }

    /// This check with a word on its back-off, while that lasts.
    pub(super) fn during_backoff(&self, budget: &Budget) -> Option<Self> {
        let notice = self.backoff.as_ref()?.notice(budget)?;
        Some(Self {
            detail: format!("{}; {notice}", self.detail),
            ..self.clone()
        })
    }
}
