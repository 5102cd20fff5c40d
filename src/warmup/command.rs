//! The user's own warm-up program.

use super::attempt::Attempt;
use super::{Code, Warmup};
use crate::base::findings::Findings;
use crate::sys::helper::{self, Ending};
use std::io;
use std::process::Command;
use std::time::Instant;

pub fn run(warmup: &Warmup<'_>, findings: &mut Findings) -> Attempt {
    let Warmup {
        settings,
        environment,
        budget,
        ..
    } = warmup;
    let Some((program, arguments)) = settings.warmup_command.split_first() else {
        return Attempt::default();
    };
    let started = Instant::now();
    findings.note(
        Code::Warming,
        format!("running the warm-up command {program}"),
    );
    let mut command = Command::new(program);
    // Standard output and input are the server's.
    command
        .args(arguments)
        .env_clear()
        .envs(environment.iter())
        .stdout(io::stderr());
    let progress = |time: std::time::Duration| {
        tracing::info!(
            "the warm-up command is still running, after {} s",
            time.as_secs()
        );
    };
    let failure = match helper::run(&mut command, Some(budget.deadline()), progress) {
        Err(error) => error.to_string(),
        Ok(Ending::TimedOut) => {
            return Attempt {
                timed_out: true,
                ..Attempt::default()
            };
        }
        Ok(Ending::Exited(status)) if !status.success() => status.to_string(),
        Ok(Ending::Exited(_)) => {
            let seconds = started.elapsed().as_secs_f32();
            findings.note(
                Code::Warmed,
                format!("the warm-up command finished in {seconds:.1} s"),
            );
            return Attempt {
                done: 1,
                ..Attempt::default()
            };
        }
    };
    let failure = Some(format!("the warm-up command {program} failed: {failure}"));
    Attempt {
        failure,
        is_broken: true,
        suspects_cache: true,
        ..Attempt::default()
    }
}
