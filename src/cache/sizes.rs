//! How much each cache holds, measured within a bounded time.

use super::Caches;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fmt, fs};

/// For all caches together, since a server waits.
const QUICK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Size {
    pub bytes: u64,
    /// False if the time ran out, so that it holds more.
    pub is_complete: bool,
}

impl Size {
    pub fn total(sizes: &[Self]) -> Self {
        Self {
            bytes: sizes.iter().map(|size| size.bytes).sum(),
            is_complete: sizes.iter().all(|size| size.is_complete),
        }
    }

    /// Adds up the regular files, and follows no link below `path`.
    pub fn of(path: &Path, limit: Duration) -> Self {
        let deadline = Instant::now() + limit;
        let file = path.metadata().ok().filter(fs::Metadata::is_file);
        let mut bytes = file.map_or(0, |file| file.len());
        let mut folders = vec![path.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if Instant::now() > deadline {
                    return Self {
                        bytes,
                        is_complete: false,
                    };
                }
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    Ok(kind) if kind.is_file() => {
                        bytes += entry.metadata().map_or(0, |file| file.len());
                    }
                    _ => {}
                }
            }
        }
        Self {
            bytes,
            is_complete: true,
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_complete {
            write!(out, "over ")?;
        }
        let (unit, name) = match self.bytes {
            ..1_000 => return write!(out, "{} bytes", self.bytes),
            1_000..1_000_000 => (1_000, "kB"),
            1_000_000..1_000_000_000 => (1_000_000, "MB"),
            _ => (1_000_000_000, "GB"),
        };
        let tenths = self.bytes / (unit / 10);
        write!(out, "{}.{} {name}", tenths / 10, tenths % 10)
    }
}

/// The size of each of a server's caches at one moment.
pub struct Sizes(Vec<(&'static str, Size)>);

impl Sizes {
    pub fn measure(caches: &Caches) -> Self {
        let deadline = Instant::now() + QUICK;
        let mut sizes = Vec::new();
        for cache in caches.all() {
            // Half, so that one large cache leaves time for the rest.
            let limit = deadline.saturating_duration_since(Instant::now()) / 2;
            sizes.push((cache.library, Size::of(&cache.path, limit)));
        }
        Self(sizes)
    }

    /// Such as "JAX by 2.1 MB". A cache that was too large to measure is left out.
    pub fn grown_since(&self, earlier: &Self) -> Vec<String> {
        let mut grown = Vec::new();
        for ((library, now), (_, before)) in self.0.iter().zip(&earlier.0) {
            if before.is_complete && now.bytes > before.bytes {
                let bytes = now.bytes - before.bytes;
                grown.push(format!("{library} by {}", Size { bytes, ..*now }));
            }
        }
        grown
    }
}
