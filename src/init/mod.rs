//! Runs the command: in rocm-init's place, or as its child.

mod command;
mod drain;
mod job_control;
mod leftovers;
mod pre_start;
mod supervise;
mod terminal;

pub use command::ServerCommand;
pub use pre_start::pre_start;

use crate::base::findings::{Advice, Code, Findings};
use crate::root::User;
use crate::settings::{InitMode, Settings, WarmupMode};
use crate::sys;
use crate::sys::process;
use crate::sys::signals::{self, Set};
use anyhow::Result;
use nix::sys::prctl;
use nix::unistd::{Pid, chdir, getpid, getppid};
use std::ffi::OsString;
use supervise::Supervisor;
use terminal::Terminal;

/// Programs that work only as PID 1.
const INITS: [&str; 5] = [
    // s6-overlay, as in Frigate's and LinuxServer's images: just-containers/s6-overlay#630.
    "/init",
    // systemd(1) manages the system only as PID 1.
    "/sbin/init",
    "/usr/sbin/init",
    "/lib/systemd/systemd",
    "/usr/lib/systemd/systemd",
];

/// Work for a process of its own, which runs beside the command and ends with it.
pub type Helper<'start> = Box<dyn FnOnce() + 'start>;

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

/// Runs the command to its end, and returns the exit status.
pub fn run(
    command: &ServerCommand<'_>,
    helpers: Vec<Helper<'_>>,
    settings: &Settings,
    findings: &mut Findings,
) -> i32 {
    job_control::forget_stops_of_set_up();
    if stays(settings, command.words) {
        return stay_as_init(command, helpers, settings, findings);
    }
    if is_an_init(command.words) {
        if changes_signals_or_status(settings) {
            let cause = "the command is an init of its own, so -g, -e, -r and -w do nothing";
            findings.warning(Code::InitReplaced, Advice::new(cause, "remove them"));
        }
        // That init adopts and reaps the helpers.
        start_helpers(helpers, findings);
    }
    command.exec()
}

/// Whether rocm-init stays as the init of this command. Otherwise the command replaces it.
pub fn stays(settings: &Settings, command: &[OsString]) -> bool {
    match settings.init {
        InitMode::Always => true,
        InitMode::Never => false,
        InitMode::Auto if getpid().as_raw() == 1 => !is_an_init(command),
        InitMode::Auto => needs_init(settings),
    }
}

fn is_an_init(command: &[OsString]) -> bool {
    command
        .first()
        .is_some_and(|program| INITS.iter().any(|init| program == init))
}

/// These settings would do nothing after an exec, as under `docker run --init`.
fn needs_init(settings: &Settings) -> bool {
    settings.warmup == WarmupMode::Background
        || !settings.warmup_request.is_empty()
        || changes_signals_or_status(settings)
}

fn changes_signals_or_status(settings: &Settings) -> bool {
    settings.signal_group
        || settings.warn_reaped
        || !settings.remap_exit.is_empty()
        || !settings.rewrite_signal.is_empty()
}

fn stay_as_init(
    command: &ServerCommand<'_>,
    helpers: Vec<Helper<'_>>,
    settings: &Settings,
    findings: &mut Findings,
) -> i32 {
    Set::ALL.block();
    if getpid().as_raw() != 1
        && let Err(errno) = prctl::set_child_subreaper(true)
    {
        let cause = format!(
            "the kernel refuses to make rocm-init a subreaper ({}), so orphans go to PID 1",
            errno.desc()
        );
        findings.warning(
            Code::NoSubreaper,
            Advice::new(cause, "run rocm-init as PID 1"),
        );
    }
    // The drop hid /proc/1/fd from the user, and people log to /proc/1/fd/1.
    let _ = prctl::set_dumpable(true);
    let terminal = Terminal::open();
    let pid = match command.spawn(&terminal) {
        Ok(pid) => pid,
        Err(status) => {
            terminal.take_back();
            return status;
        }
    };

    // From here on, no error ends the container.
    job_control::forget_late_ctrl_z();
    let helpers = start_helpers(helpers, findings);
    sys::files::close_inherited_descriptors();
    let _ = chdir("/");
    process::release_memory();
    let ended = Supervisor::new(pid, helpers, &terminal, settings).until_exit();
    drain::run(&ended, settings.grace.map(|grace| grace.0));
    terminal.take_back();
    let is_remapped = settings
        .remap_exit
        .iter()
        .any(|&status| i32::from(status) == ended.status);
    if is_remapped { 0 } else { ended.status }
}

fn start_helpers(helpers: Vec<Helper<'_>>, findings: &mut Findings) -> Vec<i32> {
    let mut pids = Vec::new();
    for helper in helpers {
        let started = process::run_in_child(|| {
            sys::files::close_inherited_descriptors();
            helper();
        });
        match started {
            Ok(pid) => pids.push(pid),
            Err(errno) => {
                let cause = format!("cannot start the work beside the server: {}", errno.desc());
                let fix = "raise the container's limit on processes or memory";
                findings.warning(Code::HelperFailed, Advice::new(cause, fix));
            }
        }
    }
    pids
}
