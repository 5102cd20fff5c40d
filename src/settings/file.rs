//! The YAML file: one flat map from keys to values and lists.

use super::sources::{self, Kind, Sources, Spec};
use crate::base::files;
use crate::base::text;
use crate::host::trusted_path;
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use std::fmt;
use std::io::{ErrorKind, Read};
use std::path::Path;

const DEFAULT_PATH: &str = "/etc/rocm-init.yaml";
const MAX_BYTES: u64 = 64 << 10;
const MAX_ITEMS: usize = 1000;
const MAX_VALUE_BYTES: usize = 4096;
/// The YAML scanner's time grows with the square of the nesting, so this is counted first.
const MAX_BRACKETS: usize = 1000;

pub fn add(sources: &mut Sources, named: Option<&Path>) -> Result<()> {
    let path = named.unwrap_or(Path::new(DEFAULT_PATH));
    let opened = files::open(path);
    if named.is_none()
        && opened
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
    {
        return Ok(());
    }
    let read = || {
        if opened.is_err() && path.is_dir() {
            bail!(
                "it is a folder, which is what Docker mounts when the file is missing on the host"
            );
        }
        let (file, _) = opened?;
        // The file says what root does, so the server's user must not be able to write it.
        if nix::unistd::geteuid().is_root() && !trusted_path::is_roots_alone(path, &file) {
            bail!(
                "a user other than root could change it; make it and its folders root's alone, or mount it read-only"
            );
        }
        let mut yaml = Vec::new();
        file.take(MAX_BYTES + 1).read_to_end(&mut yaml)?;
        parse(sources, &yaml, path)
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}

pub fn parse(sources: &mut Sources, yaml: &[u8], path: &Path) -> Result<()> {
    ensure!(
        yaml.len() as u64 <= MAX_BYTES,
        "it is larger than {} KiB",
        MAX_BYTES >> 10
    );
    ensure!(
        !yaml.contains(&0),
        "it is UTF-16 or not text; save it as UTF-8"
    );
    let yaml = str::from_utf8(yaml)
        .ok()
        .context("it is not UTF-8; save it as UTF-8")?;
    ensure!(
        yaml.matches(['[', '{']).count() <= MAX_BRACKETS,
        "it has more than {MAX_BRACKETS} brackets"
    );
    // Text that was copied from a web page has non-breaking spaces.
    let yaml = yaml.trim_start_matches('\u{feff}').replace('\u{a0}', " ");
    serde_yaml::Deserializer::from_str(&yaml)
        .deserialize_any(Document { sources, path })
        .map_err(|error| {
            // The scanner does not name the character at which it stopped.
            let rest = error
                .location()
                .and_then(|at| yaml.get(at.index()..))
                .unwrap_or_default();
            match rest.chars().next() {
                Some('\t') => anyhow!("{error}; indent with spaces, not tabs"),
                Some('`') => anyhow!("{error}; remove the backticks"),
                _ => error.into(),
            }
        })
}

/// Reads straight into the settings, so that no alias is ever expanded into a tree.
struct Document<'a> {
    sources: &'a mut Sources,
    path: &'a Path,
}

impl<'de> Visitor<'de> for Document<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("lines of the form `key: value`")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    /// The default would quote the text, and a file named by mistake may hold secrets.
    fn visit_str<E: de::Error>(self, _: &str) -> Result<(), E> {
        Err(E::invalid_type(de::Unexpected::Other("plain text"), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut seen = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            let spec = Spec::named(text::clean(&key)).ok_or_else(|| {
                let near = Spec::suggestion(&key, |spec| spec.key.to_owned());
                de::Error::custom(format!("unknown key {:?}{near}", text::excerpt(&key)))
            })?;
            if seen.contains(&spec.key) {
                return Err(de::Error::custom(format!(
                    "the key {:?} is given twice",
                    spec.key
                )));
            }
            seen.push(spec.key);
            let words = map.next_value_seed(Words {
                spec,
                in_list: false,
            })?;
            self.sources.add(
                spec,
                words,
                format!("{} of {}", spec.key, self.path.display()),
            );
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Words {
    spec: &'static Spec,
    in_list: bool,
}

impl Words {
    fn takes_list(self) -> bool {
        !self.in_list && (self.spec.kind.is_list() || self.spec.kind == Kind::Command)
    }
}

impl<'de> DeserializeSeed<'de> for Words {
    type Value = Vec<String>;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Vec<String>, D::Error> {
        // An argument such as `1.10` must arrive as it was written.
        if self.in_list {
            value.deserialize_str(self)
        } else {
            value.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Words {
    type Value = Vec<String>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.takes_list() {
            "a value or a list of values"
        } else {
            "one value"
        })
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Vec<String>, E> {
        if value.len() > MAX_VALUE_BYTES {
            return Err(E::custom(format!(
                "the value is longer than {MAX_VALUE_BYTES} bytes"
            )));
        }
        if self.in_list && self.spec.kind == Kind::Command {
            return Ok(vec![value.to_owned()]);
        }
        sources::split(self.spec, value, self.spec.key).map_err(E::custom)
    }

    fn visit_unit<E>(self) -> Result<Vec<String>, E> {
        Ok(Vec::new())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Vec<String>, E> {
        Ok(vec![value.to_string()])
    }

    fn visit_u64<E>(self, value: u64) -> Result<Vec<String>, E> {
        Ok(vec![value.to_string()])
    }

    fn visit_i64<E>(self, value: i64) -> Result<Vec<String>, E> {
        Ok(vec![value.to_string()])
    }

    fn visit_f64<E>(self, value: f64) -> Result<Vec<String>, E> {
        Ok(vec![value.to_string()])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<String>, A::Error> {
        if !self.takes_list() {
            return Err(de::Error::invalid_type(
                de::Unexpected::Other("list"),
                &self,
            ));
        }
        let mut words = Vec::new();
        while let Some(item) = list.next_element_seed(Self {
            in_list: true,
            ..self
        })? {
            words.extend(item);
            if words.len() > MAX_ITEMS {
                return Err(de::Error::custom(format!(
                    "the list has more than {MAX_ITEMS} items"
                )));
            }
        }
        Ok(words)
    }
}
