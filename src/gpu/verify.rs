//! Whether kernels really execute on a GPU: asked of the probe once, then of the cache.

#[cfg(test)]
mod tests;

use super::Model;
use crate::base::files;
use crate::cache::Caches;
use crate::cache::state::{self, Lock};
use crate::environment::{Environment, table};
use crate::host;
use crate::image::{Image, Stack};
use crate::probe::protocol::{Status, Task};
use crate::probe::{Budget, Event, Launcher, Probe};
use crate::root::User;
use crate::settings::Settings;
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

/// What to do about a GPU that has no result in the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Probing {
    /// Leave it unchecked.
    Never,
    /// Check it, and write nothing.
    Unrecorded,
    /// Check it, and store the result.
    Recorded,
    /// The same, and only a pass counts as a result.
    UntilPassed,
}

pub struct Verifier<'start> {
    user: &'start User,
    /// `None` with `verify` off.
    image: Option<&'start Image<'start>>,
    folder: PathBuf,
    probing: Probing,
    budget: &'start Budget,
}

impl<'start> Verifier<'start> {
    pub fn new(
        user: &'start User,
        image: &'start Image<'start>,
        caches: &Caches,
        settings: &Settings,
        probing: Probing,
        budget: &'start Budget,
    ) -> Self {
        Self {
            user,
            image: settings.verify.then_some(image),
            folder: caches.state(),
            probing,
            budget,
        }
    }

    fn result(&self, outcome: Outcome, detail: String) -> Check {
        let boot_id = if matches!(outcome, Outcome::NotAsked | Outcome::NotRun) {
            String::new()
        } else {
            host::boot_id()
        };
        Check {
            outcome,
            detail,
            boot_id,
            timeout: self.budget.timeout,
        }
    }

    /// Only a pass outlasts a reboot.
    fn still_holds(&self, check: &Check) -> bool {
        let has_more_time = self.probing == Probing::Recorded
            && check.outcome == Outcome::TimedOut
            && self.budget.timeout > check.timeout;
        check.outcome == Outcome::Passed
            || (self.probing != Probing::UntilPassed
                && !has_more_time
                && check.boot_id == host::boot_id())
    }

    pub(super) fn check(
        &self,
        environment: &Environment,
        model: &Model,
        has_kernels: Option<bool>,
    ) -> Check {
        let stack = self.image.and_then(Image::stack);
        let Some((stack, rocblas)) =
            stack.and_then(|stack| Some((stack, stack.rocblas.as_deref()?)))
        else {
            return self.result(Outcome::NotAsked, String::new());
        };
        let libraries =
            [Some(rocblas.to_owned()), stack.library("amdhip64")].map(|path| files::stamp(&path?));
        let driver = (
            host::kernel_release(),
            files::read("/sys/module/amdgpu/version").ok(),
        );
        let mut variables = table::affecting_kernels(environment);
        variables.retain(|variable| !variable.starts_with("MIOPEN_"));
        variables.extend(
            ["LD_LIBRARY_PATH", "LD_PRELOAD"]
                .iter()
                .filter_map(|name| environment.text(name)),
        );
        let facts = format!(
            "{} {has_kernels:?} {rocblas:?} {libraries:?} {driver:?} {variables:?}",
            model.key
        );
        let path = state::path(&self.folder, "verdict", &facts);
        let cached = || state::load::<Check>(&path).filter(|check| self.still_holds(check));
        if let Some(check) = cached() {
            return check;
        } else if self.probing == Probing::Never {
            return self.result(Outcome::NotRun, String::new());
        } else if self.probing == Probing::Unrecorded {
            return self.probe(environment, stack, rocblas, model);
        }
        let lock = Lock::take(&self.folder, "verdict", self.budget.deadline());
        cached().unwrap_or_else(|| {
            let check = self.probe(environment, stack, rocblas, model);
            if lock.is_some() {
                state::store(&path, &check);
            }
            check
        })
    }

    fn probe(
        &self,
        environment: &Environment,
        stack: &Stack,
        rocblas: &Path,
        model: &Model,
    ) -> Check {
        let started = Launcher::new(self.user, environment, stack, rocblas).and_then(|launcher| {
            launcher.start(
                Task::Verify,
                model.device,
                self.probing != Probing::Unrecorded,
            )
        });
        let mut probes = match started {
            Ok(probe) => [probe],
            Err(reply) => return self.result(Outcome::Unloadable, reply.detail),
        };
        let Some((_, Event::Replied(reply) | Event::Ended(reply))) =
            Probe::next_event(&mut probes, self.budget.deadline())
        else {
            let timeout = humantime::format_duration(self.budget.timeout);
            return self.result(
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
        Probe::finish_all(probes.into(), self.budget.deadline());
        self.result(outcome, reply.detail)
    }
}
