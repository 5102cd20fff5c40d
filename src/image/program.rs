//! The server's command, as a file on disk.

use super::python::Python;
use crate::base::files;
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::root::User;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "zsh", "fish", "ksh"];
const INTERACTIVE_FLAGS: [&str; 5] = ["-i", "-l", "-il", "-li", "--login"];
/// Programs that only start another, in an environment that cannot be known beforehand.
const LAUNCHERS: [&str; 27] = [
    "bun",
    "busybox",
    "catatonit",
    "conda",
    "dumb-init",
    "env",
    "gosu",
    "hatch",
    "make",
    "mamba",
    "micromamba",
    "node",
    "npm",
    "numactl",
    "pdm",
    "pipenv",
    "pixi",
    "poetry",
    "setpriv",
    "su-exec",
    "sudo",
    "supervisord",
    "taskset",
    "timeout",
    "tini",
    "uv",
    "uvx",
];

/// What kind of program a command is.
pub enum Runs {
    Python(Python),
    /// An ELF program, with links resolved.
    Native(PathBuf),
    /// No command, a script in another language, or a program that only starts another.
    Unknown,
}

#[derive(Default)]
pub struct Program {
    pub path: Option<PathBuf>,
    /// The first line of a script, after `#!`.
    shebang: Option<String>,
    is_elf: bool,
    /// The Python module that follows `-m`.
    module: Option<String>,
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
        let path = locate(Path::new(name), environment);
        let start = path.as_deref().and_then(first_bytes).unwrap_or_default();
        let is_shell = SHELLS.contains(&file_name(Path::new(name)));
        let is_flag = |word: &OsString| INTERACTIVE_FLAGS.iter().any(|flag| word == flag);
        Self {
            path,
            shebang: shebang(&start),
            is_elf: is_elf(&start),
            module: module(arguments),
            is_interactive_shell: is_shell && arguments.iter().all(is_flag),
        }
    }

    /// The name of the Python module that it runs, or else of its file.
    pub(super) fn name(&self) -> &str {
        let file = self.path.as_deref().map_or("", file_name);
        match &self.module {
            Some(module) if is_python(Path::new(file)) => module,
            _ => file,
        }
    }

    pub(super) fn runs(&self, environment: &Environment) -> Runs {
        let Some(path) = &self.path else {
            return Runs::Unknown;
        };
        if SHELLS.contains(&self.name()) || LAUNCHERS.contains(&self.name()) {
            return Runs::Unknown;
        }
        let interpreter = self.real_interpreter(environment);
        let executable = interpreter.as_ref().unwrap_or(path);
        if is_python(executable) {
            // A script in Python's place, such as pyenv's shim, chooses the real one as it runs.
            let is_real =
                self.is_elf || first_bytes(executable).is_some_and(|start| is_elf(&start));
            let python = Python::of_interpreter(executable, environment).filter(|_| is_real);
            return python.map_or(Runs::Unknown, Runs::Python);
        }
        match path.canonicalize() {
            Ok(real) if self.is_elf => Runs::Native(real),
            _ => Runs::Unknown,
        }
    }

    /// The program that a script's first line names.
    pub fn interpreter(&self) -> Option<&Path> {
        let mut words = self.shebang.as_ref()?.split_whitespace();
        words.next().map(Path::new)
    }

    /// The same, but for `#!/usr/bin/env NAME` the program of that name.
    pub(super) fn real_interpreter(&self, environment: &Environment) -> Option<PathBuf> {
        let first = self.interpreter()?;
        if !first.ends_with("env") {
            return Some(first.to_owned());
        }
        let mut words = self.shebang.as_ref()?.split_whitespace().skip(1);
        let name = words.find(|word| !word.starts_with('-'))?;
        locate(Path::new(name), environment)
    }

    pub fn line_ending_fault(&self) -> Option<String> {
        if !self.shebang.as_ref()?.ends_with('\r') {
            return None;
        }
        let path = self.path.as_ref()?;
        Some(format!(
            "the script {} has Windows (CRLF) line endings",
            text::excerpt(&path.to_string_lossy())
        ))
    }
}

const CRLF_FIX: &str = "save it with LF endings; in Git, add `*.sh text eol=lf` to .gitattributes";

/// The file that a command's name stands for.
pub(super) fn locate(name: &Path, environment: &Environment) -> Option<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        return std::path::absolute(name).ok().filter(|path| path.exists());
    }
    let folders = environment.paths("PATH");
    let mut paths = folders.iter().map(|folder| folder.join(name));
    paths.find(|path| path.is_file())
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// `python`, `python3` or `python3.13t`, but not `python-server`.
pub(super) fn is_python(path: &Path) -> bool {
    let version = file_name(path).strip_prefix("python");
    version.is_some_and(|version| version.is_empty() || version.starts_with('3'))
}

fn first_bytes(path: &Path) -> Option<Vec<u8>> {
    let mut start = vec![0; 256];
    let length = files::open(path).ok()?.0.read(&mut start).ok()?;
    start.truncate(length);
    Some(start)
}

fn is_elf(start: &[u8]) -> bool {
    start.starts_with(&object::elf::ELFMAG)
}

fn shebang(start: &[u8]) -> Option<String> {
    let rest = start.strip_prefix(b"#!")?;
    let line = rest.split(|&byte| byte == b'\n').next()?;
    Some(String::from_utf8_lossy(line).into_owned())
}

fn module(arguments: &[OsString]) -> Option<String> {
    let options = arguments.iter();
    let mut options = options.take_while(|word| word.as_bytes().starts_with(b"-"));
    let position = options.position(|word| word == "-m")?;
    Some(arguments.get(position + 1)?.to_str()?.to_owned())
}
