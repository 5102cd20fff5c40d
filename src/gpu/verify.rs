//! Whether kernels really execute on a GPU: asked of the probe until it passes, then of the cache.

mod check;
mod key;
#[cfg(test)]
mod tests;

pub use check::{Check, Outcome};

use super::Model;
use crate::cache::Caches;
use crate::cache::state::{self, Lock};
use crate::environment::Environment;
use crate::image::{Image, Obstacle};
use crate::probe::protocol::{Reply, Status, Task};
use crate::probe::{self, Backoff, Budget, Comgr, Launcher, Probe};
use crate::root::User;
use crate::settings::Settings;
use std::path::{Path, PathBuf};

/// What to do about a GPU that has not passed yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Probing {
    /// Report what the last start found.
    Never,
    /// Leave it unchecked.
    Skipped,
    /// Check it, and write nothing.
    Unrecorded,
    /// Check it, and store the result.
    Recorded,
    /// The same, even during a back-off.
    UntilPassed,
}

/// What HIP says to the server's own kernels.
pub enum Witness {
    Accepts,
    /// It finds no code for this GPU, in these words.
    Refuses(String),
    /// It was not asked, or the probe proved nothing.
    Unknown,
}

pub struct Verifier<'start> {
    user: &'start User,
    /// `None` with `verify` off.
    image: Option<&'start Image<'start>>,
    kernels: PathBuf,
    /// Where the records are.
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
            kernels: caches.kernels.clone(),
            folder: caches.state(),
            probing,
            budget,
        }
    }

    /// The test kernel. `has_kernels` is what rocBLAS's files say about this model.
    pub(super) fn check(
        &self,
        environment: &Environment,
        model: &Model,
        has_kernels: Option<bool>,
    ) -> Check {
        let Some(stack) = self.image.and_then(Image::stack) else {
            return Check::without_probe(Outcome::NotAsked);
        };
        let Some(rocblas) = &stack.rocblas else {
            return Check::without_probe(Outcome::NotAsked);
        };
        let key = key::of(model, has_kernels, rocblas, stack, environment);
        let record = state::path(&self.folder, "verdict", &key);
        if let Some(check) = self.recall(&record) {
            return check;
        }
        // rocBLAS could pass without the library, and after a pass no start would look for it again.
        if let Some(
            fault @ Obstacle::MissingLibrary {
                is_certain: true, ..
            },
        ) = self.image.and_then(Image::loading_fault)
        {
            return Check::new(Outcome::Unloadable, fault.advice().cause);
        }
        self.ask_and_record(Task::Verify, &record, environment, || {
            let launcher = Launcher::new(self.user, environment, stack, rocblas)?;
            launcher.start(Task::Verify, model.device, self.comgr())
        })
    }

    /// Has HIP load a sample of the server's own kernels. None is launched.
    pub(super) fn load_code(&self, environment: &Environment, model: &Model) -> Witness {
        match self.check_code(environment, model) {
            Some(check) if check.outcome == Outcome::Passed => Witness::Accepts,
            Some(check) if check.blames_gpu() => Witness::Refuses(check.detail),
            _ => Witness::Unknown,
        }
    }

    fn check_code(&self, environment: &Environment, model: &Model) -> Option<Check> {
        let image = self.image?;
        let (stack, code) = (image.stack()?, image.code()?);
        let key = key::of(model, None, &code.library, stack, environment);
        let record = state::path(&self.folder, "code", &key);
        if let Some(check) = self.recall(&record) {
            return Some(check);
        }
        // A probe that cannot tell harms no start, so it should not slow each one.
        let cannot_tell = |check: Check| {
            check.outcome == Outcome::Unloadable
                && check.shortage_fix.is_none()
                && check.is_from_this_boot()
        };
        if self.probing != Probing::UntilPassed && state::load(&record).is_some_and(cannot_tell) {
            return None;
        }
        let hip = stack.library("amdhip64")?;
        Some(self.ask_and_record(Task::Load, &record, environment, || {
            let launcher = Launcher::new(self.user, environment, stack, &hip)?;
            let mut probe = launcher.start(Task::Load, model.device, self.comgr())?;
            probe.send(&code.request());
            Ok(probe)
        }))
    }

    /// Starts the probe and stores its result, as far as this run may.
    fn ask_and_record(
        &self,
        task: Task,
        record: &Path,
        environment: &Environment,
        start: impl FnOnce() -> Result<Probe, Reply>,
    ) -> Check {
        match self.probing {
            Probing::Never | Probing::Skipped => return Check::without_probe(Outcome::NotRun),
            Probing::Unrecorded => return self.ask(task, environment, start),
            Probing::Recorded | Probing::UntilPassed => {}
        }
        let Some(_lock) = Lock::take(&self.folder, "verdict", self.budget.deadline()) else {
            let detail = "another container on this cache is still checking it";
            return Check::new(Outcome::TimedOut, detail.into());
        };
        // The container that held the lock may have done it.
        if let Some(check) = self.recall(record) {
            return check;
        }
        let check = self.ask(task, environment, start);
        state::store_for_health(record, &check);
        check.during_backoff(self.budget).unwrap_or(check)
    }

    /// The stored result, if it answers this run's question. A failure may have passed by now, so
    /// it only ever serves as a report.
    fn recall(&self, record: &Path) -> Option<Check> {
        let check: Check = match self.probing {
            Probing::Never => state::load_for_health(record)?,
            _ => state::load(record)?,
        };
        if check.outcome == Outcome::Passed {
            return Some(check);
        }
        match self.probing {
            Probing::Never => check.is_from_this_boot().then_some(check),
            Probing::Recorded | Probing::Unrecorded => check.during_backoff(self.budget),
            Probing::Skipped | Probing::UntilPassed => None,
        }
    }

    fn ask(
        &self,
        task: Task,
        environment: &Environment,
        start: impl FnOnce() -> Result<Probe, Reply>,
    ) -> Check {
        let has_fair_share = self.budget.has_fair_share();
        let reply = match start() {
            Ok(probe) => probe.only_reply(self.budget.deadline()),
            Err(reply) => Some(reply),
        };
        let Some(reply) = reply else {
            return self.timed_out(has_fair_share, environment);
        };
        // No shortage explains these answers.
        let is_final = matches!(
            reply.status,
            Status::Done | Status::WrongResult | Status::Refused
        );
        let mut check = Check::of_reply(task, reply);
        if !is_final && let Some(shortage) = probe::shortage(environment, &self.kernels) {
            check.blame(shortage);
        }
        check
    }

    fn timed_out(&self, had_fair_share: bool, environment: &Environment) -> Check {
        let timeout = humantime::format_duration(self.budget.timeout);
        let mut check = Check::new(
            Outcome::TimedOut,
            format!("the test timed out after {timeout}"),
        );
        if let Some(shortage) = probe::shortage(environment, &self.kernels) {
            check.blame(shortage);
        } else if had_fair_share {
            check.backoff = Some(Backoff::begin(self.budget));
        }
        check
    }

    fn comgr(&self) -> Comgr {
        match self.probing {
            Probing::Unrecorded => Comgr::Uncached,
            _ => Comgr::Cached,
        }
    }
}
