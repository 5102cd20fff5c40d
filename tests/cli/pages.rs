use crate::common::{Finish, in_checkout};
use crate::scratch::{Scratch, run};

#[test]
fn help_and_version_need_no_valid_setting_and_change_nothing() {
    let version = concat!("rocm-init ", env!("CARGO_PKG_VERSION"), "\n");
    for (line, page) in [
        ("--help", "Usage:"),
        ("-h", "--cache-dir DIR"),
        ("doctor --help", "Usage:"),
        ("-- rocm-init --help", "Usage:"),
        ("--version", version),
        ("-V", version),
    ] {
        let scratch = Scratch::new();
        let outcome = scratch
            .rocm_init(line)
            .env("ROCM_INIT_GPU", "bad")
            .succeed();
        assert!(
            outcome.printed(page).stderr.is_empty() && scratch.is_untouched(),
            "{outcome}"
        );
    }
}

#[test]
fn a_page_that_cannot_be_written_is_an_error() {
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    Scratch::new()
        .rocm_init("--manual")
        .stdout(full)
        .finish()
        .exited(125)
        .logged("No space left");
}

#[test]
fn the_settings_reference_is_current() {
    let kept = std::fs::read_to_string(in_checkout("docs/settings.md")).unwrap();
    assert!(
        kept == run(&[], "--reference").stdout,
        "run: cargo run -- --reference > docs/settings.md"
    );
}

#[test]
fn the_man_page_has_every_variable_and_only_known_requests() {
    let (manual, reference) = (run(&[], "--manual"), run(&[], "--reference").stdout);
    for variable in reference
        .split('`')
        .filter(|word| word.starts_with("ROCM_INIT_"))
    {
        manual.printed(&format!("Variable: {variable}\n"));
    }
    for line in manual
        .printed(".TH ROCM-INIT 1")
        .stdout
        .lines()
        .filter(|line| line.starts_with(['.', '\'']))
    {
        assert!(
            [".TH", ".SH", ".SS", ".TP", ".br"].contains(&&line[..3]),
            "{line}"
        );
    }
}
