//! The verdict names the device that the real server then uses.
