//! `exec`: run a command with the server's identity and environment.

use super::server::Server;
use super::{running, steps};
use crate::base::findings::Findings;
use crate::environment::Environment;
use crate::folders::Writes;
use crate::gpu::Probing;
use crate::init::ServerCommand;
use crate::settings::CommandLine;
use crate::sys::signals::Inherited;
use anyhow::Result;

pub fn exec(mut line: CommandLine, signals: Inherited) -> Result<i32> {
    let own_folder = std::env::current_dir();
    let command = running::join(&mut line)?;
    let (env, findings) = (&mut Environment::inherited(), &mut Findings::quiet());
    let settings = &line.settings(env, findings)?;
    let root = steps::plan(settings, env, findings)?;
    root.hand_over_streams();
    let user = &root.drop_to(env)?;

    let server = Server::settle(user, settings, &command, Writes::NONE, env, findings);
    server
        .judge(Probing::Never, env, findings)
        .announce(user, env, findings);
    // The user may be unable to go back, as to /root.
    let _ = own_folder.and_then(std::env::set_current_dir);
    Ok(ServerCommand {
        user,
        words: &line.command,
        environment: env,
        signals,
    }
    .exec())
}
