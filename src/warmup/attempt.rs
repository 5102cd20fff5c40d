//! Does the work that is due, under the cache's lock, and records how far it got.

use super::heal::{self, Depth};
use super::record::{self, DoneList, Progress, Record};
use super::replay::{Replay, Shapes};
use super::{Job, Warmup, command};
use crate::cache::state::{self, Lock};
use crate::context::Context;
use crate::launcher::Launcher;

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
    pub(super) fn run(&self, context: &mut Context) -> bool {
        let Some(_lock) = Lock::take(&self.caches.state(), "warm", context.deadline()) else {
            context.findings.note(
                "warmup-elsewhere",
                "another container is still warming this cache; not waiting any longer",
                "",
            );
            return false;
        };
        let (mut shapes, mut is_done) = (None, true);
        for job in &self.jobs {
            // The container that held the lock may have done it.
            if self.is_settled(context, job) {
                continue;
            }
            let mut attempt = self.attempt(context, job, &mut shapes);
            if attempt.suspects_cache
                && heal::run(self.caches, Depth::Deep, true, &mut context.findings)
            {
                attempt = self.attempt(context, job, &mut shapes);
            }
            if attempt.timed_out {
                // The kill may have cut a line of the find-db.
                heal::run(self.caches, Depth::Quick, true, &mut context.findings);
            }
            is_done &= !attempt.timed_out && !attempt.is_broken;
        }
        is_done && shapes.is_none_or(|shapes| !shapes.lacks_file)
    }

    fn attempt(&self, context: &mut Context, job: &Job, shapes: &mut Option<Shapes>) -> Attempt {
        let tuned = context.settings.tune;
        let store = |progress| {
            state::store(
                &job.record,
                &Record::new(self.caches, &self.workload, progress, tuned),
            )
        };
        let earlier = Record::load(&job.record, self.caches);
        let attempt = match (
            &job.model,
            self.stack
                .and_then(|stack| Some((stack, stack.miopen.as_deref()?))),
        ) {
            (Some(model), Some((stack, miopen))) => {
                let done = DoneList::open(
                    &job.record,
                    earlier
                        .as_ref()
                        .is_some_and(|record| record.vouches_for_shapes(self.caches)),
                );
                store(Progress::Started);
                let shapes = shapes.get_or_insert_with(|| Shapes::read(context));
                match Launcher::new(context, stack, miopen) {
                    Ok(launcher) => {
                        Replay::new(self.caches, &launcher, model, done).run(context, shapes)
                    }
                    Err(reply) => {
                        context.findings.warning(
                            "warmup-failed",
                            format!("cannot warm MIOpen: {}", reply.detail),
                            "",
                        );
                        Attempt {
                            failure: Some(reply.detail),
                            is_broken: true,
                            ..Attempt::default()
                        }
                    }
                }
            }
            _ => command::run(context),
        };
        store(if attempt.timed_out {
            let stalls = if attempt.done > 0 {
                0
            } else {
                earlier.map_or(0, |record| record.stalls()) + 1
            };
            let timeout = context.settings.warmup_timeout.0;
            let next = if stalls >= record::MOST_STALLS {
                "it got nowhere twice, so later starts skip it"
            } else {
                "the next start goes on from there"
            };
            let message = format!(
                "the warm-up timed out after {}; {next}",
                humantime::format_duration(timeout)
            );
            context.findings.warning(
                "warmup-timeout",
                message,
                "raise --warmup-timeout; with --warmup background, nothing waits for it",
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
