use crate::common::{Finish, Outcome};
use crate::scratch::{Scratch, run};
use serde_json::Value;

/// With a missing command, these bring a line of each level.
const NOISY: [(&str, &str); 2] = [("HSA_XNACK", ""), ("MIOPEN_FIND_MODE", "quick")];

fn records(outcome: &Outcome) -> Vec<Value> {
    outcome
        .stderr
        .lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{outcome}")))
        .collect()
}

#[test]
fn a_plain_start_logs_a_few_lines_and_leaves_stdout_to_the_command() {
    let outcome = run(&[], "--cpu echo hello");
    assert_eq!(outcome.never_mentions("warning").stdout, "hello\n");
    assert!(
        (1..=5).contains(&outcome.stderr.lines().count()),
        "{outcome}"
    );
    assert!(
        outcome
            .stderr
            .lines()
            .all(|line| line.starts_with("rocm-init: ")),
        "{outcome}"
    );
}

#[test]
fn each_level_shows_itself_and_the_graver_ones() {
    let lines = [
        "rocm-init: error: cannot run",
        "rocm-init: warning: ignored",
        "rocm-init: unset HSA_XNACK",
    ];
    for (level, shown) in [
        ("off", 0),
        ("error", 1),
        ("warn", 2),
        ("WARNING", 2),
        ("info", 3),
        ("debug", 3),
    ] {
        let outcome = run(&NOISY, &format!("--log-level {level} no-such-program"));
        assert_eq!(
            lines.map(|line| outcome.mentions(line)),
            [0, 1, 2].map(|rank| rank < shown),
            "{outcome}"
        );
        assert!(
            outcome.stdout.is_empty() && outcome.stderr.is_empty() == (shown == 0),
            "{outcome}"
        );
    }
}

#[test]
fn exec_is_quiet_unless_asked() {
    assert_eq!(run(&NOISY, "exec true").exited(0).stderr, "");
    run(&NOISY, "exec --log-level debug true").logged("rocm-init: debug: ignored MIOPEN_FIND_MODE");
}

#[test]
fn json_lines_have_the_documented_fields() {
    let records = records(&run(&NOISY, "--log-format json no-such-program"));
    for record in &records {
        humantime::parse_rfc3339(record["time"].as_str().unwrap()).unwrap();
        assert!(
            record["source"] == "rocm-init" && record["message"].is_string(),
            "{record}"
        );
    }
    let with = |field: &str, value: &str| {
        records
            .iter()
            .find(|record| record[field] == value)
            .unwrap()
    };
    assert_eq!(with("code", "bad-variable")["level"], "warning");
    assert!(with("code", "bad-variable")["fix"].is_string());
    assert_eq!(with("code", "environment")["level"], "info");
    assert_eq!(with("code", "environment").get("fix"), None);
    assert_eq!(
        with("level", "error")["message"],
        "cannot run \"no-such-program\": not found"
    );
}

#[test]
fn errors_in_the_settings_are_json_too() {
    for (cache_dir, line) in [
        ("", "--bogus"),
        ("", "--gpu bad env"),
        ("", "--config gone env"),
        ("", ""),
        ("a #", "env"),
    ] {
        let outcome = run(
            &[
                ("ROCM_INIT_CACHE_DIR", cache_dir),
                ("ROCM_INIT_LOG_FORMAT", "json"),
            ],
            line,
        );
        assert!(
            matches!(&records(outcome.exited(125))[..], [record] if record["level"] == "error"),
            "{outcome}"
        );
    }
}

#[test]
fn no_value_can_forge_a_line_or_steer_the_terminal() {
    const FORGERY: &str = "x\nforged\r\u{1b}[2J\u{85}\u{2028}\u{202e}\"}";
    let (odd_setting, odd_variable) = (format!("ROCM_INIT_{FORGERY}"), format!("HIP_{FORGERY}"));
    let variables = [
        (&*odd_setting, "1"),
        (&*odd_variable, ""),
        ("HSA_OVERRIDE_GFX_VERSION", FORGERY),
    ];
    for (format, start) in [("text", "rocm-init: "), ("json", "{\"time\":")] {
        for option in ["--", "--gpu", "--config"] {
            let scratch = Scratch::new();
            let mut command = scratch.rocm_init(&format!("--log-format {format} {option}"));
            let outcome = command.args([FORGERY, "env"]).envs(variables).finish();
            for line in outcome.logged("forged").stderr.split_terminator('\n') {
                assert!(
                    line.starts_with(start) && line.bytes().all(|byte| matches!(byte, b' '..=b'~')),
                    "{outcome}"
                );
            }
        }
    }
}

#[test]
fn a_log_that_cannot_be_written_stops_nothing() {
    let (reader, broken) = std::io::pipe().unwrap();
    drop(reader);
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    for stderr in [std::process::Stdio::from(broken), full.into()] {
        Scratch::new()
            .rocm_init("echo started")
            .envs(NOISY)
            .stderr(stderr)
            .succeed()
            .printed("started");
    }
}
