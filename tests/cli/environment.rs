use crate::common::Finish;
use crate::scratch::{Scratch, run};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const FIND_MODE: &str = "MIOPEN_FIND_MODE";
/// On a machine that has a GPU, an override would otherwise be judged too.
const ENV: &str = "--gfx-override trust env";

#[test]
fn a_slip_is_mended_and_logged_once() {
    for (name, given, mended) in [
        (OVERRIDE, "", None),
        (OVERRIDE, " \"\"\r", None),
        (OVERRIDE, "# none", None),
        (OVERRIDE, "gfx1030", Some("10.3.0")),
        (OVERRIDE, "GFX90A", Some("9.0.10")),
        (OVERRIDE, "10.3", Some("10.3.0")),
        (OVERRIDE, "\"11.0.0\" # RX 7600\r", Some("11.0.0")),
        ("HSA_OVERRIDE_GFX_VERSION_1", "'gfx1100' ", Some("11.0.0")),
        ("HSA_ENABLE_SDMA", " 0\t", Some("0")),
        ("HIP_FORCE_DEV_KERNARG", "“1”", Some("1")),
        ("MIOPEN_ENABLE_LOGGING_CMD", "", None),
        ("ROCBLAS_LAYER", "2\r", Some("2")),
        (
            "PYTORCH_HIP_ALLOC_CONF",
            "'max_split_size_mb:512'",
            Some("max_split_size_mb:512"),
        ),
        ("ROCM_HOME", "/opt/rocm #2\r", Some("/opt/rocm #2")),
        ("TMPDIR", "", None),
        (FIND_MODE, "\"fast\"", Some("fast")),
        (FIND_MODE, "default", Some("DYNAMIC_HYBRID")),
        (FIND_MODE, "dynamic-hybrid", Some("DYNAMIC_HYBRID")),
    ] {
        let outcome = run(&[(name, given)], ENV);
        assert_eq!(outcome.get(name), mended, "{outcome}");
        assert_eq!(
            outcome.stderr.matches(&format!(" {name} ")).count(),
            1,
            "{outcome}"
        );
    }
}

#[test]
fn a_valid_value_passes_unchanged_and_unmentioned() {
    for (name, value) in [
        (OVERRIDE, "0.0.0"),
        (FIND_MODE, "normal"),
        (FIND_MODE, "5"),
        ("MIOPEN_FIND_ENFORCE", "search"),
        ("HSA_CU_MASK", "0:0-7; 1:0-3"),
        ("MIOPEN_USER_DB_PATH", "my db"),
    ] {
        let outcome = run(&[(name, value)], &format!("--find-mode hybrid {ENV}"));
        assert!(!outcome.has(name, value).stderr.contains(name), "{outcome}");
    }
}

#[test]
fn junk_is_removed_with_a_warning() {
    for (name, junk, left) in [
        (OVERRIDE, "10.3.0.0", None),
        (OVERRIDE, "64.0.0", None),
        (OVERRIDE, "${GFX}", None),
        ("MIOPEN_FIND_ENFORCE", "always", None),
        (FIND_MODE, "quick", Some("HYBRID")),
        (FIND_MODE, "8", Some("HYBRID")),
    ] {
        let outcome = run(&[(name, junk)], "--find-mode hybrid env");
        outcome.logged(&format!(
            "warning: ignored {name}={junk:?}, which ROCm cannot read. Fix: "
        ));
        assert_eq!(outcome.get(name), left, "{outcome}");
    }
}

#[test]
fn a_mask_is_tidied_but_an_empty_one_is_kept_with_a_warning() {
    for name in [
        "HIP_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
        "CUDA_VISIBLE_DEVICES",
    ] {
        run(&[(name, "\"8, 9\"\r")], "env").has(name, "8,9");
        for empty in ["", "''"] {
            run(&[(name, empty)], "env")
                .has(name, "")
                .logged(&format!("warning: {name} is empty"));
        }
    }
}

#[test]
fn the_find_mode_setting_is_the_default() {
    for (flags, given, mode) in [
        ("", "", "FAST"),
        ("--find-mode normal", "", "NORMAL"),
        ("--find-mode DEFAULT", "", "DYNAMIC_HYBRID"),
        ("--find-mode normal", "2", "2"),
    ] {
        run(&[(FIND_MODE, given)], &format!("{flags} env")).has(FIND_MODE, mode);
    }
}

#[test]
fn miopens_folders_exist_even_without_a_gpu() {
    let scratch = Scratch::new();
    let outcome = scratch
        .rocm_init("--cpu env")
        .env("MIOPEN_USER_DB_PATH", "")
        .succeed();
    for name in ["MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"] {
        let folder = Path::new(outcome.get(name).unwrap());
        assert!(
            folder.is_dir() && folder.starts_with(scratch.path("")),
            "{outcome}"
        );
    }
}

#[test]
fn unrelated_variables_are_neither_touched_nor_printed() {
    let names = [
        "HF_TOKEN",
        "HF_HOME",
        "AMD_API_KEY",
        "PYTORCH_INDEX_URL",
        "TRITON_KEY",
        "HIPCHAT",
        "MY_HSA_KEY",
    ];
    for value in ["", " \"hunter2\" # old"] {
        let variables = names.map(|name| (name, value));
        let outcome = run(&variables, "env");
        for name in names {
            outcome.has(name, value);
        }
        for line in [
            "true",
            "doctor",
            "doctor --json",
            "warm",
            "health",
            "no-such-program",
        ] {
            run(&variables, &format!("--log-level debug {line}")).never_mentions("hunter2");
        }
    }
}

#[test]
fn bytes_that_are_not_text_pass_through_unless_rocm_wants_a_word() {
    let (scratch, bytes) = (Scratch::new(), OsStr::from_bytes(b"caf\xe9"));
    let names = [
        OsStr::new("HIP_PATH"),
        OsStr::new("OTHER"),
        bytes,
        OsStr::new(OVERRIDE),
    ];
    let output = scratch
        .rocm_init("env")
        .envs(names.map(|name| (name, bytes)))
        .output()
        .unwrap();
    let has = |name: &OsStr| {
        output
            .stdout
            .split(|&byte| byte == b'\n')
            .any(|line| line == [name.as_bytes(), b"=caf\xe9"].concat())
    };
    assert_eq!(names.map(has), [true, true, true, false]);
}
