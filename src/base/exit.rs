//! The exit statuses that are not the command's own. They are the shell's and Docker's.

pub const OWN_ERROR: i32 = 125;
pub const NOT_EXECUTABLE: i32 = 126;
pub const NOT_FOUND: i32 = 127;

/// A child's status as a shell gives it. `None` if the child has only stopped or continued.
pub fn status_of(change: std::process::ExitStatus) -> Option<i32> {
    use std::os::unix::process::ExitStatusExt;
    change.code().or(change.signal().map(|signal| 128 + signal))
}
