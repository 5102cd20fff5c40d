use crate::common::{Finish, ROCM_INIT};
use crate::scratch::Scratch;

const CLEAN: &str =
    "# A comment\ngpu: off\nfind_mode: hybrid\ninit: always\nremap_exit:\n  - 3\n  - 4\n";

#[test]
fn a_file_works_however_it_was_saved_or_typed() {
    for yaml in [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "  \n\n"),
        CLEAN.replace('\n', " # why\n"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace('_', "-").replace("off", "false"),
        CLEAN.replace("hybrid", "“hybrid”").replace('4', "' 4'"),
        CLEAN.replace(' ', "\u{a0}"),
        CLEAN.to_uppercase(),
        format!("---\n{CLEAN}cache_dir:\nvolume: []\nuser: ~\n...\n"),
        "{\"gpu\": \"off\", \"find_mode\": \"hybrid\", \"init\": \"always\", \"remap_exit\": 4}"
            .to_owned(),
        format!("chown: &none off\n{}", CLEAN.replace("off", "*none")),
    ] {
        let outcome = Scratch::new()
            .config(&yaml)
            .run("--config c.yaml sh -c 'env; exit 4'");
        assert_eq!(outcome.code, Some(0), "{yaml:?}: {outcome}");
        outcome
            .has("HIP_VISIBLE_DEVICES", "-1")
            .has("MIOPEN_FIND_MODE", "HYBRID");
    }
}

#[test]
fn a_file_may_be_empty() {
    for yaml in ["", "\n", "# gpu: off\n", "---\n", "{}"] {
        Scratch::new()
            .config(yaml)
            .run("--config c.yaml env")
            .exited(0)
            .has("MIOPEN_FIND_MODE", "FAST");
    }
}

#[test]
fn a_faulty_file_is_refused_with_the_cause() {
    let utf16: Vec<_> = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let cases: [(&[u8], &str); 13] = [
        (
            b"gpu: off\nvolumes: data",
            "unknown key \"volumes\"; did you mean volume?",
        ),
        (b"ROCM_INIT_GPU: off", "did you mean gpu?"),
        (
            b"cache_dir: a\ncache-dir: b",
            "\"cache_dir\" is given twice",
        ),
        (b"gpu: [auto, off]", "expected one value"),
        (b"volume:\n  - path: data", "expected one value at line 2"),
        ("# é\nvolume:\n\t- data".as_bytes(), "not tabs"),
        ("# é\ngpu: off\n\tinit: never".as_bytes(), "tab"),
        (b"```yaml\ngpu: off\n```", "backticks"),
        (b"gpu: off\n---\ngpu: auto", "more than one document"),
        (b"- gpu", "`key: value`"),
        (b"TOKEN=hunter2", "`key: value`"),
        (b"# caf\xe9", "save it as UTF-8"),
        (&utf16, "UTF-16"),
    ];
    for (yaml, cause) in cases {
        let scratch = Scratch::new();
        let outcome = scratch.config(yaml).run("--config c.yaml env");
        scratch.refused(
            outcome.never_mentions("hunter2"),
            &["cannot use c.yaml: ", cause],
        );
    }
}

#[test]
fn a_named_file_must_be_a_file() {
    for (path, cause) in [
        ("gone.yaml", "No such file"),
        (".", "it is a folder"),
        ("/dev/zero", "not a regular file"),
    ] {
        let scratch = Scratch::new();
        scratch.refused(
            &scratch.run(&format!("--config {path} env")),
            &[path, cause],
        );
    }
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let doubling: String = (1..60)
        .map(|level| format!(", &a{level} [*a{0}, *a{0}]", level - 1))
        .collect();
    for (yaml, cause) in [
        ("#".repeat((64 << 10) + 1), "larger than 64 KiB"),
        ("é".repeat(1 << 20), "larger than 64 KiB"),
        (
            format!("workload: {}", "[".repeat(60_000)),
            "more than 1000 brackets",
        ),
        (
            format!("workload: {}{}", "[".repeat(1000), "]".repeat(1000)),
            "expected one value",
        ),
        (
            format!("workload:\n{}a", "- ".repeat(30_000)),
            "expected one value",
        ),
        (format!("workload: [&a0 x{doubling}]"), "expected one value"),
        ("workload: &a [*a]".to_owned(), "expected one value"),
        (
            format!(
                "workload: [&a {}{}]",
                "x".repeat(4096),
                ",*a".repeat(20_000)
            ),
            "more than 1000 items",
        ),
        (
            format!("cache_dir: {}", "x".repeat(4097)),
            "longer than 4096 bytes",
        ),
    ] {
        let scratch = Scratch::new();
        let capped = "ulimit -v 65536 && ulimit -t 20 && exec \"$0\" --config c.yaml env";
        scratch.refused(
            &scratch
                .config(yaml)
                .command("sh")
                .args(["-c", capped, ROCM_INIT])
                .finish(),
            &[cause],
        );
    }
}
