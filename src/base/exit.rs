//! The exit statuses that are not the command's own. They are the shell's and Docker's.

pub const OWN_ERROR: i32 = 125;
pub const NOT_EXECUTABLE: i32 = 126;
pub const NOT_FOUND: i32 = 127;
