//! File system calls.

use nix::errno::Errno;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, RawFd};

/// Device and inode numbers.
pub type FileId = (u64, u64);
/// Nanoseconds since 1970, by a file system's clock.
pub type FileTime = i128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub id: FileId,
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
    pub links: u32,
    pub size: u64,
    /// The last change of content. Programs such as `tar` set it to any time.
    pub modified: FileTime,
    /// The last change of any kind. No program can set it.
    pub changed: FileTime,
    /// Unknown before Linux 5.8.
    pub is_mount: Option<bool>,
}

impl Status {
    pub fn is(&self, kind: u32) -> bool {
        self.mode & libc::S_IFMT == kind
    }

    pub fn only_root_writes(&self) -> bool {
        // The group bits also bound what an ACL grants.
        self.uid == 0 && self.mode & 0o022 == 0
    }
}

/// Describes `name` in `folder` without following a link, or `folder` itself if `name` is empty.
pub fn status_at(folder: impl AsFd, name: &CStr) -> nix::Result<Status> {
    let mut flags = libc::AT_SYMLINK_NOFOLLOW | libc::AT_NO_AUTOMOUNT;
    if name.is_empty() {
        flags |= libc::AT_EMPTY_PATH;
    }
    let wanted = libc::STATX_TYPE
        | libc::STATX_MODE
        | libc::STATX_NLINK
        | libc::STATX_UID
        | libc::STATX_GID
        | libc::STATX_SIZE
        | libc::STATX_MTIME
        | libc::STATX_CTIME
        | libc::STATX_INO;
    let mut found = MaybeUninit::uninit();
    // SAFETY: `name` ends in NUL, and the kernel fills all of `found` when it succeeds.
    let found: libc::statx = unsafe {
        Errno::result(libc::statx(
            folder.as_fd().as_raw_fd(),
            name.as_ptr(),
            flags,
            wanted,
            found.as_mut_ptr(),
        ))?;
        found.assume_init()
    };
    let mount_root = libc::STATX_ATTR_MOUNT_ROOT as u64;
    Ok(Status {
        id: (
            libc::makedev(found.stx_dev_major, found.stx_dev_minor),
            found.stx_ino,
        ),
        uid: found.stx_uid,
        gid: found.stx_gid,
        mode: found.stx_mode.into(),
        links: found.stx_nlink,
        size: found.stx_size,
        modified: file_time(found.stx_mtime),
        changed: file_time(found.stx_ctime),
        is_mount: (found.stx_attributes_mask & mount_root != 0)
            .then_some(found.stx_attributes & mount_root != 0),
    })
}

fn file_time(time: libc::statx_timestamp) -> FileTime {
    FileTime::from(time.tv_sec) * 1_000_000_000 + FileTime::from(time.tv_nsec)
}

pub fn status(file: impl AsFd) -> nix::Result<Status> {
    status_at(file, c"")
}

/// One read's worth of a folder's entries. Unlike `readdir`'s, it can be handed to another thread.
pub struct Listing(Vec<u8>);

pub struct Entry<'listing> {
    pub inode: u64,
    /// Some file systems do not tell, and the entry may have changed since.
    pub is_folder: Option<bool>,
    pub name: &'listing CStr,
}

impl Listing {
    /// The next `bytes` of entries, or nothing at the end.
    pub fn read(folder: impl AsFd, bytes: usize) -> nix::Result<Option<Self>> {
        let mut records = Vec::<u8>::with_capacity(bytes);
        // SAFETY: the kernel writes at most `bytes` bytes, and says how many.
        unsafe {
            let filled = libc::syscall(
                libc::SYS_getdents64,
                folder.as_fd().as_raw_fd(),
                records.as_mut_ptr(),
                bytes,
            );
            records.set_len(usize::try_from(filled).map_err(|_| Errno::last())?);
        }
        Ok((!records.is_empty()).then_some(Self(records)))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// The `linux_dirent64` records, without `.` and `..`.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut rest = self.0.as_slice();
        let records = std::iter::from_fn(move || {
            let length = u16::from_ne_bytes(*rest.get(16..)?.first_chunk()?);
            let record = rest.split_off(..usize::from(length))?;
            let kind = *record.get(18)?;
            Some(Entry {
                inode: u64::from_ne_bytes(*record.first_chunk()?),
                is_folder: (kind != libc::DT_UNKNOWN).then_some(kind == libc::DT_DIR),
                name: CStr::from_bytes_until_nul(record.get(19..)?).ok()?,
            })
        });
        records.filter(|entry| entry.name != c"." && entry.name != c"..")
    }
}

/// Reads a short extended attribute.
pub fn attribute(file: impl AsFd, name: &CStr) -> nix::Result<Vec<u8>> {
    let mut value = vec![0u8; 256];
    // SAFETY: the kernel writes at most `value.len()` bytes.
    let length = unsafe {
        libc::fgetxattr(
            file.as_fd().as_raw_fd(),
            name.as_ptr(),
            value.as_mut_ptr().cast(),
            value.len(),
        )
    };
    value.truncate(usize::try_from(length).map_err(|_| Errno::last())?);
    Ok(value)
}

pub fn set_attribute(file: impl AsFd, name: &CStr, value: &[u8]) -> nix::Result<()> {
    let file = file.as_fd().as_raw_fd();
    // SAFETY: `name` ends in NUL, and the kernel reads exactly `value`.
    let result =
        unsafe { libc::fsetxattr(file, name.as_ptr(), value.as_ptr().cast(), value.len(), 0) };
    Errno::result(result).map(drop)
}

/// Whether any process holds a record lock on the file, as SQLite does while a database is open.
pub fn is_locked(file: impl AsFd) -> nix::Result<bool> {
    const WRITE: libc::c_short = 1;
    let mut lock = libc::flock {
        l_type: WRITE,
        l_whence: 0,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    nix::fcntl::fcntl(file, nix::fcntl::FcntlArg::F_OFD_GETLK(&mut lock))?;
    Ok(libc::c_int::from(lock.l_type) != libc::F_UNLCK)
}

/// Fills closed standard descriptors until the next exec, so that no log line lands in a file that
/// happens to be opened as number 2.
pub fn hold_standard_descriptors() {
    loop {
        // SAFETY: the path is a literal, and only a descriptor opened here is closed.
        unsafe {
            match libc::open(c"/".as_ptr(), libc::O_PATH | libc::O_CLOEXEC) {
                0..=2 => {}
                spare => {
                    libc::close(spare);
                    return;
                }
            }
        }
    }
}

/// Closes the descriptors above 2 that rocm-init was given, so that only the command holds them.
pub fn close_inherited_descriptors() {
    /// Without `/proc`, the usual limit stands in for the list.
    const USUAL_LIMIT: RawFd = 1024;
    let open: Vec<RawFd> = match std::fs::read_dir("/proc/self/fd") {
        Ok(entries) => entries
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect(),
        Err(_) => (0..USUAL_LIMIT).collect(),
    };
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: rocm-init opens everything with FD_CLOEXEC, so no Rust value owns one without it.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
}
