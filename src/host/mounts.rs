//! The mount table, and what kind of storage a folder is on.

use crate::host::Engine;
use crate::sys::files::status_at;
use nix::fcntl::AT_FDCWD;
use nix::sys::statfs::statfs;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// NFS, SMB, SMB2, CIFS, Ceph, Lustre, two kinds of AFS, Coda and OCFS2.
const NETWORK_TYPES: [i64; 10] = [
    0x6969,
    0x517b,
    0xfe53_4d42,
    0xff53_4d42,
    0x00c3_6400,
    0x0bd0_0bd0,
    0x5346_414f,
    0x6b41_4653,
    0x7375_7245,
    0x7461_636f,
];
const RAMFS: i64 = 0x8584_58f6;

/// Read on first use, since most starts can do without it.
static TABLE: LazyLock<Vec<Mount>> = LazyLock::new(|| {
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    table
        .split(|&byte| byte == b'\n')
        .filter_map(Mount::parse)
        .collect()
});

pub struct Mount {
    pub point: PathBuf,
    /// The part of its file system that is mounted.
    source: PathBuf,
    is_tmpfs: bool,
}

impl Mount {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.split(|&byte| byte == b' ');
        let (source, point) = (unescape(fields.nth(3)?), unescape(fields.next()?));
        let kind = fields.skip_while(|field| *field != b"-").nth(1)?;
        Some(Self {
            point,
            is_tmpfs: kind == b"tmpfs" && source == Path::new("/"),
            source,
        })
    }

    /// Whether this is a folder of the host's, and not the image, a tmpfs or an engine's volume.
    pub fn is_bind(&self) -> bool {
        let is_volume = self.source.ends_with("_data")
            && self
                .source
                .ancestors()
                .nth(2)
                .is_some_and(|up| up.ends_with("volumes"));
        self.point != Path::new("/") && !self.is_tmpfs && !is_volume
    }
}

/// The kernel writes a space, tab, newline or backslash as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

/// The mount that a path without symlinks is on.
pub fn containing(path: &Path) -> Option<&'static Mount> {
    TABLE
        .iter()
        .filter(|mount| path.starts_with(&mount.point))
        .max_by_key(|mount| mount.point.as_os_str().len())
}

pub fn inside(folder: &Path) -> impl Iterator<Item = &'static Mount> {
    TABLE
        .iter()
        .filter(move |mount| mount.point.starts_with(folder) && mount.point != folder)
}

/// The type of the file system that `path` is on, or would be created on.
fn file_system(path: &Path) -> Option<i64> {
    path.ancestors()
        .find_map(|folder| statfs(folder).ok())
        .map(|found| found.filesystem_type().0)
}

pub fn size(path: &Path) -> Option<u64> {
    statfs(path).ok().map(|found| {
        found
            .blocks()
            .saturating_mul(found.block_size().unsigned_abs())
    })
}

pub fn is_on_network(path: &Path) -> bool {
    file_system(path).is_some_and(|kind| NETWORK_TYPES.contains(&kind))
}

/// Whether files in `path` outlive the container.
pub fn persists(path: &Path) -> bool {
    if file_system(path).is_none_or(|kind| kind == libc::TMPFS_MAGIC || kind == RAMFS) {
        return false;
    }
    let mount = |path: &Path| {
        let existing = path
            .ancestors()
            .find_map(|folder| folder.canonicalize().ok())?;
        let found = status_at(
            AT_FDCWD,
            &std::ffi::CString::new(existing.into_os_string().into_vec()).ok()?,
        )
        .ok()?;
        Some(found.mount_id.unwrap_or(found.id.0))
    };
    let root = Path::new("/");
    let is_container = || {
        file_system(root) == Some(libc::OVERLAYFS_SUPER_MAGIC) || super::engine() != Engine::Unknown
    };
    mount(path) != mount(root) || !is_container()
}
