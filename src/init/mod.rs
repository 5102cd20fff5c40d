//! Runs the command: in rocm-init's place, or as its child.

mod drain;
mod supervise;
mod terminal;

use crate::base::exit::{NOT_EXECUTABLE, NOT_FOUND, OWN_ERROR};
use crate::base::text;
use crate::environment::Environment;
use crate::image::Program;
use crate::root::User;
use crate::settings::{InitMode, Settings, WarmupMode};
use crate::sys;
use crate::sys::process::{self, Executable};
use crate::sys::signals::{self, Inherited, Set};
use anyhow::{Context as _, Result};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::unistd::{Pid, chdir, getpid, getppid, setpgid};
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use terminal::Terminal;

/// Asks for `parent-death-signal`. Only after the drop, because a change of ids cancels it.
pub fn watch_parent(_: &User, settings: &Settings, parent: Pid) -> Result<()> {
    if let Some(signal) = settings.parent_death_signal {
        signals::on_parent_death(signal.0);
        if getppid() != parent {
            signals::send(getpid().as_raw(), signal.0)?;
        }
    }
    Ok(())
}

/// Replaces rocm-init with the command. It returns only the exit status of a failure to.
pub fn exec(
    user: &User,
    command: &[OsString],
    environment: &Environment,
    signals: Inherited,
) -> i32 {
    let executable = executable(command, environment);
    signals.restore();
    explain(user, command, environment, executable.exec())
}

/// Returns the exit status. `background` runs in a process of its own, beside the command.
pub fn run(
    user: &User,
    settings: &Settings,
    command: &[OsString],
    environment: &Environment,
    signals: Inherited,
    background: Option<impl FnOnce()>,
) -> Result<i32> {
    let own_pid = getpid().as_raw();
    let stays = match settings.init {
        InitMode::Auto => own_pid == 1 || needs_init(settings),
        mode => mode == InitMode::Always,
    };
    if !stays {
        return Ok(exec(user, command, environment, signals));
    }

    Set::ALL.block();
    if own_pid != 1 {
        prctl::set_child_subreaper(true).context("cannot adopt orphans")?;
    }
    // The drop hid /proc/1/fd from the user, and people log to /proc/1/fd/1.
    let _ = prctl::set_dumpable(true);
    let terminal = Terminal::if_foreground();
    let passes_sockets = environment.text("LISTEN_PID") == Some(own_pid.to_string());
    let mut prepared = executable(command, environment);
    let spawned = process::spawn(command.len(), &mut || {
        let _ = setpgid(Pid::from_raw(0), Pid::from_raw(0));
        terminal.iter().for_each(Terminal::take);
        if passes_sockets {
            let mut environment = environment.clone();
            environment.set("LISTEN_PID", getpid().to_string(), "the command's pid");
            prepared = executable(command, &environment);
        }
        signals.restore();
        prepared.exec()
    });
    drop(prepared);
    let status = match spawned {
        Ok(command) => serve(settings, command, background),
        Err(errno) => explain(user, command, environment, errno),
    };
    terminal.iter().for_each(Terminal::take);
    Ok(status)
}

/// These settings would do nothing after an exec, as under `docker run --init`.
fn needs_init(settings: &Settings) -> bool {
    settings.warmup == WarmupMode::Background
        || settings.signal_group
        || !settings.remap_exit.is_empty()
        || !settings.rewrite_signal.is_empty()
}

/// From here on, no error ends the container.
fn serve(settings: &Settings, command: i32, background: Option<impl FnOnce()>) -> i32 {
    sys::files::close_inherited_descriptors();
    let helper = background.and_then(|work| process::run_in_child(work).ok());
    let _ = chdir("/");
    process::release_memory();
    let (status, helper) = supervise::until_exit(settings, command, helper);
    drain::run(command, helper, settings.grace.0);
    if settings
        .remap_exit
        .iter()
        .any(|&code| i32::from(code) == status)
    {
        0
    } else {
        status
    }
}

fn executable(command: &[OsString], environment: &Environment) -> Executable {
    // These came from C strings, so none holds a NUL.
    let arguments = command
        .iter()
        .filter_map(|word| CString::new(word.as_bytes()).ok());
    let variables = environment
        .iter()
        .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
    Executable::new(
        arguments.collect(),
        variables
            .filter_map(|pair| CString::new(pair).ok())
            .collect(),
    )
}

fn explain(user: &User, command: &[OsString], environment: &Environment, errno: Errno) -> i32 {
    let name = text::excerpt(&command[0].to_string_lossy());
    let program = Program::find(user, command, environment);
    // The search also reports a folder on PATH that the user cannot enter.
    let is_missing = matches!(errno, Errno::ENOENT | Errno::ENOTDIR)
        || (errno == Errno::EACCES && program.path.is_none() && !name.contains('/'));
    let (status, cause) = match (
        program.line_ending_fault(),
        program.interpreter(),
        &program.path,
    ) {
        (Some(fault), ..) if is_missing => (NOT_EXECUTABLE, fault),
        (_, Some(interpreter), _) if is_missing => (
            NOT_EXECUTABLE,
            format!("its interpreter {} is missing", interpreter.display()),
        ),
        (.., Some(_)) if is_missing => (
            NOT_EXECUTABLE,
            "the dynamic loader that it names is missing".into(),
        ),
        _ if is_missing && name.contains(' ') => (
            NOT_FOUND,
            "not found; give the program and each argument as separate words".into(),
        ),
        _ if is_missing => (NOT_FOUND, "not found".into()),
        _ if matches!(errno, Errno::EAGAIN | Errno::ENOMEM) => (OWN_ERROR, errno.desc().into()),
        _ => (NOT_EXECUTABLE, errno.desc().into()),
    };
    tracing::error!("cannot run {name:?}: {cause}");
    status
}
