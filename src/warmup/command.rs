//! The user's own warm-up program.

use super::attempt::Attempt;
use super::{Code, Warmup};
use crate::base::findings::Findings;
use crate::sys::process::{self, confine};
use crate::sys::signals::HELPER_GROUP;
use std::io;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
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
        .stdin(Stdio::null())
        .stdout(io::stderr());
    let failure = match confine(&mut command).spawn() {
        Err(error) => error.to_string(),
        Ok(mut child) => {
            HELPER_GROUP.store(child.id().cast_signed(), Ordering::Relaxed);
            let status = process::wait_until(&mut child, budget.deadline());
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
                    findings.note(Code::Warmed, message);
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
