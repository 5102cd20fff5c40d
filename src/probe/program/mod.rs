//! The probe: the only code that loads ROCm. It runs as the final user, in a process of its own.

mod code;
mod gemm;
mod hip;
mod miopen;
// Shared with rocm-init, which uses the other half of each.
#[allow(dead_code)]
#[path = "../protocol.rs"]
mod protocol;
#[allow(dead_code)]
#[path = "../shape.rs"]
mod shape;

use protocol::{Reply, Status, Task};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};

/// Takes `TASK DEVICE [FIRST]... LIBRARY`. Each FIRST is loaded before the library, which then uses it.
pub fn main(arguments: &[OsString]) {
    let [task, device, first @ .., library] = arguments else {
        let usage = "usage: TASK DEVICE [FIRST]... LIBRARY";
        return send(Err(Reply::new(Status::Unloadable, usage)));
    };
    if let Err(reply) = first.iter().try_for_each(|path| hip::load(path).map(drop)) {
        return send(Err(reply));
    }
    let device = device.to_string_lossy().parse().unwrap_or(0);
    match Task::named(&task.to_string_lossy()) {
        Some(Task::Verify) => send(gemm::verify(library, device)),
        Some(Task::Load) => {
            let request = io::stdin().lines().next().and_then(Result::ok);
            send(code::load(library, device, &request.unwrap_or_default()));
        }
        Some(task) => serve(library, device, task == Task::Tune),
        None => send(Err(Reply::new(Status::Unloadable, "unknown task"))),
    }
}

/// Answers once for the set-up, then once for each shape on standard input.
fn serve(library: &OsStr, device: i32, tune: bool) {
    let miopen = match miopen::Session::open(library, device) {
        Ok(miopen) => miopen,
        Err(reply) => return send(Err(reply)),
    };
    send(Ok(()));
    for line in io::stdin().lines().map_while(Result::ok) {
        let shape = line.parse().map_err(|why| Reply::new(Status::Failed, why));
        send(shape.and_then(|shape| miopen.convolve(&shape, tune)));
    }
}

fn send(result: Result<(), Reply>) {
    let reply = result.err().unwrap_or(Reply::new(Status::Done, ""));
    // If nobody listens any more, there is nobody to tell.
    let _ = io::stdout().write_all(reply.encode().as_bytes());
}
