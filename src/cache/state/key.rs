//! How facts are spelled in the key of a record.
//!
//! This is a stored format: a record is found by the hash of its key, so any change here makes
//! every user repeat their work.

use crate::base::{files, text};
use std::fmt::Display;
use std::path::Path;

/// `"text"`, with JSON's escapes.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

/// `Some(value)` or `None`.
pub fn optional(value: Option<impl Display>) -> String {
    value.map_or("None".into(), |value| format!("Some({value})"))
}

/// `[one, two]`
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", text::join(items, ", "))
}

/// `["one", "two"]`
pub fn texts(texts: &[String]) -> String {
    list(texts.iter().map(|text| quoted(text)))
}

/// A file's size and time, as `Some((bytes, seconds, nanoseconds))`, or `None` without the file.
pub fn stamp(path: Option<&Path>) -> String {
    let stamp = path.and_then(files::stamp);
    optional(
        stamp.map(|(bytes, seconds, nanoseconds)| format!("({bytes}, {seconds}, {nanoseconds})")),
    )
}
