//! Warms one GPU model with shapes.

use super::attempt::Attempt;
use super::pool::{Pool, Stop};
use super::record::DoneList;
use super::{Code, Warmup, builtin, collapse, heal, workload};
use crate::base::findings::{Advice, Findings};
use crate::base::text;
use crate::environment::FindMode;
use crate::gpu::Model;
use crate::host;
use crate::probe::Launcher;
use crate::probe::protocol::{Reply, Status, Task};
use crate::probe::shape::Shape;
use crate::settings::{Settings, Workload};
use std::collections::HashSet;
use std::time::Instant;

/// What one probe needs while it compiles.
const WORKER_BYTES: u64 = 600 << 20;
const MAX_WORKERS: usize = 8;
const MAX_ROUNDS: usize = 4;

pub struct Shapes {
    /// Only with `tune`.
    exact: Vec<Shape>,
    to_compile: Vec<Shape>,
    /// Whether a workload file was of no use.
    pub lacks_file: bool,
}

impl Shapes {
    pub fn read(settings: &Settings, findings: &mut Findings) -> Self {
        let (mut own, mut common, mut lacks_file) = (Vec::new(), Vec::new(), false);
        for source in &settings.workload {
            match source {
                Workload::Builtin => common = builtin::shapes(),
                Workload::File(path) => {
                    let shapes = workload::read(path, findings);
                    lacks_file |= shapes.is_empty();
                    own.extend(shapes);
                }
            }
        }
        let mut seen = HashSet::new();
        own.retain(|shape| seen.insert(shape.clone()));
        if !settings.tune {
            return Self {
                exact: Vec::new(),
                to_compile: [collapse::for_compiling(own), common].concat(),
                lacks_file,
            };
        }
        if own.is_empty() {
            let fix = "name the server's log with --workload";
            findings.warning(
                Code::TuneWithoutFile,
                Advice::new(
                    "tune has no shapes of the server's, so nothing is benchmarked",
                    fix,
                ),
            );
        }
        Self {
            to_compile: [own.clone(), common].concat(),
            exact: own,
            lacks_file,
        }
    }
}

pub struct Replay<'warmup> {
    warmup: &'warmup Warmup<'warmup>,
    launcher: &'warmup Launcher,
    model: &'warmup Model,
    done: DoneList,
    attempt: Attempt,
    left_out: Vec<(Shape, Reply)>,
    started: Option<Instant>,
}

impl<'warmup> Replay<'warmup> {
    pub fn new(
        warmup: &'warmup Warmup<'warmup>,
        launcher: &'warmup Launcher,
        model: &'warmup Model,
        done: DoneList,
    ) -> Self {
        Self {
            warmup,
            launcher,
            model,
            done,
            attempt: Attempt::default(),
            left_out: Vec::new(),
            started: None,
        }
    }

    pub fn run(mut self, findings: &mut Findings, shapes: &Shapes) -> Attempt {
        let stop = self.all_passes(findings, shapes).err();
        let Some(started) = self.started else {
            return self.attempt;
        };
        let (name, seconds) = (&self.model.name, started.elapsed().as_secs_f32());
        let first_failure = self
            .left_out
            .iter()
            .find(|(_, reply)| reply.status != Status::OutOfMemory);
        self.attempt.suspects_cache =
            first_failure.is_some() || matches!(stop, Some(Stop::Broken(_)));
        if let Some((shape, reply)) = first_failure.or(self.left_out.first()) {
            let detail = format!(
                "skipped {}; the first is {shape}: {}",
                text::count(self.left_out.len(), "shape"),
                reply.detail
            );
            if stop.is_none() {
                findings.warning(Code::WarmupSkipped, format!("the warm-up {detail}"));
            }
            self.attempt.failure = Some(detail);
        }
        match stop {
            Some(Stop::TimedOut) => self.attempt.timed_out = true,
            Some(Stop::Broken(reply)) => {
                let message = format!("cannot warm MIOpen for {name}: {}", reply.detail);
                findings.warning(
                    Code::WarmupFailed,
                    Advice::new(message, "--log-level debug shows all that MIOpen says"),
                );
                (self.attempt.failure, self.attempt.is_broken) = (Some(reply.detail), true);
            }
            None => {
                let kernels = text::count(heal::count_kernels(self.warmup.caches), "kernel");
                findings.note(
                    Code::Warmed,
                    format!(
                        "warmed MIOpen for {name} in {seconds:.1} s; its cache holds {kernels}"
                    ),
                );
                self.attempt.is_broken = self.attempt.done == 0 && first_failure.is_some();
            }
        }
        self.attempt
    }

    fn all_passes(&mut self, findings: &mut Findings, shapes: &Shapes) -> Result<(), Stop> {
        // Timings taken side by side would pick the wrong winners, and MIOpen keeps those.
        let benchmarks = FindMode::benchmarks(self.warmup.environment);
        let by_memory = host::memory_limit().map_or(MAX_WORKERS, |bytes| {
            usize::try_from(bytes / WORKER_BYTES).unwrap_or(MAX_WORKERS)
        });
        let workers = if benchmarks {
            1
        } else {
            host::cores().min(by_memory).clamp(1, MAX_WORKERS)
        };
        self.pass(findings, Task::Tune, 1, &shapes.exact, 1)?;
        // A recorded winner compiles once more in the next process that meets it.
        let rounds = if benchmarks || !shapes.exact.is_empty() {
            MAX_ROUNDS
        } else {
            1
        };
        for round in 1..=rounds {
            let before = (rounds > 1).then(|| heal::count_kernels(self.warmup.caches));
            let has_run = self.pass(findings, Task::Compile, round, &shapes.to_compile, workers)?;
            if has_run
                && before.is_some_and(|before| before == heal::count_kernels(self.warmup.caches))
                && (round > 1 || !benchmarks)
            {
                break;
            }
        }
        Ok(())
    }

    /// Tells whether there was anything left to do.
    fn pass(
        &mut self,
        findings: &mut Findings,
        task: Task,
        round: usize,
        shapes: &[Shape],
        workers: usize,
    ) -> Result<bool, Stop> {
        let line = |shape: &Shape| format!("{task:?} {round} {shape}");
        let failed: HashSet<_> = self
            .left_out
            .iter()
            .map(|(shape, _)| shape.clone())
            .collect();
        let waiting: Vec<_> = shapes
            .iter()
            .filter(|shape| !self.done.contains(&line(shape)) && !failed.contains(shape))
            .collect();
        if waiting.is_empty() {
            return Ok(false);
        }
        if self.started.is_none() {
            self.started = Some(Instant::now());
            let (verb, count) = (
                if task == Task::Tune {
                    "tuning"
                } else {
                    "warming"
                },
                text::count(waiting.len(), "shape"),
            );
            findings.note(
                Code::Warming,
                format!("{verb} MIOpen for {} with {count}", self.model.name),
            );
        }
        let pool = Pool {
            launcher: self.launcher,
            device: self.model.device,
            workers,
            deadline: self.warmup.budget.deadline(),
        };
        pool.run(task, &waiting, &mut |shape, reply| {
            if reply.status == Status::Done {
                self.done.add(line(shape));
                self.attempt.done += 1;
            } else {
                tracing::debug!("skipped {shape}: {}", reply.detail);
                self.left_out.push((shape.clone(), reply.clone()));
            }
        })?;
        Ok(true)
    }
}
