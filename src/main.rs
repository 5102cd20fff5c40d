//! The program. `lib.rs` has its `main`.
#![no_main]

#[path = "sys/entry.rs"]
mod entry;
