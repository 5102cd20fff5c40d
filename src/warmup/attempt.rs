//! Does the work that is due, under the cache's lock, and records how far it got.

use super::heal::{self, Depth};
use super::record::{self, DoneList, Progress, Record};
use super::replay::{Replay, Shapes};
use super::{Code, Job, Warmup, Work, command};
use crate::base::findings::{Advice, Findings};
use crate::cache::state::{self, Lock};
use crate::probe::Launcher;

/// What one try achieved.
#[derive(Default)]
pub struct Attempt {
    pub done: usize,
    pub timed_out: bool,
    pub failure: Option<String>,
    /// The failure was of the whole try, and not of some shapes.
    pub is_broken: bool,
    pub suspects_cache: bool,
}

impl Warmup<'_> {
    /// Tells whether all the work is done.
    pub fn run(&self, findings: &mut Findings) -> bool {
        let Some(_lock) = Lock::take(&self.caches.state(), "warm", self.budget.deadline()) else {
            findings.note(
                Code::WarmupElsewhere,
                "another container is still warming this cache; not waiting any longer",
            );
            return false;
        };
        let (mut shapes, mut is_done) = (None, true);
        for job in &self.jobs {
            // The container that held the lock may have done it.
            if self.is_settled(job) {
                continue;
            }
            let mut attempt = self.attempt(findings, job, &mut shapes);
            if attempt.suspects_cache && heal::run(self.caches, Depth::Deep, true, findings) {
                attempt = self.attempt(findings, job, &mut shapes);
            }
            if attempt.timed_out {
                // The kill may have cut a line of the find-db.
                heal::run(self.caches, Depth::Quick, true, findings);
            }
            is_done &= !attempt.timed_out && !attempt.is_broken;
        }
        is_done && shapes.is_none_or(|shapes| !shapes.lacks_file)
    }

    fn attempt(&self, findings: &mut Findings, job: &Job, shapes: &mut Option<Shapes>) -> Attempt {
        let tuned = self.settings.tune;
        let store = |progress| {
            state::store(
                &job.record,
                &Record::new(self.caches, &self.workload, progress, tuned),
            )
        };
        let earlier = Record::load(&job.record, self.caches);
        let attempt = match (
            &job.work,
            self.image
                .stack()
                .and_then(|stack| Some((stack, stack.miopen.as_deref()?))),
        ) {
            (Work::Shapes(model), Some((stack, miopen))) => {
                let done = DoneList::open(
                    &job.record,
                    earlier
                        .as_ref()
                        .is_some_and(|record| record.vouches_for_shapes(self.caches)),
                );
                store(Progress::Started);
                let shapes = shapes.get_or_insert_with(|| Shapes::read(self.settings, findings));
                match Launcher::new(self.user, self.environment, stack, miopen) {
                    Ok(launcher) => Replay::new(self, &launcher, model, done).run(findings, shapes),
                    Err(reply) => {
                        findings.warning(
                            Code::WarmupFailed,
                            format!("cannot warm MIOpen: {}", reply.detail),
                        );
                        Attempt {
                            failure: Some(reply.detail),
                            is_broken: true,
                            ..Attempt::default()
                        }
                    }
                }
            }
            _ => command::run(self, findings),
        };
        store(if attempt.timed_out {
            let stalls = if attempt.done > 0 {
                0
            } else {
                earlier.map_or(0, |record| record.stalls()) + 1
            };
            let timeout = self.settings.warmup_timeout.0;
            let next = if stalls >= record::MAX_STALLS {
                "it got nowhere twice, so later starts skip it"
            } else {
                "the next start goes on from there"
            };
            let message = format!(
                "the warm-up timed out after {}; {next}",
                humantime::format_duration(timeout)
            );
            findings.warning(
                Code::WarmupTimeout,
                Advice::new(
                    message,
                    "raise --warmup-timeout; with --warmup background, nothing waits for it",
                ),
            );
            Progress::TimedOut { stalls, timeout }
        } else if shapes.as_ref().is_some_and(|shapes| shapes.lacks_file) {
            // So that every start says what is wrong with the file.
            Progress::Started
        } else {
            attempt
                .failure
                .clone()
                .map_or(Progress::Complete, |detail| Progress::Failed { detail })
        });
        attempt
    }
}
