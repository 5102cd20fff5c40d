//! The system calls that nix does not offer, or not for every signal. All of rocm-init's own
//! unsafe code is here.
#![allow(unsafe_code)]

pub mod capabilities;
pub mod files;
pub mod helper;
pub mod process;
pub mod signals;
