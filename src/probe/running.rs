//! A probe that runs: sending it work, and waiting for its replies.

use super::output::Output;
use super::protocol::{Reply, Status};
use super::scratch::Scratch;
use crate::sys::process;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use std::io::{PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::{Duration, Instant};

/// Time for MIOpen to close its database, once there is no more work.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

pub struct Probe {
    child: Child,
    pipe: PipeReader,
    output: Output,
    _scratch: Option<Scratch>,
}

pub enum Event {
    Replied(Reply),
    /// The probe is gone, and the reply says why.
    Ended(Reply),
}

impl Probe {
    pub(super) fn new(child: Child, pipe: PipeReader, scratch: Option<Scratch>) -> Self {
        Self {
            child,
            pipe,
            output: Output::default(),
            _scratch: scratch,
        }
    }

    /// A failure to send shows as the probe's end.
    pub fn send(&mut self, line: &str) {
        if let Some(input) = &mut self.child.stdin {
            let _ = input.write_all(format!("{line}\n").as_bytes());
        }
    }

    /// Tells it that there is no more work.
    pub fn dismiss(&mut self) {
        self.child.stdin = None;
    }

    /// The reply of a probe that has one thing to say, or nothing at the deadline.
    pub fn only_reply(self, deadline: Instant) -> Option<Reply> {
        let mut probes = vec![self];
        let (_, Event::Replied(reply) | Event::Ended(reply)) =
            Self::next_event(&mut probes, deadline)?;
        Self::finish_all(probes, deadline);
        Some(reply)
    }

    /// The next event of any probe, with its index, or nothing at the deadline.
    pub fn next_event(probes: &mut [Self], deadline: Instant) -> Option<(usize, Event)> {
        loop {
            for (index, probe) in probes.iter_mut().enumerate() {
                if let Some(reply) = probe.output.take_reply() {
                    return Some((index, Event::Replied(reply)));
                }
            }
            for index in readable(probes, deadline)? {
                let probe = &mut probes[index];
                let mut bytes = [0; 4096];
                match probe.pipe.read(&mut bytes) {
                    Ok(0) | Err(_) => return Some((index, Event::Ended(probe.cause_of_end()))),
                    Ok(length) => probe.output.add(&bytes[..length]),
                }
            }
        }
    }

    /// Lets the probes end by themselves, within bounds.
    pub fn finish_all(mut probes: Vec<Self>, deadline: Instant) {
        probes.iter_mut().for_each(Self::dismiss);
        let deadline = deadline.min(Instant::now() + TIME_TO_EXIT);
        while !probes.is_empty() {
            match Self::next_event(&mut probes, deadline) {
                Some((index, Event::Ended(_))) => drop(probes.swap_remove(index)),
                Some((_, Event::Replied(_))) => {}
                None => return,
            }
        }
    }

    fn cause_of_end(&mut self) -> Reply {
        let ended = process::wait_briefly(&mut self.child);
        let signal = ended.and_then(|status| status.signal());
        let code = ended.and_then(|status| status.code());
        let (status, how) = match (signal, code) {
            (Some(libc::SIGKILL), _) => (
                Status::OutOfMemory,
                "was killed, perhaps for lack of memory".to_owned(),
            ),
            (Some(number), _) => {
                let name = Signal::try_from(number).map_or("a signal", Signal::as_str);
                (Status::Failed, format!("died of {name}"))
            }
            (_, Some(code)) if code == 127 || self.output.complains_of("GLIBC_") => {
                (Status::Unloadable, "could not load".to_owned())
            }
            (_, Some(code)) => (Status::Failed, format!("exited with status {code}")),
            (None, None) => (Status::Unloadable, "stopped answering".to_owned()),
        };
        let reply = Reply::new(status, format!("the probe {how}"));
        self.output.explain(reply)
    }
}

/// Waits until some probes have printed or ended, and returns their indices. `None` is the deadline.
fn readable(probes: &[Probe], deadline: Instant) -> Option<Vec<usize>> {
    // `poll` rounds down to milliseconds.
    let left = deadline.checked_duration_since(Instant::now())? + Duration::from_millis(1);
    let timeout = PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX);
    let mut pipes: Vec<_> = probes
        .iter()
        .map(|probe| PollFd::new(probe.pipe.as_fd(), PollFlags::POLLIN))
        .collect();
    match poll(&mut pipes, timeout) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(_) => return None,
    }
    let is_ready = |&index: &usize| pipes[index].any() == Some(true);
    Some((0..pipes.len()).filter(is_ready).collect())
}

impl Drop for Probe {
    fn drop(&mut self) {
        process::end_group(&mut self.child);
    }
}
