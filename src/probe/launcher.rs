//! Runs the embedded probe. Its crash, hang or D state never reaches rocm-init.

use super::loading::Loading;
use super::protocol::{Reply, Status, Task};
use super::running::Probe;
use super::scratch::Scratch;
use crate::environment::Environment;
use crate::image::Stack;
use crate::root::User;
use crate::sys::process::confine;
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

static PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe.bz2"));

/// Whether a probe uses the cache of comgr, ROCm's compiler library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comgr {
    Cached,
    Uncached,
}

pub struct Launcher {
    file: File,
    loading: Loading,
    temp: PathBuf,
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
            temp: super::temp_folder(environment),
        })
    }

    pub fn start(&self, task: Task, device: usize, comgr: Comgr) -> Result<Probe, Reply> {
        let (output, writer) = io::pipe().map_err(cannot_start)?;
        let mut command = Command::new(format!("/proc/self/fd/{}", self.file.as_raw_fd()));
        command.arg0("rocm-init-probe");
        command.arg(format!("{task:?}")).arg(device.to_string());
        self.loading.apply(&mut command);
        if task == Task::Tune {
            // Only this mode replaces a bad record.
            command.env("MIOPEN_FIND_MODE", "NORMAL");
        }
        if comgr == Comgr::Uncached {
            command.env("AMD_COMGR_CACHE", "0");
        }
        // Without one, the probe still runs, and reports what is wrong with the temp folder.
        let scratch = self.scratch(task).ok();
        if let Some(scratch) = &scratch {
            command.env("TMPDIR", scratch.path());
        }
        command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().map_err(cannot_start)?)
            .stderr(writer);
        let child = confine(&mut command).spawn().map_err(cannot_start)?;
        tracing::debug!("started the probe: {task:?} on device {device}");
        Ok(Probe::new(child, output, scratch))
    }

    fn scratch(&self, task: Task) -> io::Result<Scratch> {
        let scratch = Scratch::new(&self.temp)?;
        if matches!(task, Task::Compile | Task::Tune) {
            scratch.share_locks()?;
        }
        Ok(scratch)
    }
}
