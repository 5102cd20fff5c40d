//! What a subcommand takes over from the start that runs in this container, if one does.

use crate::root::StartRecord;
use crate::settings::CommandLine;
use anyhow::Result;
use std::ffi::OsString;

/// Adds that start's flags to `line`, goes to its working folder, and returns its command.
pub fn join(line: &mut CommandLine) -> Result<Vec<OsString>> {
    let Some(start) = StartRecord::read() else {
        return Ok(Vec::new());
    };
    start.enter_working_folder();
    line.inherit(start.arguments)
}

/// The same, but a command on `line` wins.
pub fn join_with_own_command(line: &mut CommandLine) -> Result<Vec<OsString>> {
    let running = join(line)?;
    Ok(if line.command.is_empty() {
        running
    } else {
        line.command.clone()
    })
}
