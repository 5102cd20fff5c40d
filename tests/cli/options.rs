use crate::common::Finish;
use crate::scratch::{Scratch, run};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[test]
fn options_end_at_the_first_operand_or_two_dashes() {
    for start in [
        "",
        "--",
        "--cpu",
        "--gpu off --",
        "--gpu=off",
        "-gs",
        "-ge143 --tune",
        "--config '' --tune=off",
    ] {
        let outcome = run(
            &[],
            &format!("{start} printf %s, --help -- doctor '' ' a b ' --gpu=bad"),
        );
        assert_eq!(
            outcome.exited(0).stdout,
            "--help,--,doctor,, a b ,--gpu=bad,"
        );
    }
}

#[test]
fn arguments_that_are_not_text_pass_through() {
    let scratch = Scratch::new();
    let outcome = scratch
        .rocm_init(r#"sh -c 'printf %s "$0" | od -An -tx1'"#)
        .arg(OsStr::from_bytes(b"\xff\r"))
        .succeed();
    outcome.printed("ff 0d");
}

#[test]
fn after_two_dashes_no_word_is_a_subcommand() {
    for line in [
        "-- doctor",
        "-- warm",
        "-- health",
        "-- exec",
        "exec doctor",
        "-- --help",
    ] {
        run(&[], line).exited(127).logged("not found");
    }
}

#[test]
fn a_nested_subcommand_runs_at_once_with_the_outer_options() {
    for program in ["rocm-init", "/not/here/rocm-init"] {
        let scratch = Scratch::new();
        let outcome = scratch.run(&format!(
            "--cpu --cache-dir kept --find-mode hybrid -- {program} doctor --json"
        ));
        outcome.exited(0).printed("kept/miopen").printed("HYBRID");
        assert!(scratch.is_untouched(), "{outcome}");
    }
    run(
        &[],
        "--find-mode hybrid -- rocm-init exec --find-mode normal env",
    )
    .has("MIOPEN_FIND_MODE", "NORMAL");
}

#[test]
fn a_bad_command_line_is_explained() {
    for (line, phrase) in [
        ("", "drop the image's CMD"),
        ("--cpu --", "`command:` in Compose"),
        ("--log-level off", "no command to run"),
        ("exec", "try: rocm-init exec sh"),
        ("health env", "takes no command, but got \"env\""),
        ("--json env", "--json is for doctor"),
        (
            "--port 8000 env",
            "unknown option --port; the server's own options go after its command",
        ),
        ("-u env", "unknown option -u; the server's"),
        ("--cachedir x env", "did you mean --cache-dir?"),
        ("--cache-dir -- env", "--cache-dir needs a value: DIR"),
        ("--cache-dir", "missing argument for option '--cache-dir'"),
        ("--cpu=no env", "unexpected argument for option '--cpu'"),
        ("-- rocm-init doctor --jsno", "unknown option --jsno"),
    ] {
        let scratch = Scratch::new();
        scratch.refused(&scratch.run(line), &[phrase]);
    }
}
