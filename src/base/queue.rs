//! Jobs that a few workers take and add to, until none is left.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Queue<Job> {
    workers: usize,
    state: Mutex<State<Job>>,
    wake: Condvar,
}

struct State<Job> {
    jobs: Vec<Job>,
    busy: usize,
}

impl<Job: Send> Queue<Job> {
    pub fn new(workers: usize) -> Self {
        let jobs = Vec::new();
        Self {
            workers,
            state: Mutex::new(State { jobs, busy: 0 }),
            wake: Condvar::new(),
        }
    }

    /// Runs `first` and every job that is shared meanwhile. One worker needs no thread.
    pub fn run(&self, first: Job, work: impl Fn(Job) + Sync) {
        lock(&self.state).jobs.push(first);
        std::thread::scope(|scope| {
            for _ in 1..self.workers {
                // Under a limit on processes, fewer workers do the same work.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || self.serve(&work));
            }
            self.serve(&work);
        });
    }

    fn serve(&self, work: impl Fn(Job)) {
        let mut state = lock(&self.state);
        loop {
            if let Some(job) = state.jobs.pop() {
                state.busy += 1;
                drop(state);
                work(job);
                state = lock(&self.state);
                state.busy -= 1;
            } else if state.busy == 0 {
                return self.wake.notify_all();
            } else {
                state = self
                    .wake
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    /// Offers a job to the other workers. It comes back if they have enough.
    pub fn share(&self, job: Job) -> Option<Job> {
        let mut state = lock(&self.state);
        if state.jobs.len() >= 2 * (self.workers - 1) {
            return Some(job);
        }
        state.jobs.push(job);
        if state.busy < self.workers {
            self.wake.notify_one();
        }
        None
    }
}
