//! The warm-up: whether it is due, and when it runs.

mod attempt;
mod builtin;
mod collapse;
mod command;
mod driver_line;
mod heal;
mod pool;
mod record;
mod replay;
mod sqlite;
mod workload;

use crate::cache::Caches;
use crate::context::Context;
use crate::gpu::{Model, Stack, Survey, Verdict};
use crate::host::mounts;
use crate::program::Program;
use crate::settings::{Action, WarmupMode, Workload};
use crate::sys::process;
use crate::{files, text};
use anyhow::Result;
use heal::Depth;
use record::Record;
use replay::Shapes;
use std::path::PathBuf;

/// The work that one record is about: a GPU model's shapes, or the command.
struct Job {
    model: Option<Model>,
    record: PathBuf,
}

pub struct Warmup<'start> {
    caches: &'start Caches,
    stack: Option<&'start Stack>,
    jobs: Vec<Job>,
    /// Changes when the work does, without reading any workload.
    workload: String,
    /// `Before`, `Background` or `Off`.
    mode: WarmupMode,
}

impl<'start> Warmup<'start> {
    /// Also repairs the damage that would break the server, whether or not a warm-up follows.
    pub fn plan(
        context: &mut Context,
        survey: &'start Survey<'_>,
        caches: &'start Caches,
        program: &Program,
        verdict: &Verdict,
    ) -> Self {
        let stack = survey.stack.as_ref();
        let mut warmup = Self {
            caches,
            stack,
            jobs: Vec::new(),
            workload: String::new(),
            mode: WarmupMode::Off,
        };
        if !verdict.is_gpu() || context.is(Action::Exec) {
            return warmup;
        }
        if !context.is(Action::Health) {
            let depth = if context.is(Action::Start) {
                Depth::Quick
            } else {
                Depth::Deep
            };
            heal::run(caches, depth, context.applies(), &mut context.findings);
        }
        let miopen = stack.and_then(|stack| stack.miopen.as_deref());
        let job = |model: Option<&Model>, subject: &str| Job {
            model: model.cloned(),
            record: Record::path(context, caches, &format!("{subject} {}", caches.build)),
        };
        let mut models = verdict.models.iter().filter(|model| model.can_warm);
        let command = &context.settings.warmup_command;
        if command.is_empty() {
            warmup.jobs = models
                .filter(|_| miopen.is_some())
                .map(|model| job(Some(model), &model.key))
                .collect();
            let stamps = context.settings.workload.iter().map(|source| match source {
                Workload::Builtin => format!("builtin {}", env!("CARGO_PKG_VERSION")),
                Workload::File(path) => format!("{path:?} {:?}", files::stamp(path)),
            });
            warmup.workload = format!(
                "{}, tune {}",
                text::join(stamps, ", "),
                context.settings.tune
            );
        } else if verdict.models.is_empty() || models.next().is_some() {
            warmup.jobs = vec![job(
                None,
                &format!(
                    "command {}",
                    text::join(verdict.models.iter().map(|model| &model.key), ", ")
                ),
            )];
            // Hashed, since its arguments may hold a secret. Any of them may be a script.
            let program = Program::find(&[command[0].clone().into()], &context.environment).path;
            let scripts = program
                .into_iter()
                .chain(command[1..].iter().map(PathBuf::from))
                .filter(|path| path.is_file());
            let facts = format!(
                "{command:?} {:?}",
                scripts.map(|path| files::stamp(&path)).collect::<Vec<_>>()
            );
            warmup.workload = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(facts.as_bytes()));
        }
        warmup.mode = warmup.choose_mode(context, program);
        warmup
    }

    fn choose_mode(&self, context: &mut Context, program: &Program) -> WarmupMode {
        let mode = if context.is(Action::Warm) {
            WarmupMode::Before
        } else {
            context.settings.warmup
        };
        let is_for_shell = context.is(Action::Start) && program.is_interactive_shell;
        if mode == WarmupMode::Off
            || is_for_shell
            || context.is(Action::Health)
            || self.jobs.iter().all(|job| self.is_settled(context, job))
        {
            return WarmupMode::Off;
        }
        if mode == WarmupMode::Auto && !mounts::persists(&self.caches.kernels, &context.environment)
        {
            let message = format!(
                "no warm-up, because the cache in {} ends with the container",
                self.caches.kernels.display()
            );
            context.findings.note(
                "cache-not-persistent",
                message,
                "mount a volume, and name a folder in it with --cache-dir",
            );
            return WarmupMode::Off;
        }
        if context.is(Action::Doctor) {
            if context.settings.warmup_command.is_empty() {
                Shapes::read(context);
            }
            context
                .findings
                .note("warmup-due", "the next start warms the cache", "");
            return WarmupMode::Off;
        }
        if mode == WarmupMode::Auto {
            WarmupMode::Before
        } else {
            mode
        }
    }

    fn is_settled(&self, context: &Context, job: &Job) -> bool {
        Record::load(&job.record, self.caches)
            .is_some_and(|record| record.is_settled(context, &self.workload))
    }

    /// Tells whether all the work is done. A failing command also spoils the verdict.
    pub fn before_the_server(&self, context: &mut Context, verdict: &mut Verdict) -> Result<bool> {
        let is_done = self.mode != WarmupMode::Before || self.run(context);
        if context.is(Action::Warm) && self.mode == WarmupMode::Off {
            let state = if self.jobs.is_empty() {
                "there is nothing to warm"
            } else {
                "the cache is warm already"
            };
            context.findings.note("warmed", state, "");
        }
        let is_wanted = context.settings.warmup != WarmupMode::Off || context.is(Action::Warm);
        for job in self
            .jobs
            .iter()
            .filter(|job| job.model.is_none() && is_wanted)
        {
            if let Some(failure) = Record::load(&job.record, self.caches)
                .and_then(|record| record.failure(&self.workload))
            {
                context.findings.problem(
                    "warmup-command-failed",
                    &failure,
                    "`rocm-init warm` runs it again",
                );
                verdict.fail(failure);
                verdict.enforce(context)?;
            }
        }
        Ok(is_done && verdict.models.iter().all(|model| model.can_warm))
    }

    pub fn beside_the_server(&self) -> Option<impl FnOnce(&mut Context)> {
        (self.mode == WarmupMode::Background).then_some(|context: &mut Context| {
            process::lower_priority();
            self.run(context);
        })
    }
}
