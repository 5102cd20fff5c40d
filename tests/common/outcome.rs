//! What a finished command printed, and assertions on it.

use std::fmt;
use std::process::{Command, Output};

pub struct Outcome {
    command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub trait Finish {
    fn finish(&mut self) -> Outcome;

    #[track_caller]
    fn succeed(&mut self) -> Outcome {
        let outcome = self.finish();
        outcome.exited(0);
        outcome
    }
}

impl Finish for Command {
    fn finish(&mut self) -> Outcome {
        let command = format!("{self:?}");
        let output = self
            .output()
            .unwrap_or_else(|error| panic!("{command}: {error}"));
        Outcome::new(command, &output)
    }
}

impl Outcome {
    pub fn new(command: String, output: &Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into();
        Self {
            command,
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The value on the first `NAME=VALUE` line of stdout.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.stdout
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
    }

    #[track_caller]
    pub fn has(&self, name: &str, value: &str) -> &Self {
        assert_eq!(self.get(name), Some(value), "{name}, in {self}");
        self
    }

    #[track_caller]
    pub fn lacks(&self, name: &str) -> &Self {
        assert_eq!(self.get(name), None, "{name}, in {self}");
        self
    }

    /// Whether the primary group is listed again makes no difference, so it is left out.
    #[track_caller]
    pub fn has_other_groups(&self, expected: &[&str]) -> &Self {
        let groups = self.get("groups").unwrap_or_default().split_whitespace();
        let others: Vec<_> = groups.filter(|&gid| Some(gid) != self.get("gid")).collect();
        assert_eq!(others, expected, "groups, in {self}");
        self
    }

    /// The stand-in server found all of these usable.
    #[track_caller]
    pub fn can_use(&self, names: &[&str]) -> &Self {
        for name in names {
            self.has(name, "yes");
        }
        self
    }

    #[track_caller]
    pub fn exited(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn printed(&self, phrase: &str) -> &Self {
        assert!(self.stdout.contains(phrase), "no {phrase:?} in {self}");
        self
    }

    #[track_caller]
    pub fn logged(&self, phrase: &str) -> &Self {
        assert!(self.stderr.contains(phrase), "no {phrase:?} in {self}");
        self
    }

    #[track_caller]
    pub fn never_mentions(&self, phrase: &str) -> &Self {
        assert!(!self.mentions(phrase), "{phrase:?} in {self}");
        self
    }

    pub fn mentions(&self, phrase: &str) -> bool {
        self.stdout.contains(phrase) || self.stderr.contains(phrase)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            command,
            code,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "{command}\nexit: {code:?}\nstdout:\n{stdout}\nstderr:\n{stderr}"
        )
    }
}
