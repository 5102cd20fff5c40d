//! `pre-start`, `health-url`, `warmup-request`, and what `docker exec` sees of a start.

mod pre_start;
mod requests;
mod running;
mod server;

use crate::common::{Finish, Outcome};
use crate::support::Running;
use std::process::Command;

/// Runs a line as root in a running container, as `docker exec` does.
fn exec_in(container: &Running, line: &str) -> Outcome {
    let mut command = Command::new("nsenter");
    command.args([
        "--target",
        &container.pid().to_string(),
        "--mount",
        "--pid",
        "--root",
        "--",
    ]);
    command.args([
        "env",
        "-C",
        "/",
        "-i",
        "PATH=/usr/local/bin:/usr/bin",
        "HOME=/root",
    ]);
    command.args(shlex::split(line).unwrap()).finish()
}
