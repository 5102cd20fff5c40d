//! The server's command, as a file on disk.

use super::Code;
use crate::base::files;
use crate::base::findings::{Advice, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::root::User;
use crate::settings::{CommandLine, is_rocm_init};
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "zsh", "fish", "ksh"];

#[derive(Default)]
pub struct Program {
    pub path: Option<PathBuf>,
    /// The first line of a script, after `#!`.
    shebang: Option<String>,
    pub is_interactive_shell: bool,
}

impl Program {
    pub fn check_line_endings(&self, findings: &mut Findings) {
        if let Some(fault) = self.line_ending_fault() {
            findings.problem(Code::CrlfScript, Advice::new(fault, CRLF_FIX));
        }
    }

    pub fn find(_: &User, command: &[OsString], environment: &Environment) -> Self {
        let Some((name, arguments)) = command.split_first() else {
            return Self::default();
        };
        let name = Path::new(name);
        let path = if name.as_os_str().as_bytes().contains(&b'/') {
            std::path::absolute(name).ok().filter(|path| path.exists())
        } else {
            environment
                .paths("PATH")
                .into_iter()
                .map(|folder| folder.join(name))
                .find(|path| path.is_file())
        };
        let is_shell = name
            .file_name()
            .is_some_and(|name| SHELLS.iter().any(|shell| name == *shell));
        let has_no_script = arguments.iter().all(|word| {
            ["-i", "-l", "-il", "-li", "--login"]
                .iter()
                .any(|flag| word == flag)
        });
        Self {
            shebang: path.as_deref().and_then(shebang),
            path,
            is_interactive_shell: is_shell && has_no_script,
        }
    }

    pub fn interpreter(&self) -> Option<&Path> {
        self.shebang
            .as_ref()?
            .split_whitespace()
            .next()
            .map(Path::new)
    }

    pub fn line_ending_fault(&self) -> Option<String> {
        let path = self.path.as_ref().filter(|_| {
            self.shebang
                .as_ref()
                .is_some_and(|line| line.ends_with('\r'))
        })?;
        Some(format!(
            "the script {} has Windows (CRLF) line endings",
            text::excerpt(&path.to_string_lossy())
        ))
    }
}

const CRLF_FIX: &str = "save it with LF endings; in Git, add `*.sh text eol=lf` to .gitattributes";

fn shebang(path: &Path) -> Option<String> {
    let mut start = [0; 256];
    let length = files::open(path).ok()?.0.read(&mut start).ok()?;
    let line = start[..length]
        .strip_prefix(b"#!")?
        .split(|&byte| byte == b'\n')
        .next()?;
    Some(String::from_utf8_lossy(line).into_owned())
}

/// PID 1 belongs to the server's user, so this is read only after the drop, and only as a hint.
pub fn running_command(_: &User) -> Option<Vec<OsString>> {
    let line = std::fs::read("/proc/1/cmdline").ok()?;
    let words = line
        .strip_suffix(&[0])?
        .split(|&byte| byte == 0)
        .map(|word| OsStr::from_bytes(word).to_owned());
    let mut command: Vec<_> = words.collect();
    while let Some(position) = command.iter().position(|word| is_rocm_init(word)) {
        command = CommandLine::parse(command.split_off(position + 1))
            .ok()?
            .command;
    }
    Some(command)
}
