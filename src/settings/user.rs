//! `USER[:GROUP]`, in gosu's grammar, and the ids and mask that come from plain variables.

use crate::base::text;
use crate::base::word::Word;
use crate::environment::Environment;
use anyhow::{Result, anyhow};

#[cfg(test)]
mod tests;

const MAX_ID: u32 = i32::MAX.unsigned_abs();

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Id {
    Number(u32),
    Name(String),
}

/// A missing side is the caller's, or the account's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserSpec {
    pub user: Option<Id>,
    pub group: Option<Id>,
}

impl Word for UserSpec {
    fn parse(word: &str) -> Result<Self, String> {
        let (user, group) = word.split_once(':').unwrap_or((word, ""));
        Ok(Self {
            user: side(user)?,
            group: side(group)?,
        })
    }
}

fn side(word: &str) -> Result<Option<Id>, String> {
    let word = word.trim();
    let digits = word.trim_start_matches(['-', '+']);
    if word.is_empty() {
        Ok(None)
    } else if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        number(word).map(|id| Some(Id::Number(id)))
    } else if word.contains(|letter: char| letter == ':' || letter.is_control()) {
        Err("use USER or USER:GROUP, each a name or a number".into())
    } else {
        Ok(Some(Id::Name(word.to_owned())))
    }
}

pub fn number(word: &str) -> Result<u32, String> {
    word.parse()
        .ok()
        .filter(|id| *id <= MAX_ID)
        .ok_or_else(|| format!("use an id from 0 to {MAX_ID}"))
}

pub fn umask(word: &str) -> Result<u32, String> {
    let mask = u32::from_str_radix(word, 8)
        .ok()
        .filter(|mask| *mask <= 0o777);
    mask.ok_or_else(|| "use an octal mask such as 022".into())
}

/// Reads PUID, PGID or UMASK. Empty counts as unset.
pub fn variable(
    environment: &Environment,
    name: &str,
    parse: fn(&str) -> Result<u32, String>,
) -> Result<Option<u32>> {
    let given = environment.text(name).unwrap_or_default();
    let value = Some(text::clean(&given)).filter(|value| !value.is_empty());
    value
        .map(parse)
        .transpose()
        .map_err(|fix| anyhow!("bad value {:?} in {name}: {fix}", text::excerpt(&given)))
}
