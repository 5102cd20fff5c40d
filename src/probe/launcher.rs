//! Runs the embedded probe. Its crash, hang or D state never reaches rocm-init.

use super::loading::Loading;
use crate::base::text;
use crate::environment::Environment;
use crate::image::Stack;
use crate::probe::protocol::{Reply, Status, Task};
use crate::root::User;
use crate::sys::process::{self, confine};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::Signal;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

static PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe.bz2"));

/// Time for MIOpen to close its database, once there is no more work.
const TO_EXIT: Duration = Duration::from_secs(2);
const MAX_LINE_BYTES: usize = 16 << 10;

pub struct Launcher {
    file: File,
    loading: Loading,
}

pub struct Probe {
    child: Child,
    /// Its replies, mixed with whatever ROCm prints.
    output: PipeReader,
    unread: Vec<u8>,
    /// The most telling line that ROCm printed since the last reply.
    complaint: String,
}

pub enum Event {
    Replied(Reply),
    Ended(Reply),
}

fn cannot_start(error: io::Error) -> Reply {
    let cause = if error.kind() == io::ErrorKind::NotFound {
        "it needs glibc and /proc".to_owned()
    } else {
        error.to_string()
    };
    Reply::new(
        Status::Unloadable,
        format!("cannot start the probe: {cause}"),
    )
}

impl Launcher {
    pub fn new(
        _: &User,
        environment: &Environment,
        stack: &Stack,
        library: &Path,
    ) -> Result<Self, Reply> {
        // Newer kernels may refuse to execute a memfd without the flag, and older ones reject it.
        let executable = MFdFlags::MFD_CLOEXEC | MFdFlags::from_bits_retain(libc::MFD_EXEC);
        let created = memfd_create(c"rocm-init-probe", executable)
            .or_else(|_| memfd_create(c"rocm-init-probe", MFdFlags::MFD_CLOEXEC));
        let mut file = File::from(created.map_err(|errno| cannot_start(errno.into()))?);
        io::copy(&mut bzip2::read::BzDecoder::new(PROBE), &mut file).map_err(cannot_start)?;

        Ok(Self {
            file,
            loading: Loading::new(environment, stack, library),
        })
    }

    /// Without `fills_comgr`, comgr's cache stays as it is.
    pub fn start(&self, task: Task, device: usize, fills_comgr: bool) -> Result<Probe, Reply> {
        let (output, writer) = io::pipe().map_err(cannot_start)?;
        let mut command = Command::new(format!("/proc/self/fd/{}", self.file.as_raw_fd()));
        std::os::unix::process::CommandExt::arg0(&mut command, "rocm-init-probe");
        command.arg(format!("{task:?}")).arg(device.to_string());
        self.loading.apply(&mut command);
        if task == Task::Tune {
            // Only this mode replaces a bad record.
            command.env("MIOPEN_FIND_MODE", "NORMAL");
        }
        if !fills_comgr {
            command.env("AMD_COMGR_CACHE", "0");
        }
        command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().map_err(cannot_start)?)
            .stderr(writer);
        let child = confine(&mut command).spawn().map_err(cannot_start)?;
        tracing::debug!("started the probe: {task:?} on device {device}");
        Ok(Probe {
            child,
            output,
            unread: Vec::new(),
            complaint: String::new(),
        })
    }
}

impl Probe {
    /// A failure to send shows as the probe's end.
    pub fn send(&mut self, line: &str) {
        let _ = self
            .child
            .stdin
            .as_mut()
            .map(|input| input.write_all(format!("{line}\n").as_bytes()));
    }

    /// Tells it that there is no more work.
    pub fn dismiss(&mut self) {
        self.child.stdin = None;
    }

    /// The next event of any probe, with its index, or nothing at the deadline.
    pub fn next_event(probes: &mut [Self], deadline: Instant) -> Option<(usize, Event)> {
        loop {
            if let Some(found) = probes
                .iter_mut()
                .enumerate()
                .find_map(|(index, probe)| Some((index, probe.take_reply()?)))
            {
                return Some((found.0, Event::Replied(found.1)));
            }
            let left = deadline.checked_duration_since(Instant::now())? + Duration::from_millis(1);
            let mut outputs: Vec<_> = probes
                .iter()
                .map(|probe| PollFd::new(probe.output.as_fd(), PollFlags::POLLIN))
                .collect();
            if poll(
                &mut outputs,
                PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX),
            )
            .is_err_and(|errno| errno != Errno::EINTR)
            {
                return None;
            }
            let ready: Vec<_> = outputs
                .iter()
                .map(|output| output.any() == Some(true))
                .collect();
            for (index, probe) in probes
                .iter_mut()
                .enumerate()
                .filter(|(index, _)| ready[*index])
            {
                let mut bytes = [0; 4096];
                match probe.output.read(&mut bytes) {
                    Ok(0) | Err(_) => return Some((index, Event::Ended(probe.cause_of_end()))),
                    Ok(length) => probe.unread.extend(&bytes[..length]),
                }
            }
        }
    }

    /// Lets the probes end by themselves, within bounds.
    pub fn finish_all(mut probes: Vec<Self>, deadline: Instant) {
        probes.iter_mut().for_each(Self::dismiss);
        let deadline = deadline.min(Instant::now() + TO_EXIT);
        while let Some((index, event)) = (!probes.is_empty())
            .then(|| Self::next_event(&mut probes, deadline))
            .flatten()
        {
            if let Event::Ended(_) = event {
                probes.swap_remove(index);
            }
        }
    }

    fn take_reply(&mut self) -> Option<Reply> {
        while let Some(end) = memchr::memchr(b'\n', &self.unread)
            .or((self.unread.len() > MAX_LINE_BYTES).then_some(MAX_LINE_BYTES / 2))
        {
            let line = String::from_utf8_lossy(self.unread.drain(..=end).as_slice())
                .trim_end_matches('\n')
                .to_owned();
            if let Some(reply) = Reply::decode(&line) {
                return Some(self.explained(reply));
            }
            tracing::debug!("probe: {}", text::excerpt(&line));
            let is_error = |line: &str| line.to_ascii_lowercase().contains("error");
            if !line.trim().is_empty()
                && !line.contains("MIOpenDriver")
                && !is_error(&self.complaint)
            {
                self.complaint = text::excerpt(line.trim());
            }
        }
        None
    }

    fn explained(&mut self, mut reply: Reply) -> Reply {
        let complaint = std::mem::take(&mut self.complaint);
        if matches!(reply.status, Status::Failed | Status::Unloadable) && !complaint.is_empty() {
            reply.detail = format!("{} ({complaint})", reply.detail);
        }
        reply
    }

    fn cause_of_end(&mut self) -> Reply {
        let ended = process::wait_briefly(&mut self.child);
        let (status, how) = match ended.map(|status| (status.code(), status.signal())) {
            Some((_, Some(libc::SIGKILL))) => (
                Status::OutOfMemory,
                "was killed, perhaps for lack of memory".to_owned(),
            ),
            Some((_, Some(number))) => (
                Status::Failed,
                format!(
                    "died of {}",
                    Signal::try_from(number).map_or("a signal", Signal::as_str)
                ),
            ),
            Some((Some(code), _)) if code == 127 || self.complaint.contains("GLIBC_") => {
                (Status::Unloadable, "could not load".to_owned())
            }
            Some((Some(code), _)) => (Status::Failed, format!("exited with status {code}")),
            _ => (Status::Unloadable, "stopped answering".to_owned()),
        };
        self.explained(Reply::new(status, format!("the probe {how}")))
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        process::end_group(&mut self.child);
    }
}
