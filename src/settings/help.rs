//! `--help`, the man page and the settings reference, all from the one table.

use super::sources::{Kind, Spec};
use super::table::TABLE;

const SUMMARY: &str = "the entrypoint for AMD ROCm containers";
const ABOUT: &str = "It repairs the environment, fixes volume ownership, drops root without losing\n\
                     the GPU, keeps compile caches, then runs COMMAND and serves as its init.";

const USAGES: [(&str, &str); 6] = [
    ("[OPTIONS] [--] COMMAND...", "Prepare, then run COMMAND"),
    ("doctor [OPTIONS] [COMMAND]", "Report what a start would do"),
    (
        "warm [OPTIONS] [COMMAND]",
        "Prepare and warm the cache, then exit",
    ),
    ("health [OPTIONS]", "Exit 0 if the GPU and the server work"),
    (
        "exec [OPTIONS] COMMAND...",
        "Run COMMAND as the server runs",
    ),
    (
        "prune [OPTIONS]",
        "Remove the caches of builds no longer in use",
    ),
];

const OTHER_OPTIONS: [(&str, &str); 11] = [
    ("--config FILE", "Read this file, not /etc/rocm-init.yaml"),
    ("--cpu", "The same as --gpu=off"),
    ("-s", "The same as --init=always"),
    ("-v", "The same as --log-level=debug"),
    ("--json", "For doctor: print the report as JSON"),
    (
        "--unused-for TIME",
        "For prune: spare what was used since [30d]",
    ),
    ("--dry-run", "For prune: only say what would be removed"),
    ("--manual", "Print the man page"),
    ("--reference", "Print the settings as Markdown"),
    ("-h, --help", "Print the help"),
    ("-V, --version", "Print the version"),
];

const SPELLINGS: &str = "Each setting is a flag (--cache-dir), a variable (ROCM_INIT_CACHE_DIR) and a key\n\
                         (cache_dir) in /etc/rocm-init.yaml, and wins in that order. An empty value counts\n\
                         as unset. For a list, repeat the flag, or use commas in the variable.";

const ENVIRONMENT: &str = "PUID and PGID replace the user's ids, and UMASK is applied. The command gets\n\
                           ROCM_INIT_DEVICE (gpu or cpu) and, on a GPU, ROCM_INIT_GFX (such as gfx1201)\n\
                           and ROCM_INIT_BF16 (1 or 0). As in tini, TINI_SUBREAPER stands for -s and\n\
                           TINI_KILL_PROCESS_GROUP for -g, whatever their value.";

const STATUS: &str = "The exit status is the command's own, or 128+n for signal n, 126 if the command\n\
                      is not executable, 127 if it is not found, and 125 for rocm-init's own errors.";

fn sections() -> impl Iterator<Item = &'static [Spec]> {
    TABLE.chunk_by(|first, second| first.section == second.section)
}

fn synopsis(spec: &Spec) -> String {
    let short = if spec.short.is_empty() {
        String::new()
    } else {
        format!("-{}, ", spec.short)
    };
    let more = if spec.kind.is_list() { "..." } else { "" };
    format!("{short}{} {}{more}", spec.flag(), spec.value)
        .trim_end()
        .to_owned()
}

fn shown_default(spec: &Spec) -> String {
    if spec.default.is_empty() || spec.kind == Kind::Switch {
        String::new()
    } else {
        format!(" [{}]", spec.default)
    }
}

pub fn help() -> String {
    let row = |left: &str, right: &str| format!("  {left:<36} {right}\n");
    let mut page = format!("rocm-init: {SUMMARY}\n\n{ABOUT}\n\nUsage:\n");
    page.extend(USAGES.map(|(usage, meaning)| row(&format!("rocm-init {usage}"), meaning)));
    for section in sections() {
        page += &format!("\n{}:\n", section[0].section);
        for spec in section {
            let sentence = spec
                .help
                .trim()
                .split(". ")
                .next()
                .unwrap_or_default()
                .trim_end_matches('.');
            page += &row(
                &synopsis(spec),
                &format!("{sentence}{}", shown_default(spec)),
            );
        }
    }
    page += "\nOther:\n";
    page.extend(OTHER_OPTIONS.map(|(option, meaning)| row(option, meaning)));
    format!("{page}\n{SPELLINGS}\n\n{ENVIRONMENT}\n\n{STATUS}\n")
}

pub fn manual() -> String {
    let item = |term: &str, meaning: &str| {
        format!(".TP\n\\fB{}\\fR\n{meaning}\n", term.replace('-', "\\-"))
    };
    let mut page = format!(
        ".TH ROCM-INIT 1 \"\" \"rocm-init {}\"\n",
        env!("CARGO_PKG_VERSION")
    );
    page += &format!(".SH NAME\nrocm-init \\- {SUMMARY}\n.SH SYNOPSIS\n");
    page.extend(USAGES.map(|(usage, meaning)| item(&format!("rocm-init {usage}"), meaning)));
    page += &format!(
        ".SH DESCRIPTION\n{ABOUT}\n.SH OPTIONS\n{}\n",
        SPELLINGS.replace("--", "\\-\\-")
    );
    for section in sections() {
        page += &format!(".SS {}\n", section[0].section);
        for spec in section {
            let meaning = format!(
                "{}{}\n.br\nVariable: {}",
                spec.help.trim(),
                shown_default(spec),
                spec.variable()
            );
            page += &item(&synopsis(spec), &meaning);
        }
    }
    page += ".SS Other\n";
    page.extend(OTHER_OPTIONS.map(|(option, meaning)| item(option, meaning)));
    format!("{page}.SH ENVIRONMENT\n{ENVIRONMENT}\n.SH EXIT STATUS\n{STATUS}\n")
}

pub fn reference() -> String {
    let mut page =
        format!("# Settings\n\n<!-- Made by `rocm-init --reference`. -->\n\n{SPELLINGS}\n");
    page += "[Input](input.md) has the forms of values and their limits.\n";
    for section in sections() {
        page += &format!(
            "\n## {}\n\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n",
            section[0].section
        );
        for spec in section {
            let flag = synopsis(spec).replace('|', "\\|");
            page += &format!(
                "| `{flag}` | `{}` | {} |{} |\n",
                spec.variable(),
                spec.default,
                spec.help
            );
        }
    }
    page += "\n## Other options\n\n| Option | Meaning |\n|---|---|\n";
    page.extend(OTHER_OPTIONS.map(|(option, meaning)| format!("| `{option}` | {meaning} |\n")));
    format!("{page}\n## Other variables\n\n{ENVIRONMENT}\n\n## Exit status\n\n{STATUS}\n")
}
