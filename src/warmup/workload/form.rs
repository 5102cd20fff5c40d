//! Tells a shape from the rest of a log's line.

use crate::base::text;
use crate::probe::shape::Shape;
use crate::warmup::driver_line;
use memchr::memchr2_iter;

/// The part of a line that is meant as a shape.
pub enum Form<'line> {
    Command(&'line str),
    Key(&'line str),
}

impl<'line> Form<'line> {
    pub fn find(line: &'line str) -> Option<Self> {
        let line = text::clean(line);
        if line.starts_with('#') {
            return None;
        }
        command(line)
            .map(Self::Command)
            .or_else(|| key(line).map(Self::Key))
    }

    /// Whether a shell's backslash continues `line`, or a console wrapped or cut it. MIOpen ends
    /// each command that it logs with `-F` and `-t`.
    pub fn is_unfinished(&self, line: &str) -> bool {
        let Self::Command(command) = self else {
            return false;
        };
        let has_ending = || {
            let ending = command
                .rsplit_once('F')
                .filter(|(before, _)| before.ends_with('-'));
            ending.is_some_and(|(_, after)| after.split_whitespace().nth(2).is_some())
        };
        line.ends_with(" \\") || (!has_ending() && line.contains("[LogCmd"))
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Command(text) | Self::Key(text) => text,
        }
    }

    pub fn parse(&self) -> Result<Vec<Shape>, String> {
        match self {
            Self::Command(command) => driver_line::parse(command),
            Self::Key(key) => key.parse().map(|shape| vec![shape]),
        }
    }
}

fn after<'text>(text: &'text str, prefix: &str) -> Option<&'text str> {
    text.split_at_checked(prefix.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        .map(|(_, rest)| rest)
}

/// What follows the program's name, which people also leave out.
fn command(line: &str) -> Option<&str> {
    let named = memchr2_iter(b'M', b'm', line.as_bytes())
        .filter_map(|at| after(&line[at..], "MIOpenDriver"));
    let named = named.map(|rest| {
        after(rest, ".exe")
            .unwrap_or(rest)
            .trim_start_matches(['"', '\''])
    });
    let named = named
        .filter_map(|rest| rest.strip_prefix(char::is_whitespace))
        .map(str::trim_start);
    let command = named
        .chain([line])
        .find(|command| starts_convolution(command))?;
    // A JSON log closes its string here.
    let end = memchr::memchr3(b'"', b'\'', b'`', command.as_bytes()).unwrap_or(command.len());
    Some(command[..end].trim_end_matches('\\'))
}

/// `conv` or `convfp16` and then a flag, unlike `convert -resize` or `conv1 -> relu`.
fn starts_convolution(command: &str) -> bool {
    after(command, "conv").is_some_and(|rest| {
        let (dtype, flags) = rest.split_once(char::is_whitespace).unwrap_or_default();
        (dtype.is_empty()
            || ["fp", "bfp", "int"]
                .iter()
                .any(|family| after(dtype, family).is_some()))
            && (driver_line::is_flag(flags.trim_start()) || flags.trim() == "\\")
    })
}

/// Every key has an `x`, and few other words do, so the search starts there.
fn key(line: &str) -> Option<&str> {
    let is_outside =
        |letter: char| !letter.is_ascii_alphanumeric() && letter != '-' && letter != '_';
    let mut rest = line;
    loop {
        let at = memchr::memchr2(b'x', b'X', rest.as_bytes())?;
        let end = rest[at..]
            .find(is_outside)
            .map_or(rest.len(), |length| at + length);
        let word = rest[..end]
            .rsplit(is_outside)
            .next()
            .filter(|word| looks_like_key(word));
        if word.is_some() {
            return word;
        }
        rest = &rest[end..];
    }
}

/// Three or four numbers, a filter such as `3x3`, and later a padding such as `1x1`. The name of an
/// image with its date and size has only one such field.
fn looks_like_key(word: &str) -> bool {
    let is_number = |field: &str| field.parse::<u64>().is_ok();
    let is_product = |field: &str| !is_number(field) && field.split(['x', 'X']).all(is_number);
    let numbers = word.split('-').take_while(|field| is_number(field)).count();
    let mut fields = word.split('-').skip(numbers);
    matches!(numbers, 3 | 4)
        && fields.next().is_some_and(is_product)
        && fields.skip(numbers).any(is_product)
}
