//! rocm-init in real containers: Docker, Compose and Podman, rootful and rootless.
//!
//! Needs root, the engines and a static busybox. A missing one is a failure, not a skip.

/// Makes a test on Docker and a test on Podman of each function that takes a `&Host`.
macro_rules! on_both_engines {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::support::{Engine, Host};

            #[test]
            fn docker() {
                super::$test(&Host::new(Engine::Docker));
            }

            #[test]
            fn podman() {
                super::$test(&Host::new(Engine::Podman));
            }
        }
    )+};
}

#[path = "../common/mod.rs"]
mod common;
mod drop_in;
mod hardware_report;
mod kubernetes;
mod recipes;
mod rootless;
mod start_modes;
mod story;
mod subcommands;
mod support;
mod terminal;
