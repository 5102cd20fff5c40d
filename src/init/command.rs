//! The server's command: how it is started, and why it could not be.

use super::terminal::Terminal;
use crate::base::exit::{NOT_EXECUTABLE, NOT_FOUND, OWN_ERROR};
use crate::base::findings::Advice;
use crate::base::text;
use crate::environment::Environment;
use crate::folders;
use crate::image::Program;
use crate::root::User;
use crate::sys::process::{self, Executable};
use crate::sys::signals::Inherited;
use nix::errno::Errno;
use nix::unistd::{Pid, getpid, setpgid};
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub struct ServerCommand<'start> {
    pub user: &'start User,
    /// Never empty.
    pub words: &'start [OsString],
    pub environment: &'start Environment,
    pub signals: Inherited,
}

impl ServerCommand<'_> {
    /// Replaces rocm-init with the command. It returns only the exit status of a failure to.
    pub fn exec(&self) -> i32 {
        let executable = self.executable(self.environment);
        self.signals.restore();
        report(self.user, self.words, self.environment, executable.exec())
    }

    /// Starts the command in a group of its own. Returns its pid, or the exit status of a failure.
    pub(super) fn spawn(&self, terminal: &Terminal) -> Result<i32, i32> {
        let passes_sockets = self.environment.text("LISTEN_PID") == Some(getpid().to_string());
        let is_foreground = terminal.is_ours();
        let mut executable = self.executable(self.environment);
        let spawned = process::spawn(self.words.len(), &mut || {
            let _ = setpgid(Pid::from_raw(0), Pid::from_raw(0));
            if is_foreground {
                terminal.give_to(getpid().as_raw());
            }
            if passes_sockets {
                let mut environment = self.environment.clone();
                environment.set("LISTEN_PID", getpid().to_string(), "the command's pid");
                executable = self.executable(&environment);
            }
            self.signals.restore();
            executable.exec()
        });
        spawned.map_err(|errno| report(self.user, self.words, self.environment, errno))
    }

    fn executable(&self, environment: &Environment) -> Executable {
        // These came from C strings, so none holds a NUL.
        let arguments = self
            .words
            .iter()
            .filter_map(|word| CString::new(word.as_bytes()).ok());
        let mut variables = Vec::new();
        for (name, value) in environment.iter() {
            variables.extend(CString::new(
                [name.as_bytes(), b"=", value.as_bytes()].concat(),
            ));
        }
        Executable::new(arguments.collect(), variables)
    }
}

/// Logs why a command did not start, and returns the exit status for that.
pub(super) fn report(
    user: &User,
    words: &[OsString],
    environment: &Environment,
    errno: Errno,
) -> i32 {
    let name = text::excerpt(&words[0].to_string_lossy());
    let program = Program::find(user, words, environment);
    let (mut status, mut cause) = explain(&program, &name, errno);
    if errno == Errno::EACCES
        && let Some(advice) = blocked(&program, Path::new(&words[0]), environment)
    {
        // Behind a folder on PATH, it may be missing after all.
        if name.contains('/') || program.path.is_some() {
            (status, cause) = (NOT_EXECUTABLE, advice.to_string());
        } else {
            cause = format!("{cause}, and {advice}");
        }
    }
    tracing::error!("cannot run {name:?}: {cause}");
    status
}

fn explain(program: &Program, name: &str, errno: Errno) -> (i32, String) {
    if matches!(errno, Errno::EAGAIN | Errno::ENOMEM) {
        return (OWN_ERROR, errno.desc().into());
    }
    // The search also reports a folder on PATH that the user cannot enter.
    let search_failed = errno == Errno::EACCES && program.path.is_none() && !name.contains('/');
    if !matches!(errno, Errno::ENOENT | Errno::ENOTDIR) && !search_failed {
        return (NOT_EXECUTABLE, errno.desc().into());
    }
    if let Some(fault) = program.line_ending_fault() {
        (NOT_EXECUTABLE, fault)
    } else if let Some(interpreter) = program.interpreter() {
        (
            NOT_EXECUTABLE,
            format!("its interpreter {} is missing", interpreter.display()),
        )
    } else if program.path.is_some() {
        (
            NOT_EXECUTABLE,
            "the dynamic loader that it names is missing".into(),
        )
    } else if name.contains(' ') {
        (
            NOT_FOUND,
            "not found; give the program and each argument as separate words".into(),
        )
    } else {
        (NOT_FOUND, "not found".into())
    }
}

/// The folder that keeps the user from the command or from its interpreter.
fn blocked(program: &Program, name: &Path, environment: &Environment) -> Option<Advice> {
    if program.path.is_some() {
        return folders::out_of_reach(program.interpreter()?);
    }
    if name.as_os_str().as_bytes().contains(&b'/') {
        return folders::out_of_reach(&std::path::absolute(name).ok()?);
    }
    let search_path = environment.paths("PATH");
    search_path
        .iter()
        .find_map(|folder| folders::out_of_reach(&folder.join(name)))
}
