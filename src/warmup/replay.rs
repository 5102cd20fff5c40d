//! Warms one GPU model with shapes.

use super::done_list::{DoneList, Pass};
use super::plan::Target;
use super::pool::{Pool, Stop};
use super::run::{Ending, Failure};
use super::shapes::Shapes;
use super::{Warmup, databases};
use crate::base::findings::{Code, Findings};
use crate::base::text;
use crate::environment::FindMode;
use crate::host;
use crate::probe::Launcher;
use crate::probe::protocol::{Reply, Status, Task};
use crate::probe::shape::Shape;
use std::collections::HashSet;
use std::time::Instant;

/// What one probe needs while it compiles.
const WORKER_BYTES: u64 = 600 << 20;
const MAX_WORKERS: usize = 8;
const MAX_ROUNDS: usize = 4;

pub struct Replay<'warmup> {
    warmup: &'warmup Warmup<'warmup>,
    target: &'warmup Target<'warmup>,
    done: DoneList,
    /// Whether this attempt has finished a shape.
    has_advanced: bool,
    skipped: Vec<(Shape, Reply)>,
    /// `None` until a shape is found that is not done.
    started: Option<Instant>,
}

impl<'warmup> Replay<'warmup> {
    pub fn run(
        warmup: &'warmup Warmup<'warmup>,
        target: &'warmup Target<'warmup>,
        shapes: &Shapes,
        done: DoneList,
        findings: &mut Findings,
    ) -> Ending {
        let mut replay = Self {
            warmup,
            target,
            done,
            has_advanced: false,
            skipped: Vec::new(),
            started: None,
        };
        match replay.all_passes(shapes, findings) {
            Ok(()) => replay.report_end(findings),
            Err(Stop::TimedOut) => Ending::TimedOut {
                has_advanced: replay.has_advanced,
            },
            Err(Stop::Broken(reply)) => replay.report_break(reply.detail, findings),
        }
    }

    fn all_passes(&mut self, shapes: &Shapes, findings: &mut Findings) -> Result<(), Stop> {
        let (warmup, target) = (self.warmup, self.target);
        let launcher = Launcher::new(warmup.user, warmup.environment, target.stack, target.miopen)
            .map_err(Stop::Broken)?;
        // Timings taken side by side would pick the wrong winners, and MIOpen keeps those.
        let mut pool = Pool {
            launcher: &launcher,
            device: target.model.device,
            workers: 1,
            deadline: warmup.budget.deadline(),
        };
        self.pass(&pool, Pass::TUNE, &shapes.to_tune, findings)?;

        let benchmarks = FindMode::benchmarks(warmup.environment);
        if !benchmarks {
            pool.workers = workers_that_fit();
        }
        if !benchmarks && shapes.to_tune.is_empty() {
            self.pass(&pool, Pass::compile(1), &shapes.to_compile, findings)?;
            return Ok(());
        }
        // A benchmark's winner compiles once more in the next process that meets it, so the shapes
        // run again until no kernel is added.
        for round in 1..=MAX_ROUNDS {
            let before = databases::count_kernels(warmup.caches);
            let has_run = self.pass(&pool, Pass::compile(round), &shapes.to_compile, findings)?;
            let has_new_winners = benchmarks && round == 1;
            if has_run && !has_new_winners && before == databases::count_kernels(warmup.caches) {
                break;
            }
        }
        Ok(())
    }

    /// Tells whether there was anything left to do.
    fn pass(
        &mut self,
        pool: &Pool<'_>,
        pass: Pass,
        shapes: &[Shape],
        findings: &mut Findings,
    ) -> Result<bool, Stop> {
        let failed: HashSet<_> = self.skipped.iter().map(|(shape, _)| shape).collect();
        let is_waiting =
            |shape: &&Shape| !self.done.contains(pass, shape) && !failed.contains(shape);
        let waiting: Vec<_> = shapes.iter().filter(is_waiting).collect();
        if waiting.is_empty() {
            return Ok(false);
        }
        if self.started.is_none() {
            self.started = Some(Instant::now());
            let verb = match pass.task {
                Task::Tune => "tuning",
                _ => "warming",
            };
            let (name, count) = (&self.target.model.name, text::count(waiting.len(), "shape"));
            findings.note(
                Code::Warming,
                format!("{verb} MIOpen for {name} with {count}"),
            );
        }
        pool.run(pass.task, &waiting, &mut |shape, reply| {
            if reply.status == Status::Done {
                self.done.add(pass, shape);
                self.has_advanced = true;
            } else {
                tracing::debug!("skipped {shape}: {}", reply.detail);
                self.skipped.push((shape.clone(), reply.clone()));
            }
        })?;
        Ok(true)
    }

    fn report_break(&self, detail: String, findings: &mut Findings) -> Ending {
        let cause = format!(
            "cannot warm MIOpen for {}: {detail}",
            self.target.model.name
        );
        let fix = "--log-level debug shows all that MIOpen says";
        findings.warning(Code::WarmupFailed, self.warmup.advise(cause, Some(fix)));
        Ending::Broken(Failure {
            detail,
            may_be_damage: true,
        })
    }

    fn report_end(&self, findings: &mut Findings) -> Ending {
        let Some(started) = self.started else {
            return Ending::Complete;
        };
        let failure = self.failure();
        if let Some(failure) = &failure {
            let cause = format!("the warm-up {}", failure.detail);
            let fix = "each start tries again, until such shapes work or leave the workload";
            findings.warning(Code::WarmupSkipped, self.warmup.advise(cause, Some(fix)));
        }
        if self.has_advanced {
            let (name, seconds) = (&self.target.model.name, started.elapsed().as_secs_f32());
            let kernels = text::count(databases::count_kernels(self.warmup.caches), "kernel");
            let message =
                format!("warmed MIOpen for {name} in {seconds:.1} s; its cache holds {kernels}");
            findings.note(Code::Warmed, message);
        }
        match failure {
            None => Ending::Complete,
            Some(failure) if failure.may_be_damage && self.done.is_empty() => {
                Ending::Broken(failure)
            }
            Some(failure) => Ending::Skipped(failure),
        }
    }

    /// Describes the skipped shapes. One that is merely too large is the least telling.
    fn failure(&self) -> Option<Failure> {
        let is_too_large = |reply: &Reply| reply.status == Status::OutOfMemory;
        let (shape, reply) = self
            .skipped
            .iter()
            .min_by_key(|(_, reply)| is_too_large(reply))?;
        let count = text::count(self.skipped.len(), "shape");
        Some(Failure {
            detail: format!("skipped {count}; the first is {shape}: {}", reply.detail),
            may_be_damage: !is_too_large(reply),
        })
    }
}

fn workers_that_fit() -> usize {
    let memory = host::memory_limit().unwrap_or(u64::MAX);
    let by_memory = usize::try_from(memory / WORKER_BYTES).unwrap_or(MAX_WORKERS);
    host::cores().min(by_memory).clamp(1, MAX_WORKERS)
}
