//! A start: prepare the container, then run the server.

use super::server::Server;
use super::steps;
use crate::base::findings::Findings;
use crate::environment::Environment;
use crate::folders::Writes;
use crate::gpu::Probing;
use crate::init;
use crate::settings::CommandLine;
use crate::sys::signals::Inherited;
use crate::warmup::Timing;
use anyhow::Result;

pub fn start(mut line: CommandLine, signals: Inherited) -> Result<i32> {
    signals.hold_for_command();
    let parent = nix::unistd::getppid();
    let (env, findings) = (&mut Environment::inherited(), &mut Findings::logged());
    let settings = &line.settings(env, findings)?;
    let user = &steps::repair_and_drop(settings, env, findings)?;
    init::watch_parent(user, settings, parent)?;

    let server = Server::settle(user, settings, &line.command, Writes::Create, env, findings);
    server.image.program.check_line_endings(findings);
    // Someone who opens a shell should not wait for the GPU.
    let is_shell = server.image.program.is_interactive_shell;
    let probing = if is_shell {
        Probing::Never
    } else {
        Probing::Recorded
    };
    let mut verdict = server.judge(probing, env, findings);
    verdict.enforce(settings)?;
    verdict.omit_advice_on_cpu_host();
    verdict.announce(user, env, findings);

    let warmup = server.warmup(&verdict, env);
    warmup.heal_quickly(findings);
    let timing = if is_shell {
        Timing::Never
    } else {
        warmup.timing(findings)
    };
    if timing == Timing::Before {
        warmup.run(findings);
    }
    warmup.weigh_into(&mut verdict, findings);
    verdict.enforce(settings)?;

    let background =
        (timing == Timing::Background).then_some(|| warmup.run_in_background(findings));
    init::run(user, settings, &line.command, env, signals, background)
}
