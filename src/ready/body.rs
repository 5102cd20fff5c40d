//! The file that a warm-up request sends.

use crate::base::files;
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Take};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Windows editors put this before UTF-8 text, and JSON parsers refuse it.
const BYTE_ORDER_MARK: [u8; 3] = [0xef, 0xbb, 0xbf];

/// By extension, from IANA's registry where it has one.
const TEXT_TYPES: [(&str, &str); 7] = [
    ("csv", "text/csv"),
    ("form", "application/x-www-form-urlencoded"),
    ("json", "application/json"),
    ("jsonl", "application/x-ndjson"),
    ("ndjson", "application/x-ndjson"),
    ("txt", "text/plain; charset=utf-8"),
    ("xml", "application/xml"),
];
const BINARY_TYPES: [(&str, &str); 10] = [
    ("flac", "audio/flac"),
    ("jpeg", "image/jpeg"),
    ("jpg", "image/jpeg"),
    ("mp3", "audio/mpeg"),
    ("mp4", "video/mp4"),
    ("ogg", "audio/ogg"),
    ("pdf", "application/pdf"),
    ("png", "image/png"),
    ("wav", "audio/wav"),
    ("webp", "image/webp"),
];

pub struct Body {
    pub content_type: &'static str,
    pub bytes: Take<File>,
}

impl Body {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut file, metadata) =
            files::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let extension = path.extension().unwrap_or_default();
        let type_in = |table: &[(&str, &'static str)]| {
            table
                .iter()
                .find(|(known, _)| extension.eq_ignore_ascii_case(known))
                .map(|row| row.1)
        };
        let mut length = metadata.len();
        let mut start = [0; BYTE_ORDER_MARK.len()];
        if type_in(&TEXT_TYPES).is_some()
            && file.read_exact_at(&mut start, 0).is_ok()
            && start == BYTE_ORDER_MARK
        {
            length = length.saturating_sub(file.seek(SeekFrom::Start(start.len() as u64))?);
        }
        let content_type = type_in(&TEXT_TYPES).or(type_in(&BINARY_TYPES));
        Ok(Self {
            content_type: content_type.unwrap_or("application/octet-stream"),
            bytes: file.take(length),
        })
    }
}
