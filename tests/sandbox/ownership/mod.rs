//! Which files change owner, and which never do.

mod faults;
mod host_folders;
mod layers;
mod races;
mod record;
mod rules;
