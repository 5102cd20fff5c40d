//! Whether kernels really execute on a GPU: asked of the probe once, then of the cache.

#[cfg(test)]
mod properties;

use super::{Model, Stack, Survey};
use crate::cache::Caches;
use crate::cache::state::{self, Lock};
use crate::context::Context;
use crate::launcher::{Event, Launcher, Probe};
use crate::probe::protocol::{Status, Task};
use crate::program::Program;
use crate::settings::Action;
use crate::{files, host};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;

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
    /// Nothing is cached, and this run starts no probe.
    NotRun,
}

impl Outcome {
    pub fn is_definite_failure(self) -> bool {
        matches!(self, Self::Failed | Self::WrongResult)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub outcome: Outcome,
    pub detail: String,
    boot_id: String,
    timeout: Duration,
}

impl Check {
    fn new(context: &Context, outcome: Outcome, detail: String) -> Self {
        let boot_id = if matches!(outcome, Outcome::NotAsked | Outcome::NotRun) {
            String::new()
        } else {
            host::boot_id()
        };
        Self {
            outcome,
            detail,
            boot_id,
            timeout: context.settings.warmup_timeout.0,
        }
    }

    /// Only a pass outlasts a reboot and `warm`.
    fn still_holds(&self, context: &Context) -> bool {
        let has_more_time = context.is(Action::Start)
            && self.outcome == Outcome::TimedOut
            && context.settings.warmup_timeout.0 > self.timeout;
        self.outcome == Outcome::Passed
            || (!context.is(Action::Warm) && !has_more_time && self.boot_id == host::boot_id())
    }
}

pub struct Verifier<'survey> {
    /// The stack and its rocBLAS, if there is something to ask.
    subject: Option<(&'survey Stack, &'survey Path)>,
    folder: PathBuf,
    may_probe: bool,
}

impl<'survey> Verifier<'survey> {
    pub fn new(
        context: &Context,
        survey: &'survey Survey<'_>,
        caches: &Caches,
        program: &Program,
    ) -> Self {
        let stack = survey.stack.as_ref().filter(|_| context.settings.verify);
        let may_probe = context.is(Action::Doctor)
            || context.is(Action::Warm)
            || (context.is(Action::Start) && !program.is_interactive_shell);
        Self {
            subject: stack.and_then(|stack| Some((stack, stack.rocblas.as_deref()?))),
            folder: caches.state(),
            may_probe,
        }
    }

    pub fn check(&self, context: &Context, model: &Model, has_kernels: Option<bool>) -> Check {
        let Some((stack, rocblas)) = self.subject else {
            return Check::new(context, Outcome::NotAsked, String::new());
        };
        let libraries =
            [Some(rocblas.to_owned()), stack.library("amdhip64")].map(|path| files::stamp(&path?));
        let driver = (
            host::kernel_release(),
            files::read("/sys/module/amdgpu/version").ok(),
        );
        let mut variables = state::relevant_variables(&context.environment);
        variables.retain(|variable| !variable.starts_with("MIOPEN_"));
        variables.extend(
            ["LD_LIBRARY_PATH", "LD_PRELOAD"]
                .iter()
                .filter_map(|name| context.environment.text(name)),
        );
        let facts = format!(
            "{} {has_kernels:?} {rocblas:?} {libraries:?} {driver:?} {variables:?}",
            model.key
        );
        let path = state::path(&self.folder, "verdict", &facts);
        let cached = || state::load::<Check>(&path).filter(|check| check.still_holds(context));
        if let Some(check) = cached() {
            return check;
        } else if !self.may_probe {
            return Check::new(context, Outcome::NotRun, String::new());
        } else if !context.applies() {
            return probe(context, stack, rocblas, model);
        }
        let lock = Lock::take(&self.folder, "verdict", context.deadline());
        cached().unwrap_or_else(|| {
            let check = probe(context, stack, rocblas, model);
            if lock.is_some() {
                state::store(&path, &check);
            }
            check
        })
    }
}

fn probe(context: &Context, stack: &Stack, rocblas: &Path, model: &Model) -> Check {
    let started = Launcher::new(context, stack, rocblas)
        .and_then(|launcher| launcher.start(Task::Verify, model.device, context.applies()));
    let mut probes = match started {
        Ok(probe) => [probe],
        Err(reply) => return Check::new(context, Outcome::Unloadable, reply.detail),
    };
    let Some((_, Event::Replied(reply) | Event::Ended(reply))) =
        Probe::next_event(&mut probes, context.deadline())
    else {
        let timeout = humantime::format_duration(context.settings.warmup_timeout.0);
        return Check::new(
            context,
            Outcome::TimedOut,
            format!("the test kernel timed out after {timeout}"),
        );
    };
    let outcome = match reply.status {
        Status::Done => Outcome::Passed,
        Status::Failed => Outcome::Failed,
        Status::WrongResult => Outcome::WrongResult,
        Status::OutOfMemory => Outcome::GpuFull,
        Status::Unloadable => Outcome::Unloadable,
    };
    Probe::finish_all(probes.into(), context.deadline());
    Check::new(context, outcome, reply.detail)
}
