//! Values that are typed as one word.

use std::path::PathBuf;

pub trait Word: Sized {
    /// The error says what to write instead.
    fn parse(word: &str) -> Result<Self, String>;
}

impl Word for String {
    fn parse(word: &str) -> Result<Self, String> {
        Ok(word.to_owned())
    }
}

impl Word for bool {
    fn parse(word: &str) -> Result<Self, String> {
        match word.to_ascii_lowercase().as_str() {
            "on" | "true" | "yes" | "1" => Ok(true),
            "off" | "false" | "no" | "0" => Ok(false),
            _ => Err("use on or off".into()),
        }
    }
}

impl Word for u8 {
    fn parse(word: &str) -> Result<Self, String> {
        word.parse()
            .map_err(|_| "use a number from 0 to 255".into())
    }
}

/// Made absolute. Slips that would name a folder nobody meant are refused.
impl Word for PathBuf {
    fn parse(word: &str) -> Result<Self, String> {
        let refusal = if word.starts_with(['~', '$']) || word.contains("${") || word.contains("/$")
        {
            "write the whole path, since no shell expands it"
        } else if word.starts_with(['[', '"', '\'', '“', '‘']) || word.ends_with(['"', '”']) {
            "write the path without brackets or stray quotes"
        } else if word.contains(":/")
            || word.contains(":\\")
            || [":ro", ":rw"].iter().any(|end| word.ends_with(end))
        {
            "give only the path inside the container"
        } else if bool::parse(word).is_ok()
            || ["none", "null", "auto"].contains(&&*word.to_ascii_lowercase())
        {
            "give a path, or leave the value empty for the default"
        } else if [",/", ", /", ";/", "; /", " /"]
            .iter()
            .any(|joint| word.contains(joint))
        {
            "give one path; for a list, repeat the flag, use commas in a variable, or write a YAML list"
        } else if word.contains(char::is_control) {
            "remove the control character"
        } else {
            let path = std::path::absolute(word)
                .map_err(|error| format!("use an absolute path ({error})"))?;
            return Ok(path.components().collect());
        };
        Err(refusal.into())
    }
}

/// An enum whose values are typed as words. The first word of each is the one that is shown.
macro_rules! choices {
    ($($name:ident { $($variant:ident = $word:literal $(| $alias:literal)*),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $crate::base::word::Word for $name {
            fn parse(word: &str) -> Result<Self, String> {
                match word.to_ascii_lowercase().as_str() {
                    $($word $(| $alias)* => Ok(Self::$variant),)*
                    _ => Err(format!("use one of {}", [$($word),*].join(", "))),
                }
            }
        }
    )*};
}
pub(crate) use choices;
