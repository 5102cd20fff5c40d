//! rocm-init as the init.

mod command;
mod leftovers;
mod peers;
mod signals;
mod stop;
mod terminal;
