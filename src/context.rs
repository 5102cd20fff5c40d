//! What every step of a start reads and adds to.

use crate::environment::Environment;
use crate::findings::Findings;
use crate::host::Engine;
use crate::settings::{Action, CommandLine, Settings};
use anyhow::Result;
use std::cell::OnceCell;
use std::time::Instant;

pub struct Context {
    pub line: CommandLine,
    pub settings: Settings,
    pub environment: Environment,
    pub findings: Findings,
    deadline: OnceCell<Instant>,
}

impl Context {
    pub fn new(mut line: CommandLine) -> Result<Self> {
        let environment = std::env::vars_os().collect();
        let mut findings = Findings {
            logged: line.action.applies(),
            all: Vec::new(),
        };
        let settings = line.settings(&environment, &mut findings)?;
        Ok(Self {
            line,
            settings,
            environment,
            findings,
            deadline: OnceCell::new(),
        })
    }

    /// Whether this run may change files. `doctor`, `exec` and `health` only look.
    pub fn applies(&self) -> bool {
        self.line.action.applies()
    }

    pub fn is(&self, action: Action) -> bool {
        self.line.action == action
    }

    /// When all probe work must end. The clock starts at the first question.
    pub fn deadline(&self) -> Instant {
        *self
            .deadline
            .get_or_init(|| Instant::now() + self.settings.warmup_timeout.0)
    }

    pub fn engine(&self) -> Engine {
        Engine::detect(&self.environment)
    }
}
