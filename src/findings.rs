//! What a start has to say. A start logs each finding at once, and `doctor` prints them together.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    /// Worth changing, but the server will work.
    Warning,
    /// The server will lack something that it needs. `doctor` exits 1.
    Problem,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// A stable name for programs.
    pub code: &'static str,
    pub message: String,
    /// Empty if there is nothing to do.
    pub fix: String,
}

#[derive(Default)]
pub struct Findings {
    pub logged: bool,
    pub all: Vec<Finding>,
}

impl Findings {
    pub fn note(&mut self, code: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Severity::Note, code, message.into(), fix.into());
    }

    pub fn warning(
        &mut self,
        code: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) {
        self.add(Severity::Warning, code, message.into(), fix.into());
    }

    pub fn problem(
        &mut self,
        code: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) {
        self.add(Severity::Problem, code, message.into(), fix.into());
    }

    fn add(&mut self, severity: Severity, code: &'static str, message: String, fix: String) {
        match severity {
            _ if !self.logged => tracing::debug!(%code, %fix, "{message}"),
            Severity::Note => tracing::info!(%code, %fix, "{message}"),
            Severity::Warning | Severity::Problem => tracing::warn!(%code, %fix, "{message}"),
        }
        self.all.push(Finding {
            severity,
            code,
            message,
            fix,
        });
    }
}
