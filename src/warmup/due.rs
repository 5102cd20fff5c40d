//! Which work must run, given what happened to it before. Nothing here reads or writes anything.

use super::record::Progress;

/// After this many stalls in a row, starts back off.
pub const MAX_STALLS: u32 = 2;

#[derive(Debug, PartialEq, Eq)]
pub enum Due {
    Now,
    /// After a back-off, with the words for it.
    Later(String),
    /// It is done.
    Never,
}

impl Due {
    /// A failure is due again at once, because its cause may have passed.
    pub fn of(progress: Option<&Progress>, backoff_notice: Option<String>) -> Self {
        match (progress, backoff_notice) {
            (Some(Progress::Complete), _) => Self::Never,
            (Some(Progress::TimedOut { .. }), Some(notice)) => Self::Later(notice),
            _ => Self::Now,
        }
    }
}

/// What an attempt that ran out of time says about the work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timeout {
    /// Some of it got done.
    Advanced,
    /// Nothing got done, in a fair share of the time.
    Stalled,
    /// Nothing got done, but the cause may be other containers, or too little time, disk or memory.
    Starved,
}

impl Timeout {
    pub fn stalls_after(self, earlier: u32) -> u32 {
        match self {
            Self::Advanced => 0,
            Self::Stalled => earlier.saturating_add(1),
            Self::Starved => earlier,
        }
    }
}
