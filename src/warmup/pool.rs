//! Hands shapes to a pool of probes, one at a time as each becomes free.

use crate::probe::protocol::{Reply, Status, Task};
use crate::probe::shape::Shape;
use crate::probe::{Event, Launcher, Probe};
use std::time::{Duration, Instant};

const PROGRESS_EVERY: Duration = Duration::from_secs(30);
/// After this many failures in a row, the fault is not in the shapes.
const MAX_FAILURES: usize = 20;
const MAX_CRASHES: usize = 3;

pub enum Stop {
    TimedOut,
    /// No probe can work.
    Broken(Reply),
}

/// What a probe is doing.
struct Turn<'shapes> {
    /// `None` while it starts.
    shape: Option<&'shapes Shape>,
    /// The first probe takes one shape, to leave HIP's own kernels in comgr's cache. The others keep
    /// out of that cache: MIOpen stores their kernels, and copies would only slow every later start.
    is_only_one: bool,
}

pub struct Pool<'warmup> {
    pub launcher: &'warmup Launcher,
    pub device: usize,
    pub workers: usize,
    pub deadline: Instant,
}

impl Pool<'_> {
    /// Calls `finished` with the probe's reply for each shape.
    pub fn run(
        &self,
        task: Task,
        shapes: &[&Shape],
        finished: &mut dyn FnMut(&Shape, &Reply),
    ) -> Result<(), Stop> {
        let mut waiting = shapes.iter().copied();
        let (mut probes, mut turns, mut is_first) = (Vec::new(), Vec::<Turn<'_>>::new(), true);
        let (mut idle, mut workers) = (Vec::new(), self.workers.min(shapes.len()));
        let (mut failures, mut crashes, mut report_at) = (0, 0, Instant::now() + PROGRESS_EVERY);
        loop {
            while probes.len() < workers && waiting.len() > 0 {
                probes.push(
                    self.launcher
                        .start(task, self.device, is_first)
                        .map_err(Stop::Broken)?,
                );
                turns.push(Turn {
                    shape: None,
                    is_only_one: std::mem::take(&mut is_first),
                });
            }
            if waiting.len() == 0 && turns.iter().all(|turn| turn.shape.is_none()) {
                Probe::finish_all(idle, self.deadline);
                return Ok(());
            }
            let Some((index, event)) = Probe::next_event(&mut probes, self.deadline.min(report_at))
            else {
                if Instant::now() < report_at || report_at >= self.deadline {
                    return Err(Stop::TimedOut);
                }
                tracing::info!(
                    "still warming MIOpen: {} of {} shapes to go",
                    waiting.len() + probes.len(),
                    shapes.len()
                );
                report_at += PROGRESS_EVERY;
                continue;
            };
            let (Event::Replied(reply) | Event::Ended(reply)) = &event;
            let (shape, has_ended) = (turns[index].shape.take(), matches!(event, Event::Ended(_)));
            shape.inspect(|shape| finished(shape, reply));
            match reply.status {
                Status::Done if shape.is_some() => (failures, crashes) = (0, 0),
                Status::Failed => failures += 1,
                _ => {}
            }
            crashes += usize::from(has_ended);
            let cannot_start = shape.is_none() && reply.status != Status::Done;
            // With less memory than it seemed, fewer workers may still do.
            workers -= usize::from(
                cannot_start || (has_ended && reply.status == Status::OutOfMemory && workers > 1),
            );
            if workers == 0 || failures >= MAX_FAILURES || crashes >= MAX_CRASHES {
                return Err(Stop::Broken(reply.clone()));
            }
            let goes_on =
                !(has_ended || cannot_start || (shape.is_some() && turns[index].is_only_one));
            if let Some(next) = goes_on.then(|| waiting.next()).flatten() {
                probes[index].send(&next.to_string());
                turns[index].shape = Some(next);
            } else {
                turns.swap_remove(index);
                probes[index].dismiss();
                idle.push(probes.swap_remove(index));
            }
        }
    }
}
