//! `health`: one line, which an engine keeps in its health log. It starts no GPU work.

use super::server::Server;
use super::{running, steps};
use crate::base::findings::Findings;
use crate::base::{log, text};
use crate::environment::Environment;
use crate::folders::Writes;
use crate::gpu::{Probing, State, Verdict};
use crate::ready;
use crate::settings::CommandLine;
use anyhow::Result;

pub fn health(mut line: CommandLine) -> Result<i32> {
    let command = running::join(&mut line)?;
    let (env, findings) = (&mut Environment::inherited(), &mut Findings::quiet());
    let settings = &line.settings(env, findings)?;
    let user = &steps::plan(settings, env, findings)?.drop_to(env)?;

    let server = Server::settle(user, settings, &command, Writes::NONE, env, findings);
    let mut verdict = server.judge(Probing::Never, env, findings);
    server
        .warmup(&verdict, env)
        .weigh_into(&mut verdict, findings);

    let fault = gpu_fault(&verdict).or_else(|| ready::fault(user, settings));
    let state = match (&fault, verdict.state) {
        (Some(fault), _) => format!("unhealthy: {fault}"),
        (None, State::Off) => "healthy: no GPU is required".to_owned(),
        (None, State::Doubtful) => {
            format!("healthy: {}, which could not be checked", verdict.summary)
        }
        (None, _) => format!("healthy: {}", verdict.summary),
    };
    log::print(&(text::printable(&state) + "\n"))?;
    Ok(i32::from(fault.is_some()))
}

fn gpu_fault(verdict: &Verdict) -> Option<String> {
    let fault = verdict.fault()?;
    if verdict.is_gpu() {
        return Some(fault);
    }
    Some(format!(
        "{fault} (`rocm-init health --cpu` accepts the CPU)"
    ))
}
