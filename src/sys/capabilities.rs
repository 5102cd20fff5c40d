//! This process's capability sets and groups.

use nix::errno::Errno;

pub const CHOWN: u32 = 1;
pub const SETGID: u32 = 1 << 6;
pub const SETUID: u32 = 1 << 7;

/// `_LINUX_CAPABILITY_VERSION_3`, and pid 0 for this thread.
const HEADER: [u32; 2] = [0x2008_0522, 0];

/// Effective, permitted and inheritable, for capabilities 0 to 31 and then for the rest.
type Sets = [u32; 6];

/// The effective capabilities numbered 0 to 31.
pub fn effective() -> nix::Result<u32> {
    let (mut header, mut sets) = (HEADER, Sets::default());
    // SAFETY: both arrays have the layout of the header's version.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr())
    })?;
    Ok(sets[0])
}

/// Empties all three sets, and with them the ambient one.
pub fn clear() -> nix::Result<()> {
    let (mut header, sets) = (HEADER, Sets::default());
    // SAFETY: both arrays have the layout of the header's version.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) })
        .map(drop)
}

/// The supplementary groups. nix's `getgroups` first reads a limit from `/proc`, which takes longer.
pub fn groups() -> nix::Result<Vec<u32>> {
    // SAFETY: with a size of 0, the kernel only counts.
    let count = Errno::result(unsafe { libc::getgroups(0, std::ptr::null_mut()) })?;
    let mut groups = vec![0; count as usize];
    // SAFETY: the kernel writes at most `count` ids.
    Errno::result(unsafe { libc::getgroups(count, groups.as_mut_ptr()) })?;
    Ok(groups)
}
