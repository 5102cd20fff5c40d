//! Just enough of SQLite's file format to tell a sound kernel database from a damaged one.
//! See <https://www.sqlite.org/fileformat.html>. `None` always means damage.

use crate::base::files;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

const MAGIC: &[u8] = b"SQLite format 3\0";
const HEADER_BYTES: usize = 100;
const WAL_HEADER_BYTES: u64 = 32;
const FRAME_HEADER_BYTES: usize = 24;

pub struct Database {
    file: File,
    page_bytes: usize,
    usable_bytes: usize,
    pages_in_file: u64,
    stated_pages: u64,
    /// The write-ahead log, and the offset of each page's last committed copy in it.
    log: Option<(File, HashMap<u64, u64>)>,
}

pub enum Value<'row> {
    Integer(u64),
    Bytes(&'row [u8]),
}

/// A big-endian number of `length` bytes.
fn number(bytes: &[u8], at: usize, length: usize) -> Option<u64> {
    let mut value = 0;
    for &byte in bytes.get(at..at.checked_add(length)?)? {
        value = value << 8 | u64::from(byte);
    }
    Some(value)
}

fn index(bytes: &[u8], at: usize, length: usize) -> Option<usize> {
    number(bytes, at, length)?.try_into().ok()
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0usize;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | usize::from(*bytes.split_off_first()?))
}

impl Database {
    /// Checks only the header and the size.
    pub fn open(file: File, length: u64) -> Option<Self> {
        let mut header = [0; HEADER_BYTES];
        file.read_exact_at(&mut header, 0).ok()?;
        let page_bytes = match index(&header, 16, 2)? {
            1 => 65536,
            size => size,
        };
        let is_page_size = page_bytes.is_power_of_two() && page_bytes >= 512;
        if !header.starts_with(MAGIC) || !is_page_size || !length.is_multiple_of(page_bytes as u64)
        {
            return None;
        }
        let pages_in_file = length / page_bytes as u64;
        // The stated size is valid only while two change counters agree.
        let stated_pages = if header[24..28] == header[92..96] {
            number(&header, 28, 4)?
        } else {
            pages_in_file
        };
        Some(Self {
            file,
            page_bytes,
            usable_bytes: page_bytes - usize::from(header[20]),
            pages_in_file,
            stated_pages,
            log: None,
        })
    }

    /// A file that is short only because a checkpoint was cut off has the rest in its log.
    pub fn is_whole(&mut self, log: &Path) -> bool {
        if self.pages_in_file >= self.stated_pages {
            return true;
        }
        self.read_log(log);
        self.log.as_ref().is_some_and(|(_, pages)| {
            (self.pages_in_file + 1..=self.stated_pages).all(|page| pages.contains_key(&page))
        })
    }

    pub fn read_log(&mut self, path: &Path) {
        let Ok((log, metadata)) = files::open(path) else {
            return;
        };
        let (mut salts, mut frame) = ([0; 8], [0; FRAME_HEADER_BYTES]);
        let (mut committed, mut pending) = (HashMap::new(), Vec::new());
        let frame_bytes = (FRAME_HEADER_BYTES + self.page_bytes) as u64;
        let mut at = WAL_HEADER_BYTES;
        let _ = log.read_exact_at(&mut salts, 16);
        while at + frame_bytes <= metadata.len()
            && log.read_exact_at(&mut frame, at).is_ok()
            && frame[8..16] == salts
        {
            pending.extend(number(&frame, 0, 4).map(|page| (page, at + FRAME_HEADER_BYTES as u64)));
            // Only a commit states the size of the database.
            if frame[4..8] != [0; 4] {
                committed.extend(pending.drain(..));
            }
            at += frame_bytes;
        }
        self.log = Some((log, committed));
    }

    /// A page that is reached twice belongs to a loop.
    fn page(&self, number: u64, visited: &mut HashSet<u64>) -> Option<Vec<u8>> {
        if !visited.insert(number) {
            return None;
        }
        let (file, offset) = match &self.log {
            Some((log, pages)) if pages.contains_key(&number) => (log, pages[&number]),
            _ => (
                &self.file,
                number.checked_sub(1)?.checked_mul(self.page_bytes as u64)?,
            ),
        };
        let mut page = vec![0; self.usable_bytes];
        file.read_exact_at(&mut page, offset).ok().map(|()| page)
    }

    /// Walks a table or an index, and shows each row of a table to `visit`.
    pub fn walk(&self, root: u64, visit: &mut dyn FnMut(&[Value<'_>]) -> Option<()>) -> Option<()> {
        const INDEX_BRANCH: u8 = 2;
        const TABLE_BRANCH: u8 = 5;
        const INDEX_LEAF: u8 = 10;
        const TABLE_LEAF: u8 = 13;
        let (mut waiting, mut visited) = (vec![root], HashSet::new());
        while let Some(page_number) = waiting.pop() {
            let page = self.page(page_number, &mut visited)?;
            let start = if page_number == 1 { HEADER_BYTES } else { 0 };
            let kind = page[start];
            let (is_branch, header_bytes) = match kind {
                INDEX_BRANCH | TABLE_BRANCH => (true, 12),
                INDEX_LEAF | TABLE_LEAF => (false, 8),
                _ => return None,
            };
            if is_branch {
                let last_child = number(&page, start + 8, 4)?;
                waiting.push(last_child);
            }
            let cells = index(&page, start + 3, 2)?;
            for cell in 0..cells {
                let at = index(&page, start + header_bytes + 2 * cell, 2)?;
                if is_branch {
                    waiting.push(number(&page, at, 4)?);
                } else if kind == TABLE_LEAF {
                    let record = self.payload(page.get(at..)?, &mut visited)?;
                    visit(&values(&record)?)?;
                }
            }
        }
        Some(())
    }

    /// A row's bytes: those in its cell, and then those on its chain of overflow pages.
    fn payload(&self, mut cell: &[u8], visited: &mut HashSet<u64>) -> Option<Vec<u8>> {
        let (length, _row_id) = (varint(&mut cell)?, varint(&mut cell)?);
        let most_local = self.usable_bytes - 35;
        let least_local = (self.usable_bytes - 12) * 32 / 255 - 23;
        if length <= most_local {
            return cell.get(..length).map(Vec::from);
        }
        let filling = least_local + (length - least_local) % (self.usable_bytes - 4);
        let local = if filling <= most_local {
            filling
        } else {
            least_local
        };
        let (mut payload, mut next) = (cell.get(..local)?.to_vec(), number(cell, local, 4)?);
        while payload.len() < length {
            let page = self.page(next, visited)?;
            next = number(&page, 0, 4)?;
            payload.extend(page[4..].iter().take(length - payload.len()));
        }
        Some(payload)
    }
}

fn values(record: &[u8]) -> Option<Vec<Value<'_>>> {
    let mut rest = record;
    let (header, mut body) = record.split_at_checked(varint(&mut rest)?)?;
    let mut types = header.get(record.len() - rest.len()..)?;
    let mut values = Vec::new();
    while !types.is_empty() {
        values.push(match varint(&mut types)? {
            kind @ 0..=7 => {
                let bytes = body.split_off(..[0, 1, 2, 3, 4, 6, 8, 8][kind])?;
                Value::Integer(number(bytes, 0, bytes.len())?)
            }
            kind @ 8..=9 => Value::Integer(kind as u64 - 8),
            kind => Value::Bytes(body.split_off(..kind.checked_sub(12)? / 2)?),
        });
    }
    Some(values)
}
