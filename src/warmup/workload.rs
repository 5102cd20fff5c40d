//! Picks the shapes out of a workload file, which may be a whole container log.

use super::driver_line;
use crate::findings::Findings;
use crate::probe::shape::{Shape, WEIGHTS_ONLY};
use crate::{files, text};
use anyhow::{Result, ensure};
use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

const MOST_BYTES: u64 = 4 << 30;
const MOST_SHAPES: usize = 200_000;
const LONGEST_LINE: u64 = 64 << 10;
const MOST_REPORTED: usize = 5;

/// Reports what it cannot use, and returns the rest.
pub fn read(path: &Path, findings: &mut Findings) -> Vec<Shape> {
    let mut file = File::default();
    let shown = path.display();
    if let Err(error) = file.read(path) {
        findings.warning("workload-unreadable", format!("cannot use the workload {shown}: {error}"), "");
        return Vec::new();
    }
    for (line, why) in &file.faults {
        findings.warning("workload-line", format!("{shown}:{line}: skipped this shape: {}", text::excerpt(why)), "");
    }
    if file.more_faults > 0 {
        findings.warning(
            "workload-line",
            format!("{shown}: skipped {} more", text::count(file.more_faults, "shape")),
            "",
        );
    }
    if file.weights_only > 0 {
        let message =
            format!("{shown}: skipped {}, because each time {WEIGHTS_ONLY}", text::count(file.weights_only, "shape"));
        findings.note("workload-training", message, "");
    }
    if file.shapes.is_empty() {
        let fix = "run the server once with MIOPEN_ENABLE_LOGGING_CMD=1, and save its stderr";
        findings.warning("workload-empty", format!("the workload {shown} holds no shape"), fix);
    }
    file.shapes
}

#[derive(Default)]
struct File {
    shapes: Vec<Shape>,
    /// A log repeats each command at every call, so each text is parsed once.
    seen: HashSet<u64>,
    faults: Vec<(usize, String)>,
    more_faults: usize,
    weights_only: usize,
}

impl File {
    fn read(&mut self, path: &Path) -> Result<()> {
        let (file, metadata) = files::open(path)?;
        ensure!(metadata.len() <= MOST_BYTES, "it is larger than {} GiB", MOST_BYTES >> 30);
        let mut reader = BufReader::with_capacity(256 << 10, file);
        let start = reader.fill_buf()?;
        ensure!(!start.starts_with(b"\xff\xfe") && !start.starts_with(b"\xfe\xff"), "it is UTF-16; save it as UTF-8");
        let (mut line, mut number) = (Vec::new(), 1);
        while (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
            // Progress bars end their lines with a bare CR.
            for piece in String::from_utf8_lossy(&line).split('\r') {
                self.add(number, piece);
            }
            ensure!(self.seen.len() <= MOST_SHAPES, "it holds more than {MOST_SHAPES} different shapes");
            number += usize::from(line.ends_with(b"\n"));
            line.clear();
        }
        Ok(())
    }

    fn add(&mut self, number: usize, line: &str) {
        let Some(form) = Form::find(line).filter(|form| self.seen.insert(xxh3_64(form.text().as_bytes()))) else {
            return;
        };
        match form.parse() {
            Ok(shapes) => self.shapes.extend(shapes),
            Err(why) if why == WEIGHTS_ONLY => self.weights_only += 1,
            Err(why) if self.faults.len() < MOST_REPORTED => self.faults.push((number, why)),
            Err(_) => self.more_faults += 1,
        }
    }
}

/// The part of a line that is meant as a shape.
#[derive(Debug)]
pub enum Form<'line> {
    Command(&'line str),
    Key(&'line str),
}

impl<'line> Form<'line> {
    pub fn find(line: &'line str) -> Option<Self> {
        const PROGRAM: &str = "miopendriver";
        let line = text::clean(line);
        if line.starts_with('#') {
            return None;
        }
        let mut starts = memchr::memchr2_iter(b'M', b'm', line.as_bytes());
        let named =
            starts.find(|&at| line.get(at..at + PROGRAM.len()).is_some_and(|name| name.eq_ignore_ascii_case(PROGRAM)));
        let command = named.map_or(line, |at| line[at + PROGRAM.len()..].trim_start_matches(".exe").trim_start());
        let is_convolution = command.get(..4).is_some_and(|word| word.eq_ignore_ascii_case("conv"));
        if is_convolution
            && (named.is_some()
                || command.split_ascii_whitespace().nth(1).is_some_and(|word| word.starts_with('-') && word.len() > 1))
        {
            // A JSON log closes its string here, and a coloured one resets.
            return command.split(['"', '\\', '\u{1b}']).next().map(Self::Command);
        }
        let words = line.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter));
        words.into_iter().find(|word| looks_like_key(word)).map(Self::Key)
    }

    fn text(&self) -> &str {
        match self {
            Self::Command(text) | Self::Key(text) => text,
        }
    }

    pub fn parse(&self) -> Result<Vec<Shape>, String> {
        match self {
            Self::Command(command) => driver_line::parse(command),
            Self::Key(key) => key.parse().map(|shape| vec![shape]),
        }
    }
}

/// Three or four numbers, then a filter such as `3x3`. A date or a UUID has no such filter.
fn looks_like_key(word: &str) -> bool {
    let is_number = |field: &str| field.starts_with(|first: char| first.is_ascii_digit());
    is_number(word) && word.split('-').skip(3).take(2).any(|field| is_number(field) && field.contains(['x', 'X']))
}
