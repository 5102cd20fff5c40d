//! A bad setting exits 125 with its value, its origin and the fix, before anything changes.

use crate::common::Finish;
use crate::scratch::Scratch;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// Key, value and fix. Were one taken, it would still name nothing outside the scratch folder.
const BAD: [(&str, &str, &str); 37] = [
    (
        "user",
        "no-such-account",
        "use one that it has, or a number",
    ),
    ("user", "a:b:c", "USER:GROUP"),
    ("user", "4294967296", "use an id from 0 to"),
    ("user_from", "~/data", "no shell expands it"),
    ("volume", "a/../b", "without \"..\""),
    ("volume", "./data:/data", "inside the container"),
    ("volume", "data:ro", "inside the container"),
    ("volume", "[data]", "without brackets"),
    ("volume", "data /more", "give one path"),
    ("chown", "always", "auto, full, off"),
    ("gpu", "maybe", "auto, require, off"),
    ("gfx_override", "10.3.0", "auto, off, trust"),
    ("verify", "maybe", "on or off"),
    ("rocm_path", "/no/such/folder", "a folder that exists"),
    ("cache_dir", "$HOME/cache", "no shell expands it"),
    ("cache_dir", "data/${USER}", "no shell expands it"),
    ("cache_dir", "C:\\cache", "inside the container"),
    ("cache_dir", "off", "leave the value empty"),
    ("cache_dir", "cache\"", "stray quotes"),
    ("cache_dir", "a\tb", "control character"),
    ("find_mode", "quick", "NORMAL, FAST"),
    ("warmup", "later", "auto, before, background, off"),
    ("warmup_timeout", "1h30", "such as 500ms"),
    ("warmup_timeout", "8d", "at most 7 days"),
    ("workload", "~/log", "no shell expands it"),
    ("tune", "2", "on or off"),
    ("init", "sometimes", "auto, always, never"),
    ("signal_group", "all", "on or off"),
    ("remap_exit", "256", "0 to 255"),
    ("parent_death_signal", "RTMAX-40", "a signal's name"),
    ("rewrite_signal", "TERM", "FROM:TO"),
    ("rewrite_signal", "KILL:TERM", "never forwarded"),
    (
        "grace",
        "18446744073709551615s 1000000000ns",
        "at most 7 days",
    ),
    ("grace", "-1", "such as 500ms"),
    ("grace", "1,5s", "such as 500ms"),
    ("log_level", "loud", "off, error, warn, info, debug"),
    ("log_format", "xml", "text, json"),
];

#[test]
fn in_a_flag() {
    for (key, value, fix) in BAD {
        let (scratch, flag) = (Scratch::new(), format!("--{}", key.replace('_', "-")));
        let outcome = scratch
            .rocm_init("")
            .arg(format!("{flag}={value}"))
            .arg("env")
            .finish();
        scratch.refused(
            &outcome,
            &[&format!("bad value {value:?} in {flag}: "), fix],
        );
    }
}

#[test]
fn in_a_variable() {
    let settings =
        BAD.map(|(key, value, fix)| (format!("ROCM_INIT_{}", key.to_uppercase()), value, fix));
    let others = [
        (
            "ROCM_INIT_GPU",
            "off # for now",
            "put the comment on a line of its own",
        ),
        ("PUID", "me", "use an id"),
        ("PGID", "-1", "use an id"),
        ("UMASK", "999", "octal"),
    ];
    for (name, value, fix) in settings
        .into_iter()
        .chain(others.map(|(name, value, fix)| (name.into(), value, fix)))
    {
        let scratch = Scratch::new();
        let outcome = scratch.rocm_init("env").env(&name, value).finish();
        scratch.refused(
            &outcome,
            &[&format!("bad value {value:?} in {name}: "), fix],
        );
    }
}

#[test]
fn in_the_file() {
    for (key, value, fix) in BAD {
        let scratch = Scratch::new();
        let mut command = scratch
            .config(format!("{key}: {value:?}"))
            .rocm_init("--config c.yaml env");
        let outcome = command
            .env_remove("ROCM_INIT_VERIFY")
            .env_remove("ROCM_INIT_WARMUP")
            .finish();
        scratch.refused(
            &outcome,
            &[&format!("bad value {value:?} in {key} of c.yaml: "), fix],
        );
    }
}

#[test]
fn a_system_folder_is_no_volume() {
    // `doctor` would change nothing even if it took one.
    for folder in ["/", "//usr/./", "/etc/ssl", "/dev"] {
        let scratch = Scratch::new();
        scratch.refused(
            &scratch.run(&format!("doctor --volume {folder}")),
            &[folder, "not a system folder"],
        );
    }
}

#[test]
fn settings_that_contradict_each_other_are_both_named() {
    let scratch = Scratch::new();
    let outcome = scratch
        .rocm_init("--warmup background env")
        .env("ROCM_INIT_INIT", "never")
        .finish();
    scratch.refused(&outcome, &["in --warmup needs an init", "ROCM_INIT_INIT"]);
}

#[test]
fn a_bad_command_is_not_quoted_since_it_may_hold_a_secret() {
    let scratch = Scratch::new();
    let outcome = scratch
        .rocm_init("env")
        .env("ROCM_INIT_WARMUP_COMMAND", "warm --token 'hunter2")
        .finish();
    scratch.refused(
        outcome.never_mentions("hunter2"),
        &["ROCM_INIT_WARMUP_COMMAND: close its quotes"],
    );
}

#[test]
fn a_value_that_is_not_text_or_is_huge_is_refused_briefly() {
    let (scratch, bytes) = (Scratch::new(), OsStr::from_bytes(b"caf\xe9"));
    scratch.refused(
        &scratch
            .rocm_init("--cache-dir")
            .arg(bytes)
            .arg("env")
            .finish(),
        &["--cache-dir", "UTF-8"],
    );
    scratch.refused(
        &scratch
            .rocm_init("env")
            .env("ROCM_INIT_CACHE_DIR", bytes)
            .finish(),
        &["_CACHE_DIR", "UTF-8"],
    );
    let outcome = scratch
        .rocm_init("env")
        .env("ROCM_INIT_GPU", "x".repeat(100_000))
        .finish();
    assert!(outcome.exited(125).stderr.len() < 400, "{outcome}");
}
