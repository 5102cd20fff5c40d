use crate::common::Finish;
use crate::scratch::{Scratch, run};

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    for (flags, variable, key, mode) in [
        ("--find-mode 1", "3", "5", "1"),
        ("--find-mode 4 --find-mode=1", "bad", "bad", "1"),
        ("", "3", "5", "3"),
        ("--find-mode ''", "3", "5", "3"),
        ("", "", "5", "5"),
        ("", " \"\"\r", "5", "5"),
        ("", "", "", "FAST"),
        ("", "", "''", "FAST"),
    ] {
        let scratch = Scratch::new();
        let mut command = scratch
            .config(format!("find_mode: {key}"))
            .rocm_init(&format!("--config c.yaml {flags} env"));
        command
            .env("ROCM_INIT_FIND_MODE", variable)
            .succeed()
            .has("MIOPEN_FIND_MODE", mode);
    }
}

#[test]
fn a_list_comes_whole_from_the_source_that_wins() {
    for (flags, variable, remapped) in [
        ("-e 1 --remap-exit=2", "3", [1, 2]),
        ("", "2,3", [2, 3]),
        ("", "\" 1 , 3 ,\"\r", [1, 3]),
        ("", "'1','2'", [1, 2]),
        ("", ",", [3, 4]),
    ] {
        let scratch = Scratch::new();
        scratch.config("remap_exit: [3, 4]");
        for status in 1..=4 {
            let mut command =
                scratch.rocm_init(&format!("--config c.yaml -s {flags} sh -c 'exit {status}'"));
            let expected = if remapped.contains(&status) {
                0
            } else {
                status
            };
            command
                .env("ROCM_INIT_REMAP_EXIT", variable)
                .finish()
                .exited(expected);
        }
    }
}

#[test]
fn every_variable_may_be_empty() {
    let reference = run(&[], "--reference").stdout;
    let names = reference
        .split('`')
        .filter(|word| word.starts_with("ROCM_INIT_"))
        .chain(["PUID", "PGID", "UMASK"]);
    let empty: Vec<_> = names.map(|name| (name, "")).collect();
    assert!(empty.len() > 20);
    run(&empty, "--cpu env")
        .exited(0)
        .has("MIOPEN_FIND_MODE", "FAST")
        .never_mentions("warning");
}

#[test]
fn a_variable_is_read_as_an_env_file_leaves_it() {
    for value in [
        "off",
        "OFF",
        " off\t",
        "off\r",
        "\"off\"\r",
        "'off'",
        "“off”",
        "‘off’",
        "\u{a0}off",
        "false",
    ] {
        run(&[("ROCM_INIT_GPU", value)], "env").has("HIP_VISIBLE_DEVICES", "-1");
    }
    for name in [
        "\u{feff}ROCM_INIT_GPU",
        "ROCM_INIT_GPU ",
        "export ROCM_INIT_GPU",
        "rocm_init_gpu",
    ] {
        run(&[(name, "off")], "env").has("HIP_VISIBLE_DEVICES", "-1");
    }
}

#[test]
fn an_unknown_variable_is_a_warning_without_its_value() {
    let outcome = run(
        &[
            ("ROCM_INIT_VOLUMES", "hunter2"),
            ("ROCM_INIT_XYZ", "hunter2"),
        ],
        "true",
    );
    outcome
        .exited(0)
        .never_mentions("hunter2")
        .logged("warning: ROCM_INIT_XYZ is not a setting\n");
    outcome.logged("warning: ROCM_INIT_VOLUMES is not a setting; did you mean ROCM_INIT_VOLUME?");
}

#[test]
fn the_outputs_are_not_settings() {
    let inherited = [
        ("ROCM_INIT_DEVICE", "gpu"),
        ("ROCM_INIT_GFX", "gfx1201"),
        ("ROCM_INIT_BF16", "1"),
    ];
    let outcome = run(&inherited, "--cpu env");
    outcome
        .has("ROCM_INIT_DEVICE", "cpu")
        .lacks("ROCM_INIT_GFX")
        .lacks("ROCM_INIT_BF16")
        .never_mentions("warning");
}

#[test]
fn umask_is_applied() {
    run(&[("UMASK", "\"027\"\r")], "sh -c umask").printed("0027");
}
