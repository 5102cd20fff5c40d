//! `warm`: prepare the container and warm its caches, then exit.

use super::server::Server;
use super::{running, steps};
use crate::base::findings::Findings;
use crate::environment::Environment;
use crate::folders::Writes;
use crate::gpu::Probing;
use crate::settings::CommandLine;
use anyhow::Result;

pub fn warm(mut line: CommandLine) -> Result<i32> {
    let command = running::join_with_own_command(&mut line)?;
    let (env, findings) = (&mut Environment::inherited(), &mut Findings::logged());
    let settings = &line.settings(env, findings)?;
    let user = &steps::repair_and_drop(settings, env, findings)?;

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
