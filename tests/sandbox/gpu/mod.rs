//! The GPU verdict, `doctor` and `health`, on made-up hosts and images.

mod access;
mod choice;
mod doctor;
mod libraries;
mod quirks;
mod rig;
mod stacks;
mod verify;
mod warmup;
