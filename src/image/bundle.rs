//! Offload bundles: the GPU code in a library, one bundle for each source file, with a list of its targets.
//!
//! The format is in Clang's documentation, under "Clang Offload Bundler".

use super::elf::{Elf, read_at};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::path::Path;

const SECTION: &str = ".hip_fatbin";
const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const ALIGNMENT: u64 = 4096;
/// Room for the list of about a hundred targets.
const LIST_BYTES: u64 = 8192;
/// A project may build a few source files for fewer targets, so the first bundle alone can mislead.
const MAX_BUNDLES: usize = 6;

const ZLIB: u16 = 0;
const ZSTD: u16 = 1;
/// The most that one zstd block holds, packed or unpacked.
const ZSTD_BLOCK_BYTES: usize = 128 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    /// Where it lies in the library.
    pub offset: u64,
    pub length: u64,
    /// Such as `gfx1100`, `gfx90a:xnack-`, `gfx11-generic` or `amdgcnspirv`.
    pub targets: Vec<String>,
}

/// The part of a library that holds its bundles.
pub struct Bundles {
    file: File,
    start: u64,
    end: u64,
}

impl Bundles {
    pub fn in_library(path: &Path) -> Option<Self> {
        let elf = Elf::open(path)?;
        let section = elf.section(SECTION)?;
        Some(Self {
            file: elf.file,
            start: section.start,
            end: section.end,
        })
    }

    /// The header of the first bundle, if that is compressed. It holds a hash of the code.
    pub fn compressed_header(&self) -> Option<Vec<u8>> {
        read_at(&self.file, self.start, 32).filter(|header| header.starts_with(COMPRESSED))
    }

    /// Of the first few bundles, the one with the most targets.
    pub fn widest(&self) -> Option<Bundle> {
        let mut widest: Option<Bundle> = None;
        let mut offset = self.start;
        for _ in 0..MAX_BUNDLES {
            let Some(bundle) = self.read(offset) else {
                break;
            };
            offset = self.next_after(offset + bundle.length);
            if bundle.targets.len() > widest.as_ref().map_or(0, |best| best.targets.len()) {
                widest = Some(bundle);
            }
        }
        widest
    }

    /// A bundle may be followed by a zero byte, and then by padding.
    fn next_after(&self, end: u64) -> u64 {
        let next = end.checked_next_multiple_of(ALIGNMENT).unwrap_or(self.end);
        let is_padding = next == end && read_at(&self.file, end, 1) == Some(vec![0]);
        if is_padding {
            end.saturating_add(ALIGNMENT)
        } else {
            next
        }
    }

    fn read(&self, offset: u64) -> Option<Bundle> {
        let room = self.end.checked_sub(offset)?;
        let start = read_at(&self.file, offset, room.min(LIST_BYTES))?;
        let (targets, length) = match start.strip_prefix(COMPRESSED) {
            Some(header) => self.read_compressed(offset, room, Fields(header))?,
            None => parse_list(&start)?,
        };
        (length <= room).then_some(Bundle {
            offset,
            length,
            targets,
        })
    }

    fn read_compressed(
        &self,
        offset: u64,
        room: u64,
        mut header: Fields<'_>,
    ) -> Option<(Vec<String>, u64)> {
        let (version, method) = (header.u16()?, header.u16()?);
        let (header_bytes, length) = match version {
            // The first version does not say where it ends.
            1 => (20, room),
            2 => (24, header.u32()?.into()),
            3 => (32, header.u64()?),
            _ => return None,
        };
        let wanted = length.checked_sub(header_bytes)?;
        let enough = ZSTD_BLOCK_BYTES as u64 + ALIGNMENT;
        let stream = read_at(&self.file, offset + header_bytes, wanted.min(enough))?;
        let start = match method {
            ZLIB => start_of_zlib(&stream),
            ZSTD => start_of_zstd(&stream)?,
            _ => return None,
        };
        Some((parse_list(&start)?.0, length))
    }
}

/// The targets of a plain bundle, and its length.
fn parse_list(bytes: &[u8]) -> Option<(Vec<String>, u64)> {
    let mut fields = Fields(bytes.strip_prefix(PLAIN)?);
    let (mut targets, mut length) = (Vec::new(), 0);
    for _ in 0..fields.u64()? {
        let (offset, size, id_length) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let id = str::from_utf8(fields.take(usize::try_from(id_length).ok()?)?).ok()?;
        length = length.max(offset.checked_add(size)?);
        if !id.starts_with("host-") {
            targets.push(target_of(id)?.to_owned());
        }
    }
    Some((targets, length))
}

/// `gfx90a:xnack-` from `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
fn target_of(id: &str) -> Option<&str> {
    let target = &id[id.find("-gfx").or_else(|| id.find("-amdgcnspirv"))? + 1..];
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b":+-".contains(&byte);
    target.bytes().all(is_plain).then_some(target)
}

fn start_of_zlib(stream: &[u8]) -> Vec<u8> {
    // Reaching the limit counts as an error, which still holds the output so far.
    miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stream, ZSTD_BLOCK_BYTES)
        .unwrap_or_else(|error| error.output)
}

/// A zstd decoder gives nothing until it has filled its window, which here is the whole bundle.
/// So the first block is made into a frame of its own (RFC 8878, section 3.1.1).
fn start_of_zstd(stream: &[u8]) -> Option<Vec<u8>> {
    const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
    const ONLY_A_WINDOW_OF_ONE_BLOCK: [u8; 2] = [0, 0x38];
    const IS_LAST_BLOCK: u8 = 1;

    let mut fields = Fields(stream.strip_prefix(&MAGIC)?);
    let [flags] = fields.array()?;
    let is_single_segment = flags & 0x20 != 0;
    let window_bytes = usize::from(!is_single_segment);
    let dictionary_bytes = [0, 1, 2, 4][usize::from(flags & 3)];
    let size_bytes = [usize::from(is_single_segment), 2, 4, 8][usize::from(flags >> 6)];
    fields.take(window_bytes + dictionary_bytes + size_bytes)?;

    let [low, middle, high] = fields.array()?;
    let block_header = [low | IS_LAST_BLOCK, middle, high];
    let block = fields.take(u32::from_le_bytes([low, middle, high, 0]) as usize >> 3)?;
    let frame = [
        &MAGIC,
        &ONLY_A_WINDOW_OF_ONE_BLOCK[..],
        &block_header,
        block,
    ]
    .concat();

    let mut start = Vec::with_capacity(ZSTD_BLOCK_BYTES);
    let mut decoder = ruzstd::decoding::FrameDecoder::new();
    decoder.decode_all_to_vec(&frame, &mut start).ok()?;
    Some(start)
}

/// The unread rest of a header.
struct Fields<'bytes>(&'bytes [u8]);

impl<'bytes> Fields<'bytes> {
    fn take(&mut self, length: usize) -> Option<&'bytes [u8]> {
        self.0.split_off(..length)
    }

    fn array<const LENGTH: usize>(&mut self) -> Option<[u8; LENGTH]> {
        self.take(LENGTH)?.try_into().ok()
    }

    fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }
}

#[cfg(test)]
mod tests;
