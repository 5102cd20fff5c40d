//! The warm-up: whether it is due, and when it runs.

mod attempt;
mod builtin;
mod code;
mod collapse;
mod command;
mod driver_line;
mod heal;
mod pool;
mod record;
mod replay;
mod sqlite;
mod workload;

use crate::base::findings::{Advice, Findings};
use crate::base::{files, text};
use crate::cache::Caches;
use crate::environment::Environment;
use crate::gpu::{Model, Verdict};
use crate::host::mounts;
use crate::image::{Image, Program};
use crate::probe::Budget;
use crate::root::User;
use crate::settings::{Settings, WarmupMode, Workload};
use crate::sys::process;
use code::Code;
use heal::Depth;
use record::Record;
use replay::Shapes;
use std::path::PathBuf;

/// The work that one record is about.
struct Job {
    work: Work,
    record: PathBuf,
}

enum Work {
    /// MIOpen's shapes, on one GPU model.
    Shapes(Model),
    Command,
}

/// When the work that is due runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Before,
    Background,
    Never,
}

pub struct Warmup<'start> {
    user: &'start User,
    image: &'start Image<'start>,
    caches: &'start Caches,
    settings: &'start Settings,
    environment: &'start Environment,
    budget: &'start Budget,
    is_on_gpu: bool,
    jobs: Vec<Job>,
    /// Changes when the work does, without reading any workload.
    workload: String,
    /// Whether work that failed earlier is due again.
    retries_failures: bool,
}

impl<'start> Warmup<'start> {
    pub fn plan(
        user: &'start User,
        image: &'start Image<'start>,
        caches: &'start Caches,
        verdict: &Verdict,
        settings: &'start Settings,
        environment: &'start Environment,
        budget: &'start Budget,
    ) -> Self {
        let is_on_gpu = verdict.is_gpu();
        let (jobs, workload) = (Vec::new(), String::new());
        let mut warmup = Self {
            user,
            image,
            caches,
            settings,
            environment,
            budget,
            is_on_gpu,
            jobs,
            workload,
            retries_failures: false,
        };
        if !is_on_gpu {
            return warmup;
        }
        let miopen = image.stack().and_then(|stack| stack.miopen.as_deref());
        let job = |work: Work, subject: &str| Job {
            work,
            record: Record::path(environment, caches, &format!("{subject} {}", caches.build)),
        };
        let mut models = verdict.models.iter().filter(|model| model.can_warm);
        let command = &settings.warmup_command;
        if command.is_empty() {
            warmup.jobs = models
                .filter(|_| miopen.is_some())
                .map(|model| job(Work::Shapes(model.clone()), &model.key))
                .collect();
            let stamps = settings.workload.iter().map(|source| match source {
                Workload::Builtin => format!("builtin {}", env!("CARGO_PKG_VERSION")),
                Workload::File(path) => format!("{path:?} {:?}", files::stamp(path)),
            });
            warmup.workload = format!("{}, tune {}", text::join(stamps, ", "), settings.tune);
        } else if verdict.models.is_empty() || models.next().is_some() {
            let keys = text::join(verdict.models.iter().map(|model| &model.key), ", ");
            warmup.jobs = vec![job(Work::Command, &format!("command {keys}"))];
            // Hashed, since its arguments may hold a secret. Any of them may be a script.
            let program = Program::find(user, &[command[0].clone().into()], environment).path;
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
        warmup
    }

    /// Repairs the damage that a quick look finds, whether or not a warm-up follows.
    pub fn heal_quickly(&self, findings: &mut Findings) {
        if self.is_on_gpu {
            heal::run(self.caches, Depth::Quick, true, findings);
        }
    }

    pub fn heal_deeply(&self, findings: &mut Findings) {
        if self.is_on_gpu {
            heal::run(self.caches, Depth::Deep, true, findings);
        }
    }

    pub fn report_damage(&self, findings: &mut Findings) {
        if self.is_on_gpu {
            heal::run(self.caches, Depth::Deep, false, findings);
        }
    }

    /// What the `warmup` setting makes of the work that is due.
    pub fn timing(&self, findings: &mut Findings) -> Timing {
        let mode = self.settings.warmup;
        if mode == WarmupMode::Off || !self.is_due() {
            return Timing::Never;
        }
        if mode == WarmupMode::Auto && !mounts::persists(&self.caches.kernels) {
            let cause = format!(
                "no warm-up, because the cache in {} ends with the container",
                self.caches.kernels.display()
            );
            let fix = "mount a volume, and name a folder in it with --cache-dir";
            findings.note(Code::CacheNotPersistent, Advice::new(cause, fix));
            return Timing::Never;
        }
        if mode == WarmupMode::Background {
            Timing::Background
        } else {
            Timing::Before
        }
    }

    /// Says whether a start would warm, and what is wrong with the workload.
    pub fn report_due_work(&self, findings: &mut Findings) {
        if self.timing(findings) == Timing::Never {
            return;
        }
        if self.settings.warmup_command.is_empty() {
            Shapes::read(self.settings, findings);
        }
        findings.note(Code::WarmupDue, "the next start warms the cache");
    }

    /// Does all that is not done, whatever the `warmup` setting says. Tells whether it succeeded.
    pub fn run_all(&mut self, verdict: &mut Verdict, findings: &mut Findings) -> bool {
        self.retries_failures = true;
        let is_done = if self.is_due() {
            self.run(findings)
        } else {
            let state = if self.jobs.is_empty() {
                "there is nothing to warm"
            } else {
                "the cache is warm already"
            };
            findings.note(Code::Warmed, state);
            true
        };
        self.fail_verdict_if_command_failed(verdict, findings);
        is_done && verdict.models.iter().all(|model| model.can_warm)
    }

    /// For a process of its own, beside the server.
    pub fn run_in_background(&self, findings: &mut Findings) {
        process::lower_priority();
        self.run(findings);
    }

    /// A warm-up command that failed spoils the verdict, unless the warm-up is off.
    pub fn weigh_into(&self, verdict: &mut Verdict, findings: &mut Findings) {
        if self.settings.warmup != WarmupMode::Off {
            self.fail_verdict_if_command_failed(verdict, findings);
        }
    }

    fn fail_verdict_if_command_failed(&self, verdict: &mut Verdict, findings: &mut Findings) {
        for job in self
            .jobs
            .iter()
            .filter(|job| matches!(job.work, Work::Command))
        {
            let record = Record::load(&job.record, self.caches);
            if let Some(failure) = record.and_then(|record| record.failure(&self.workload)) {
                findings.problem(
                    Code::WarmupCommandFailed,
                    Advice::new(&failure, "`rocm-init warm` runs it again"),
                );
                verdict.fail(failure);
            }
        }
    }

    fn is_due(&self) -> bool {
        !self.jobs.iter().all(|job| self.is_settled(job))
    }

    fn is_settled(&self, job: &Job) -> bool {
        Record::load(&job.record, self.caches).is_some_and(|record| {
            record.is_settled(&self.workload, self.retries_failures, self.budget.timeout)
        })
    }
}
