//! One function for each subcommand. They decide what happens; the steps do not know who calls.

mod doctor;
mod exec;
mod health;
mod prune;
mod running;
mod server;
mod start;
mod steps;
mod warm;

pub use doctor::doctor;
pub use exec::exec;
pub use health::health;
pub use prune::prune;
pub use start::start;
pub use warm::warm;
