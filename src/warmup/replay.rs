//! Warms one GPU model with shapes.

use super::attempt::Attempt;
use super::pool::{Pool, Stop};
use super::record::DoneList;
use super::{builtin, collapse, heal, workload};
use crate::cache::Caches;
use crate::context::Context;
use crate::environment::FindMode;
use crate::gpu::Model;
use crate::launcher::Launcher;
use crate::probe::protocol::{Reply, Status, Task};
use crate::probe::shape::Shape;
use crate::settings::Workload;
use crate::{host, text};
use std::collections::HashSet;
use std::time::Instant;

/// What one probe needs while it compiles.
const WORKER_BYTES: u64 = 600 << 20;
const MOST_WORKERS: usize = 8;
const MOST_ROUNDS: usize = 4;

pub struct Shapes {
    /// Only with `tune`.
    exact: Vec<Shape>,
    to_compile: Vec<Shape>,
    /// Whether a workload file was of no use.
    pub lacks_file: bool,
}

impl Shapes {
    pub fn read(context: &mut Context) -> Self {
        let (mut own, mut common, mut lacks_file) = (Vec::new(), Vec::new(), false);
        for source in &context.settings.workload {
            match source {
                Workload::Builtin => common = builtin::shapes(),
                Workload::File(path) => {
                    let shapes = workload::read(path, &mut context.findings);
                    lacks_file |= shapes.is_empty();
                    own.extend(shapes);
                }
            }
        }
        let mut seen = HashSet::new();
        own.retain(|shape| seen.insert(shape.clone()));
        if !context.settings.tune {
            return Self {
                exact: Vec::new(),
                to_compile: [collapse::for_compiling(own), common].concat(),
                lacks_file,
            };
        }
        if own.is_empty() {
            let fix = "name the server's log with --workload";
            context.findings.warning(
                "tune-without-file",
                "tune has no shapes of the server's, so nothing is benchmarked",
                fix,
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
    caches: &'warmup Caches,
    launcher: &'warmup Launcher,
    model: &'warmup Model,
    done: DoneList,
    attempt: Attempt,
    left_out: Vec<(Shape, Reply)>,
    started: Option<Instant>,
}

impl<'warmup> Replay<'warmup> {
    pub fn new(
        caches: &'warmup Caches,
        launcher: &'warmup Launcher,
        model: &'warmup Model,
        done: DoneList,
    ) -> Self {
        Self {
            caches,
            launcher,
            model,
            done,
            attempt: Attempt::default(),
            left_out: Vec::new(),
            started: None,
        }
    }

    pub fn run(mut self, context: &mut Context, shapes: &Shapes) -> Attempt {
        let stop = self.all_passes(context, shapes).err();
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
                context
                    .findings
                    .warning("warmup-skipped", format!("the warm-up {detail}"), "");
            }
            self.attempt.failure = Some(detail);
        }
        match stop {
            Some(Stop::TimedOut) => self.attempt.timed_out = true,
            Some(Stop::Broken(reply)) => {
                let message = format!("cannot warm MIOpen for {name}: {}", reply.detail);
                context.findings.warning(
                    "warmup-failed",
                    message,
                    "--log-level debug shows all that MIOpen says",
                );
                (self.attempt.failure, self.attempt.is_broken) = (Some(reply.detail), true);
            }
            None => {
                let kernels = text::count(heal::count_kernels(self.caches), "kernel");
                context.findings.note(
                    "warmed",
                    format!(
                        "warmed MIOpen for {name} in {seconds:.1} s; its cache holds {kernels}"
                    ),
                    "",
                );
                self.attempt.is_broken = self.attempt.done == 0 && first_failure.is_some();
            }
        }
        self.attempt
    }

    fn all_passes(&mut self, context: &mut Context, shapes: &Shapes) -> Result<(), Stop> {
        // Timings taken side by side would pick the wrong winners, and MIOpen keeps those.
        let benchmarks = FindMode::benchmarks(&context.environment);
        let by_memory = host::memory_limit().map_or(MOST_WORKERS, |bytes| {
            usize::try_from(bytes / WORKER_BYTES).unwrap_or(MOST_WORKERS)
        });
        let workers = if benchmarks {
            1
        } else {
            host::cores().min(by_memory).clamp(1, MOST_WORKERS)
        };
        self.pass(context, Task::Tune, 1, &shapes.exact, 1)?;
        // A recorded winner compiles once more in the next process that meets it.
        let rounds = if benchmarks || !shapes.exact.is_empty() {
            MOST_ROUNDS
        } else {
            1
        };
        for round in 1..=rounds {
            let before = (rounds > 1).then(|| heal::count_kernels(self.caches));
            let has_run = self.pass(context, Task::Compile, round, &shapes.to_compile, workers)?;
            if has_run
                && before.is_some_and(|before| before == heal::count_kernels(self.caches))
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
        context: &mut Context,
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
            context.findings.note(
                "warming",
                format!("{verb} MIOpen for {} with {count}", self.model.name),
                "",
            );
        }
        let pool = Pool {
            launcher: self.launcher,
            device: self.model.device,
            workers,
            deadline: context.deadline(),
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
