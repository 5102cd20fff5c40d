//! Real servers on the simulated GPU, behind the built rocm-init. Needs root, Docker, Podman and
//! `tests/servers/setup.sh`. `support/mod.rs` explains how to write a test.

#[path = "../common/mod.rs"]
mod common;
mod support;

mod caches;
mod defaults;
mod ready;
mod stacks;
mod story;
mod verdict;
