//! Which files change owner, and which never do.

mod faults;
mod races;
mod record;
mod rules;
