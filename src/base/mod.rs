//! Small pieces that know nothing of containers or ROCm's files.

mod code;
pub mod exit;
pub mod files;
pub mod findings;
pub mod gfx;
pub mod log;
pub mod queue;
pub mod text;
pub mod word;

/// For property tests: the same cases at every run, and no files left behind.
#[cfg(test)]
pub fn property_config() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
