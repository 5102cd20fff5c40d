//! Starts a real server in a throw-away container, and talks to it over that container's own loopback.
//!
//! ```ignore
//! let mut rig = Rig::new(Image::Jax);            // or Rig::in_engine(Image::Jax, Engine::Docker)
//! rig.gpus(&["gfx1031"]).env("ROCM_INIT_WARMUP=off");
//! let mut server = rig.start("rocm-init --");    // the entrypoint; "" or "gosu voicebox" for none
//! server.answers_on(Device::Gpu);                // waits, sends the real request, checks the reply
//! server.stop().logged("gfx1031");
//! rig.run("rocm-init doctor").exited(0);         // another container, on the same volume
//! ```
//!
//! A [`Rig`] is what lasts from one container to the next: the image, GPUs, variables and volumes.
//! A [`Container`] is one start. [`Image`] has each server's command, request and right answer.
//! [`Compose`] starts a server through the shipped Compose files.
//! To try something by hand, use `tests/servers/run.sh`.
#![allow(dead_code, unused_imports)] // the tests and the benchmark each use a part

mod compose;
mod container;
mod engine;
pub mod healthy;
mod http;
mod image;
mod rig;

pub use crate::common::{Finish, Outcome, ROCM_INIT, in_checkout, wait_for};
pub use compose::Compose;
pub use container::{Answer, Container};
pub use engine::Engine;
pub use image::{Device, Image};
pub use rig::Rig;
