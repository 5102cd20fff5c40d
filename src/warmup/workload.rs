//! Picks the shapes out of a workload file, which may be a whole container log.

mod form;
mod lines;
#[cfg(test)]
mod tests;

use super::databases;
use crate::base::files;
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::probe::shape::{Shape, WEIGHTS_ONLY};
use anyhow::{Result, ensure};
use form::Form;
use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

const MAX_BYTES: u64 = 1 << 30;
const MAX_SHAPES: usize = 200_000;
const MAX_REPORTED: usize = 5;
/// No command is this long, so lines are not joined past it.
const MAX_COMMAND_BYTES: usize = 2048;

/// Reports what it cannot use, and returns the rest.
pub fn read(path: &Path, findings: &mut Findings) -> Vec<Shape> {
    let shown = path.display();
    let file = match Collector::of_file(path) {
        Ok(file) => file,
        Err(error) => {
            findings.warning(
                Code::WorkloadUnreadable,
                format!("cannot use the workload {shown}: {error}"),
            );
            return Vec::new();
        }
    };
    for (line, why) in &file.faults {
        findings.warning(
            Code::WorkloadLine,
            format!("{shown}:{line}: skipped this shape: {}", text::excerpt(why)),
        );
    }
    if file.more_faults > 0 {
        findings.warning(
            Code::WorkloadLine,
            format!("{shown}: skipped {} more", file.more_faults),
        );
    }
    if file.weights_only > 0 {
        let message = format!(
            "{shown}: skipped {}, because each time {WEIGHTS_ONLY}",
            text::count(file.weights_only, "shape")
        );
        findings.note(Code::WorkloadTraining, message);
    }
    if file.shapes.is_empty() {
        let fix = fix_for_no_shapes(path);
        findings.warning(
            Code::WorkloadEmpty,
            Advice::new(format!("the workload {shown} holds no shape"), fix),
        );
    }
    file.shapes
}

/// MIOpen keeps a perf-db beside the find-db, and only the find-db's keys are shapes.
fn fix_for_no_shapes(path: &Path) -> String {
    const PERF_DB_ENDINGS: [&str; 2] = [".udb.txt", ".udb"];
    let name = path.to_string_lossy();
    if !PERF_DB_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        return "run the server once with MIOPEN_ENABLE_LOGGING_CMD=1, and save its stderr".into();
    }
    let whole = std::path::absolute(path).unwrap_or_default();
    let folder = whole.parent().unwrap_or(&whole);
    let beside = databases::ending_in(folder, databases::FINDS_ENDING);
    let find_db = if beside.is_empty() {
        format!("*{}", databases::FINDS_ENDING)
    } else {
        text::join(beside.iter().map(|path| path.display()), " or ")
    };
    format!("this is MIOpen's perf-db; name the find-db beside it, {find_db}")
}

#[derive(Default)]
struct Collector {
    shapes: Vec<Shape>,
    known: HashSet<Shape>,
    /// A log repeats each command at every call, so each text is parsed once.
    seen: HashSet<u64>,
    /// A command that goes on in the next line, and the number of its first line.
    unfinished: Option<(usize, String)>,
    faults: Vec<(usize, String)>,
    more_faults: usize,
    weights_only: usize,
}

impl Collector {
    fn of_file(path: &Path) -> Result<Self> {
        let (file, metadata) = files::open(path)?;
        ensure!(
            metadata.len() <= MAX_BYTES,
            "it is larger than {} GiB; shorten it with: grep -o 'MIOpenDriver.*' | sort -u",
            MAX_BYTES >> 30
        );
        Self::default().read(file.take(MAX_BYTES))
    }

    fn read(mut self, source: impl Read) -> Result<Self> {
        lines::each(source, |number, line| {
            self.add_line(number, line);
            ensure!(
                self.shapes.len() <= MAX_SHAPES,
                "it holds more than {MAX_SHAPES} different shapes"
            );
            Ok(())
        })?;
        self.give_up_unfinished();
        Ok(self)
    }

    fn add_line(&mut self, number: usize, line: &str) {
        let form = Form::find(line);
        // The rest of `-m conv -g 1` looks like a command of its own.
        let goes_on = |(_, start): &mut (usize, String)| {
            (form.is_none() || start.trim_end().ends_with("-m"))
                && start.len() + line.len() < MAX_COMMAND_BYTES
        };
        if let Some((first, start)) = self.unfinished.take_if(goes_on) {
            let joined = format!("{}{line}", start.trim_end_matches('\\'));
            return self.add(first, &joined, Form::find(&joined));
        }
        self.give_up_unfinished();
        self.add(number, line, form);
    }

    fn add(&mut self, number: usize, line: &str, form: Option<Form<'_>>) {
        let Some(form) = form else { return };
        if form.is_unfinished(line) {
            self.unfinished = Some((number, line.to_owned()));
            return;
        }
        // What follows a command may differ in every line, so this set has a bound of its own.
        if self.seen.len() >= MAX_SHAPES {
            self.seen.clear();
        }
        if !self.seen.insert(xxh3_64(form.text().as_bytes())) {
            return;
        }
        match form.parse() {
            Ok(mut shapes) => {
                shapes.retain(|shape| self.known.insert(shape.clone()));
                self.shapes.extend(shapes);
            }
            Err(why) => self.skip(number, why),
        }
    }

    /// The defaults for its missing flags would make it another shape.
    fn give_up_unfinished(&mut self) {
        if let Some((number, _)) = self.unfinished.take() {
            self.skip(number, "the command is cut short".into());
        }
    }

    fn skip(&mut self, number: usize, why: String) {
        if why == WEIGHTS_ONLY {
            self.weights_only += 1;
        } else if self.faults.len() < MAX_REPORTED {
            self.faults.push((number, why));
        } else {
            self.more_faults += 1;
        }
    }
}
