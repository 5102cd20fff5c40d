//! The user's own warm-up program.

use super::attempt::Attempt;
use crate::context::Context;
use crate::sys::process::{self, confine};
use crate::sys::signals::HELPER_GROUP;
use std::io;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::time::Instant;

pub fn run(context: &mut Context) -> Attempt {
    let Some((program, arguments)) = context.settings.warmup_command.split_first() else {
        return Attempt::default();
    };
    let started = Instant::now();
    context.findings.note(
        "warming",
        format!("running the warm-up command {program}"),
        "",
    );
    let mut command = Command::new(program);
    // Standard output and input are the server's.
    command
        .args(arguments)
        .env_clear()
        .envs(context.environment.iter())
        .stdin(Stdio::null())
        .stdout(io::stderr());
    let failure = match confine(&mut command).spawn() {
        Err(error) => error.to_string(),
        Ok(mut child) => {
            HELPER_GROUP.store(child.id().cast_signed(), Ordering::Relaxed);
            let status = process::wait_until(&mut child, context.deadline());
            process::end_group(&mut child);
            HELPER_GROUP.store(0, Ordering::Relaxed);
            match status {
                None => {
                    return Attempt {
                        timed_out: true,
                        ..Attempt::default()
                    };
                }
                Some(status) if !status.success() => status.to_string(),
                Some(_) => {
                    let message = format!(
                        "the warm-up command finished in {:.1} s",
                        started.elapsed().as_secs_f32()
                    );
                    context.findings.note("warmed", message, "");
                    return Attempt {
                        done: 1,
                        ..Attempt::default()
                    };
                }
            }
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
