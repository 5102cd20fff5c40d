//! The user's own program that runs before the server.

use super::command;
use crate::base::exit::{self, OWN_ERROR};
use crate::base::findings::{Code, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::root::User;
use crate::settings::Settings;
use crate::sys::helper::{self, Ending};
use nix::errno::Errno;
use std::process::Command;
use std::time::Duration;

/// Runs `pre-start`, if it is set. An error is the exit status with which the start must end.
pub fn pre_start(
    user: &User,
    settings: &Settings,
    environment: &Environment,
    findings: &mut Findings,
) -> Result<(), i32> {
    let Some((program, arguments)) = settings.pre_start.split_first() else {
        return Ok(());
    };
    // Its arguments may hold a secret.
    let name = format!("the pre-start command {}", text::excerpt(program));
    findings.note(Code::PreStart, format!("running {name}"));
    let mut command = Command::new(program);
    // Standard output is the server's.
    command
        .args(arguments)
        .env_clear()
        .envs(environment.iter())
        .stdout(std::io::stderr());
    let progress = |time: Duration| tracing::info!("{name} still runs after {} s", time.as_secs());
    let status = match helper::run(&mut command, None, progress) {
        Ok(Ending::Exited(status)) if status.success() => return Ok(()),
        Ok(Ending::Exited(status)) => exit::status_of(status).unwrap_or(OWN_ERROR),
        Ok(Ending::TimedOut) => OWN_ERROR,
        Err(error) => {
            let errno = Errno::try_from(error).unwrap_or(Errno::EINVAL);
            command::report(user, &[program.into()], environment, errno)
        }
    };
    tracing::error!("{name} failed with status {status}, so the server does not start");
    Err(status)
}
