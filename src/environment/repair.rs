//! Mends the values that ROCm would crash on or silently misread.

use super::table::{self, WhenEmpty};
use super::{Environment, OVERRIDE, is_gpu_variable};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::gfx::Gfx;
use crate::base::text;
use crate::base::word::Word;

const FIND_MODE: &str = "MIOPEN_FIND_MODE";
const FIND_ENFORCE: &str = "MIOPEN_FIND_ENFORCE";
const FIND_MODES: [&str; 6] = [
    "NORMAL",
    "FAST",
    "HYBRID",
    "DYNAMIC_HYBRID",
    "TRUST_VERIFY",
    "TRUST_VERIFY_FULL",
];
const ENFORCEMENTS: [&str; 5] = [
    "NONE",
    "DB_UPDATE",
    "SEARCH",
    "SEARCH_DB_UPDATE",
    "DB_CLEAN",
];

/// A value for MIOPEN_FIND_MODE that MIOpen accepts.
#[derive(Clone, Debug)]
pub struct FindMode(String);

impl Word for FindMode {
    fn parse(word: &str) -> Result<Self, String> {
        match word.to_ascii_uppercase().replace('-', "_") {
            mode if mode == "DEFAULT" => Ok(Self("DYNAMIC_HYBRID".into())),
            mode if FIND_MODES.contains(&mode.as_str()) || is_digit_up_to(&mode, b'7') => {
                Ok(Self(mode))
            }
            _ => Err(format!("use DEFAULT or one of {}", FIND_MODES.join(", "))),
        }
    }
}

impl FindMode {
    /// Whether Find times solvers in this environment, instead of picking one by estimate.
    pub fn benchmarks(environment: &Environment) -> bool {
        let mode = environment.text(FIND_MODE).unwrap_or_default();
        let enforcement = environment.text(FIND_ENFORCE).unwrap_or("NONE".into());
        let is_fast = mode.eq_ignore_ascii_case("FAST") || mode == "2";
        let enforces_nothing = enforcement.eq_ignore_ascii_case("NONE") || enforcement == "1";
        !(is_fast && enforces_nothing)
    }
}

fn is_digit_up_to(word: &str, last: u8) -> bool {
    matches!(word.as_bytes(), [digit] if (b'1'..=last).contains(digit))
}

pub fn repair(environment: &mut Environment, default_mode: &FindMode, findings: &mut Findings) {
    let mut mended = Vec::new();
    for (name, given) in repairable(environment) {
        let bare = bare(&given);
        match mend(&name, bare) {
            Ok(None) => environment.unset(&name, "it was empty"),
            Ok(Some(value)) if value == bare => {
                environment.set(&name, value, "spaces, quotes or a comment")
            }
            Ok(Some(value)) => environment.set(&name, value, "the form that ROCm reads"),
            Err(fix) => {
                environment.unset(&name, "ROCm cannot read it");
                let message = format!(
                    "ignored {name}={:?}, which ROCm cannot read",
                    text::excerpt(&given)
                );
                findings.warning(Code::BadVariable, Advice::new(message, fix));
                continue;
            }
        }
        let mut changes = environment.changes.iter();
        if let Some(change) = changes.find(|change| change.name == name) {
            mended.push(change.to_string());
        }
    }
    if !mended.is_empty() {
        findings.note(Code::Environment, mended.join("; "));
    }
    if environment.get(FIND_MODE).is_none() {
        environment.set(FIND_MODE, &default_mode.0, "the find-mode setting");
    }
}

/// The names and values of the table's variables.
fn repairable(environment: &Environment) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for (name, value) in environment.iter() {
        let Some(name) = name.to_str().filter(|name| is_gpu_variable(name)) else {
            continue;
        };
        // Bytes that are not text can only be a path, and are left as they are.
        let is_word = name.starts_with(OVERRIDE) || name == FIND_MODE || name == FIND_ENFORCE;
        if is_word || value.to_str().is_some() {
            variables.push((name.to_owned(), value.to_string_lossy().into_owned()));
        }
    }
    variables
}

/// Without what an env file leaves around a value. In a path, a `#` may be meant.
fn bare(value: &str) -> &str {
    let value = text::clean(value);
    match text::before_comment(value) {
        Some(before) if !value.starts_with('/') => bare(before),
        _ => value,
    }
}

/// The value to pass on, if any, or what the user should write instead.
fn mend(name: &str, value: &str) -> Result<Option<String>, String> {
    let mended = match name {
        // An empty mask hides every GPU, which may be meant. HIP would stop at the space in `0, 1`.
        _ if name.ends_with("_VISIBLE_DEVICES") => text::join(value.split(',').map(str::trim), ","),
        _ if value.is_empty() && !is_switched_off_by_emptiness(name) => return Ok(None),
        _ if name.starts_with(OVERRIDE) => Gfx::from_override(value)
            .ok_or("write a version such as 10.3.0, or remove the variable")?
            .version(),
        FIND_MODE => match FindMode::parse(value)?.0 {
            mode if mode.eq_ignore_ascii_case(value) => value.to_owned(),
            mode => mode,
        },
        FIND_ENFORCE
            if !is_digit_up_to(value, b'5')
                && !ENFORCEMENTS.contains(&&*value.to_ascii_uppercase()) =>
        {
            return Err(format!("use one of {}", ENFORCEMENTS.join(", ")));
        }
        _ => value.to_owned(),
    };
    Ok(Some(mended))
}

fn is_switched_off_by_emptiness(name: &str) -> bool {
    table::cache(name).is_some_and(|cache| cache.when_empty == WhenEmpty::IsOff)
}
