//! What a start has to say. A start logs each finding at once, and `doctor` prints them together.

pub use super::code::Code;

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

/// What is the matter, and what to do about it.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    #[serde(rename = "message")]
    pub cause: String,
    #[serde(serialize_with = "empty_if_none")]
    pub fix: Option<String>,
}

impl Advice {
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            fix: Some(fix.into()),
        }
    }
}

/// A cause with nothing to do about it.
impl<Cause: Into<String>> From<Cause> for Advice {
    fn from(cause: Cause) -> Self {
        Self {
            cause: cause.into(),
            fix: None,
        }
    }
}

impl std::fmt::Display for Advice {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.fix {
            Some(fix) => write!(out, "{}. Fix: {fix}", self.cause),
            None => write!(out, "{}", self.cause),
        }
    }
}

/// In `doctor --json`, a fix is always a string.
pub fn empty_if_none<S: serde::Serializer>(
    fix: &Option<String>,
    out: S,
) -> Result<S::Ok, S::Error> {
    out.serialize_str(fix.as_deref().unwrap_or_default())
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub code: Code,
    #[serde(flatten)]
    pub advice: Advice,
}

pub struct Findings {
    is_logged: bool,
    pub all: Vec<Finding>,
}

impl Findings {
    /// Logs each finding as it is made.
    pub fn logged() -> Self {
        Self {
            is_logged: true,
            all: Vec::new(),
        }
    }

    /// Only collects them, apart from the debug log.
    pub fn quiet() -> Self {
        Self {
            is_logged: false,
            all: Vec::new(),
        }
    }

    pub fn note(&mut self, code: Code, advice: impl Into<Advice>) {
        self.add(Severity::Note, code, advice.into());
    }

    pub fn warning(&mut self, code: Code, advice: impl Into<Advice>) {
        self.add(Severity::Warning, code, advice.into());
    }

    pub fn problem(&mut self, code: Code, advice: impl Into<Advice>) {
        self.add(Severity::Problem, code, advice.into());
    }

    fn add(&mut self, severity: Severity, code: Code, advice: Advice) {
        let (cause, fix) = (&advice.cause, advice.fix.as_deref().unwrap_or_default());
        let name = super::text::word(code);
        match severity {
            _ if !self.is_logged => tracing::debug!(code = %name, %fix, "{cause}"),
            Severity::Note => tracing::info!(code = %name, %fix, "{cause}"),
            Severity::Warning | Severity::Problem => tracing::warn!(code = %name, %fix, "{cause}"),
        }
        self.all.push(Finding {
            severity,
            code,
            advice,
        });
    }
}
