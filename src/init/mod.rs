//! Runs the command: in rocm-init's place, or as its child.

mod drain;
mod supervise;
mod terminal;

use crate::context::Context;
use crate::program::Program;
use crate::settings::{Action, InitMode, Settings, WarmupMode};
use crate::sys::process::{self, Executable};
use crate::sys::signals::{Inherited, Set};
use crate::{sys, text};
use anyhow::{Context as _, Result};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::unistd::{Pid, chdir, getpid, setpgid};
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use terminal::Terminal;

const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// Returns the exit status. `background` runs in a process of its own, beside the command.
pub fn run(
    context: &mut Context,
    signals: Inherited,
    background: Option<impl FnOnce(&mut Context)>,
) -> Result<i32> {
    let own_pid = getpid().as_raw();
    let stays = match context.settings.init {
        _ if context.is(Action::Exec) => false,
        InitMode::Auto => own_pid == 1 || needs_init(&context.settings),
        mode => mode == InitMode::Always,
    };
    if !stays {
        let executable = executable(context);
        signals.restore();
        return Ok(explain(context, executable.exec()));
    }

    Set::ALL.block();
    if own_pid != 1 {
        prctl::set_child_subreaper(true).context("cannot adopt orphans")?;
    }
    // The drop hid /proc/1/fd from the user, and people log to /proc/1/fd/1.
    let _ = prctl::set_dumpable(true);
    let terminal = Terminal::if_foreground();
    let passes_sockets = context.environment.text("LISTEN_PID") == Some(own_pid.to_string());
    let mut prepared = executable(context);
    let spawned = process::spawn(context.line.command.len(), &mut || {
        let _ = setpgid(Pid::from_raw(0), Pid::from_raw(0));
        terminal.iter().for_each(Terminal::take);
        if passes_sockets {
            context
                .environment
                .set("LISTEN_PID", getpid().to_string(), "the command's pid");
            prepared = executable(context);
        }
        signals.restore();
        prepared.exec()
    });
    drop(prepared);
    let status = match spawned {
        Ok(command) => serve(context, command, terminal.as_ref(), background),
        Err(errno) => explain(context, errno),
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
fn serve(
    context: &mut Context,
    command: i32,
    terminal: Option<&Terminal>,
    background: Option<impl FnOnce(&mut Context)>,
) -> i32 {
    sys::files::close_inherited_descriptors(terminal.map(Terminal::descriptor));
    let helper = background.and_then(|work| process::fork(|| work(context)).ok());
    let _ = chdir("/");
    process::release_memory();
    let (status, helper) = supervise::until_exit(&context.settings, command, helper);
    drain::run(command, helper, context.settings.grace.0);
    if context
        .settings
        .remap_exit
        .iter()
        .any(|&code| i32::from(code) == status)
    {
        0
    } else {
        status
    }
}

fn executable(context: &Context) -> Executable {
    // These came from C strings, so none holds a NUL.
    let arguments = context
        .line
        .command
        .iter()
        .filter_map(|word| CString::new(word.as_bytes()).ok());
    let variables = context
        .environment
        .iter()
        .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
    Executable::new(
        arguments.collect(),
        variables
            .filter_map(|pair| CString::new(pair).ok())
            .collect(),
    )
}

fn explain(context: &Context, errno: Errno) -> i32 {
    let name = text::excerpt(&context.line.command[0].to_string_lossy());
    let program = Program::find(&context.line.command, &context.environment);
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
        _ if matches!(errno, Errno::EAGAIN | Errno::ENOMEM) => {
            (crate::OWN_ERROR, errno.desc().into())
        }
        _ => (NOT_EXECUTABLE, errno.desc().into()),
    };
    tracing::error!("cannot run {name:?}: {cause}");
    status
}
