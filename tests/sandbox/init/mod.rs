//! rocm-init as the init.

mod command;
mod leftovers;
mod signals;
mod terminal;
