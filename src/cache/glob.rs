//! Finds the files that a pattern of the table names.

use crate::base::files;
use std::path::{Path, PathBuf};

/// What exists of `pattern` in `folder`. Each of its parts is a name, or the start of one and `*`.
pub fn find(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    for part in pattern.split('/') {
        let mut deeper = Vec::new();
        for parent in &found {
            match part.strip_suffix('*') {
                Some(start) => {
                    let names = files::names_starting(parent, start);
                    deeper.extend(names.iter().map(|name| parent.join(name)));
                }
                None => deeper.push(parent.join(part)),
            }
        }
        found = deeper;
    }
    found.retain(|path| files::exists(path));
    found
}
