//! A start: prepare the container, then run the server.

use super::server::Server;
use super::steps;
use crate::base::findings::Findings;
use crate::environment::Environment;
use crate::folders::Writes;
use crate::gpu::{Probing, Verdict};
use crate::init::{self, Helper, ServerCommand};
use crate::ready;
use crate::root::StartRecord;
use crate::settings::CommandLine;
use crate::sys::signals::Inherited;
use crate::warmup::{Timing, Warmup};
use anyhow::Result;
use std::time::Instant;

pub fn start(mut line: CommandLine, signals: Inherited) -> Result<i32> {
    signals.hold_for_command();
    let (began, parent) = (Instant::now(), nix::unistd::getppid());
    let (env, findings) = (&mut Environment::inherited(), &mut Findings::logged());
    let settings = &line.settings(env, findings)?;
    StartRecord::write();
    let user = &steps::repair_and_drop(settings, env, findings)?;
    init::watch_parent(user, settings, parent)?;

    let server = Server::settle(user, settings, &line.command, Writes::Create, env, findings);
    server.image.program.check_line_endings(findings);
    // Someone who opens a shell should not wait for the GPU, and starts no server to wait for.
    let is_shell = server.image.program.is_interactive_shell;
    let mut verdict = judge(&server, is_shell, env, findings)?;

    let pre_start = || init::pre_start(user, settings, env, findings);
    if let Err(status) = server.budget.pause(pre_start) {
        return Ok(status);
    }
    if !is_shell {
        ready::check_bodies(user, settings)?;
    }

    let warmup = server.warmup(&verdict, env);
    warmup.heal_quickly(findings);
    let mut helpers = Vec::new();
    if !is_shell {
        helpers.extend(warm(&warmup, &mut verdict, findings));
        helpers.extend(ready::watcher(
            user,
            settings,
            &server.caches,
            began.elapsed(),
        ));
    }
    verdict.enforce(settings)?;

    let command = ServerCommand {
        user,
        words: &line.command,
        environment: env,
        signals,
    };
    Ok(init::run(&command, helpers, settings, findings))
}

fn judge(
    server: &Server<'_>,
    is_shell: bool,
    env: &mut Environment,
    findings: &mut Findings,
) -> Result<Verdict> {
    let probing = if is_shell {
        Probing::Skipped
    } else {
        Probing::Recorded
    };
    let mut verdict = server.judge(probing, env, findings);
    verdict.enforce(server.settings)?;
    verdict.omit_advice_on_cpu_host();
    verdict.announce(server.user, env, findings);
    Ok(verdict)
}

/// Warms now, or returns the work for beside the server.
fn warm<'start>(
    warmup: &'start Warmup<'_>,
    verdict: &mut Verdict,
    findings: &mut Findings,
) -> Option<Helper<'start>> {
    match warmup.timing(findings) {
        Timing::Background => Some(Box::new(|| {
            warmup.run_in_background(&mut Findings::logged())
        })),
        Timing::Before => {
            warmup.run_before_server(verdict, findings);
            None
        }
        Timing::Never => None,
    }
}
