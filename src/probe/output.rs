//! Picks a probe's replies out of all that ROCm prints into the same pipe.

use super::protocol::{Reply, Status};
use crate::base::text;

/// A longer line is read in pieces.
const MAX_LINE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Output {
    unread: Vec<u8>,
    /// The most telling line that ROCm printed since the last reply.
    complaint: String,
}

impl Output {
    pub fn add(&mut self, bytes: &[u8]) {
        self.unread.extend(bytes);
    }

    pub fn take_reply(&mut self) -> Option<Reply> {
        while let Some(line) = self.take_line() {
            match Reply::decode(&line) {
                Some(reply) => return Some(self.explain(reply)),
                None => self.note(line.trim()),
            }
        }
        None
    }

    /// Adds what ROCm printed to a reply that reports a failure.
    pub fn explain(&mut self, mut reply: Reply) -> Reply {
        let complaint = std::mem::take(&mut self.complaint);
        if matches!(reply.status, Status::Failed | Status::Unloadable) && !complaint.is_empty() {
            reply.detail = format!("{} ({complaint})", reply.detail);
        }
        reply
    }

    pub fn complains_of(&self, phrase: &str) -> bool {
        self.complaint.contains(phrase)
    }

    fn take_line(&mut self) -> Option<String> {
        let end = match memchr::memchr(b'\n', &self.unread) {
            Some(end) => end,
            None if self.unread.len() > MAX_LINE_BYTES => MAX_LINE_BYTES / 2,
            None => return None,
        };
        let bytes: Vec<u8> = self.unread.drain(..=end).collect();
        let line = String::from_utf8_lossy(&bytes);
        Some(line.trim_end_matches('\n').to_owned())
    }

    /// Keeps the first line that speaks of an error, or else the last line.
    fn note(&mut self, line: &str) {
        tracing::debug!("probe: {}", text::excerpt(line));
        let has_error = self.complaint.to_ascii_lowercase().contains("error");
        let is_noise = line.is_empty() || line.contains("MIOpenDriver");
        if !has_error && !is_noise {
            self.complaint = text::excerpt(line);
        }
    }
}
