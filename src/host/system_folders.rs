//! The folders that never change owner.

use std::path::Path;

/// These and all below them are the system's.
const SYSTEM_TREES: [&str; 20] = [
    "/bin",
    "/boot",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/opt/rocm",
    "/proc",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/sbin",
    "/usr/sbin",
    "/var/lib/dpkg",
];
/// These are the system's, but may hold a server's folder.
const SYSTEM_FOLDERS: [&str; 19] = [
    "/",
    "/dev/shm",
    "/home",
    "/opt",
    "/root",
    "/run",
    "/tmp",
    "/usr",
    "/usr/local",
    "/usr/local/share",
    "/usr/share",
    "/usr/src",
    "/var",
    "/var/cache",
    "/var/lib",
    "/var/log",
    "/var/run",
    "/var/spool",
    "/var/tmp",
];

pub fn is_system_folder(path: &Path) -> bool {
    SYSTEM_FOLDERS
        .iter()
        .any(|folder| path == Path::new(folder))
        || SYSTEM_TREES.iter().any(|tree| path.starts_with(tree))
        || (path.starts_with("/dev") && !path.starts_with("/dev/shm"))
        || is_versioned_rocm(path)
}

/// `/opt/rocm` is usually a symlink to a folder such as `/opt/rocm-6.4.0`.
fn is_versioned_rocm(path: &Path) -> bool {
    let version = path
        .as_os_str()
        .as_encoded_bytes()
        .strip_prefix(b"/opt/rocm-");
    version
        .and_then(<[u8]>::first)
        .is_some_and(u8::is_ascii_digit)
}
