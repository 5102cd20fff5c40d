//! `exec`: run a command with the server's identity and environment.

use super::server::Server;
use super::steps;
use crate::base::findings::Findings;
use crate::environment::Environment;
use crate::folders::Writes;
use crate::gpu::Probing;
use crate::settings::CommandLine;
use crate::sys::signals::Inherited;
use crate::{image, init};
use anyhow::Result;

pub fn exec(mut line: CommandLine, signals: Inherited) -> Result<i32> {
    let (env, findings) = (&mut Environment::inherited(), &mut Findings::quiet());
    let settings = &line.settings(env, findings)?;
    let root = steps::plan(settings, env, findings)?;
    root.hand_over_streams();
    let user = &root.drop_to(env)?;

    let command = image::running_command(user).unwrap_or_default();
    let server = Server::settle(user, settings, &command, Writes::NONE, env, findings);
    server
        .judge(Probing::Never, env, findings)
        .announce(user, env, findings);
    Ok(init::exec(user, &line.command, env, signals))
}
