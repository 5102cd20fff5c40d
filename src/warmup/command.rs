//! The user's own warm-up program.

use super::Warmup;
use super::run::{Ending, Failure};
use crate::base::findings::{Advice, Code, Findings};
use crate::cache::state::key;
use crate::environment::Environment;
use crate::image::Program;
use crate::root::User;
use crate::settings::Settings;
use crate::sys::helper;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use xxhash_rust::xxh3::xxh3_64;

pub const IF_IT_CALLS_THE_SERVER: &str =
    "if it calls the server, use --warmup-request instead, which waits until the server answers";

pub struct WarmupCommand<'start> {
    /// Never empty.
    words: &'start [String],
    /// The file that each word would name: the program, and then any script, input or output.
    paths: Vec<PathBuf>,
}

pub fn advice(failure: &str) -> Advice {
    Advice::new(failure, IF_IT_CALLS_THE_SERVER)
}

impl<'start> WarmupCommand<'start> {
    pub fn find(
        user: &User,
        settings: &'start Settings,
        environment: &Environment,
    ) -> Option<Self> {
        let words = &settings.warmup_command;
        let (program, arguments) = words.split_first()?;
        let program = Program::find(user, &[program.into()], environment).path;
        let mut paths = vec![program.unwrap_or_default()];
        paths.extend(arguments.iter().map(PathBuf::from));
        Some(Self { words, paths })
    }

    /// Changes with the words, and with the files that they name, apart from those at `outputs`.
    pub fn stamp(&self, outputs: &[usize]) -> String {
        let mut inputs = Vec::new();
        for (position, stamp) in self.file_stamps().into_iter().enumerate() {
            if !outputs.contains(&position) {
                inputs.extend(stamp);
            }
        }
        let facts = format!("{} {}", key::texts(self.words), key::list(inputs));
        // Hashed, since an argument may hold a secret.
        format!("{:016x}", xxh3_64(facts.as_bytes()))
    }

    /// Also returns its outputs: the positions of the arguments whose files it wrote or removed.
    pub fn run(&self, warmup: &Warmup<'_>, findings: &mut Findings) -> (Ending, Vec<usize>) {
        let before = self.file_stamps();
        let ending = self.execute(warmup, findings);
        let after = self.file_stamps();
        let outputs = (1..self.words.len()).filter(|&at| before[at] != after[at]);
        (ending, outputs.collect())
    }

    fn file_stamps(&self) -> Vec<Option<String>> {
        let stamp = |path: &PathBuf| path.is_file().then(|| key::stamp(Some(path)));
        self.paths.iter().map(stamp).collect()
    }

    fn execute(&self, warmup: &Warmup<'_>, findings: &mut Findings) -> Ending {
        let program = &self.words[0];
        findings.note(
            Code::Warming,
            format!("running the warm-up command {program}"),
        );
        let started = Instant::now();
        let mut command = Command::new(program);
        command.args(&self.words[1..]);
        command.env_clear().envs(warmup.environment.iter());
        // Standard output is the server's.
        command.stdout(io::stderr());
        let progress = |time: Duration| {
            tracing::info!(
                "the warm-up command is still running, after {} s",
                time.as_secs()
            );
        };
        let (cause, has_run) =
            match helper::run(&mut command, Some(warmup.budget.deadline()), progress) {
                Ok(helper::Ending::Exited(status)) if status.success() => {
                    let seconds = started.elapsed().as_secs_f32();
                    findings.note(
                        Code::Warmed,
                        format!("the warm-up command finished in {seconds:.1} s"),
                    );
                    return Ending::Complete;
                }
                Ok(helper::Ending::TimedOut) => {
                    return Ending::TimedOut {
                        has_advanced: false,
                    };
                }
                Ok(helper::Ending::Exited(status)) => (status.to_string(), true),
                Err(error) => (error.to_string(), false),
            };
        let detail = format!("the warm-up command {program} failed: {cause}");
        let fix = has_run.then_some(IF_IT_CALLS_THE_SERVER);
        findings.problem(
            Code::WarmupCommandFailed,
            warmup.advise(detail.clone(), fix),
        );
        Ending::Broken(Failure {
            detail,
            may_be_damage: has_run,
        })
    }
}
