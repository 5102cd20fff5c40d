//! `warm`: prepare the container and warm its caches, then exit.

use super::server::Server;
use super::steps;
use crate::base::findings::Findings;
use crate::environment::Environment;
use crate::folders::Writes;
use crate::gpu::Probing;
use crate::image;
use crate::settings::CommandLine;
use anyhow::Result;

pub fn warm(mut line: CommandLine) -> Result<i32> {
    let (env, findings) = (&mut Environment::inherited(), &mut Findings::logged());
    let settings = &line.settings(env, findings)?;
    let user = &steps::repair_and_drop(settings, env, findings)?;

    let command = if line.command.is_empty() {
        image::running_command(user).unwrap_or_default()
    } else {
        line.command.clone()
    };
    let server = Server::settle(user, settings, &command, Writes::Create, env, findings);
    let mut verdict = server.judge(Probing::UntilPassed, env, findings);
    verdict.enforce(settings)?;
    verdict.announce(user, env, findings);

    let mut warmup = server.warmup(&verdict, env);
    warmup.heal_deeply(findings);
    let is_warm = warmup.run_all(&mut verdict, findings);
    verdict.enforce(settings)?;
    Ok(i32::from(!is_warm))
}
