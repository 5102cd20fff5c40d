//! Settings, environment, log and exit status. Any user can run these, with no GPU or engine.
//!
//! No test here may give a valid `user`, PUID or PGID: as root, that would change owners.

#[path = "../common/mod.rs"]
mod common;

mod bad_settings;
mod config_file;
mod environment;
mod exit_status;
mod init;
mod layout;
mod log;
mod options;
mod pages;
mod scratch;
mod sources;
