use crate::common::Finish;
use crate::scratch::{Scratch, run};

const MODES: [&str; 3] = ["--init never", "--init always", "exec"];

#[test]
fn the_status_is_the_commands_own() {
    for mode in MODES {
        for status in [0, 1, 125, 255] {
            run(&[], &format!("{mode} sh -c 'exit {status}'")).exited(status);
        }
    }
}

#[test]
fn a_signal_gives_128_plus_its_number() {
    for signal in [9, 15, 40] {
        run(&[], &format!("--init always sh -c 'kill -{signal} $$'")).exited(128 + signal);
    }
}

#[test]
fn a_command_that_cannot_run_gives_126_or_127_and_the_cause() {
    let scratch = Scratch::new();
    scratch.write("plain", 0o644, "#!/bin/sh\n");
    // Written by a child, since a file that another test's fork still holds open cannot be run.
    let scripts =
        r"printf '#!/bin/sh\r\n' >crlf; printf '#!/no/python\n' >orphan; chmod +x crlf orphan";
    scratch.command("sh").args(["-c", scripts]).succeed();
    for mode in MODES {
        for (command, status, cause) in [
            (
                "no-such-program",
                127,
                "cannot run \"no-such-program\": not found",
            ),
            ("./plain/below", 127, "not found"),
            ("''", 127, "not found"),
            ("'uvicorn main:app'", 127, "separate words"),
            ("./plain", 126, "Permission denied"),
            ("/", 126, "cannot run \"/\""),
            ("./crlf", 126, "CRLF"),
            ("./orphan", 126, "/no/python"),
        ] {
            scratch
                .run(&format!("{mode} {command}"))
                .exited(status)
                .logged(cause);
        }
    }
}

#[test]
fn a_required_gpu_that_is_not_there_gives_125() {
    run(
        &[("HIP_VISIBLE_DEVICES", "-1")],
        "--gpu require echo started",
    )
    .exited(125)
    .never_mentions("started");
}
