//! The shapes that are done, one line each, written as they finish so that a kill loses none.

use super::record::Record;
use crate::base::files;
use crate::cache::{Caches, state};
use crate::probe::protocol::Task;
use crate::probe::shape::Shape;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// One run over the shapes.
#[derive(Clone, Copy)]
pub struct Pass {
    pub task: Task,
    /// Its word in the stored list.
    name: &'static str,
    round: usize,
}

impl Pass {
    pub const TUNE: Self = Self {
        task: Task::Tune,
        name: "Tune",
        round: 1,
    };

    pub fn compile(round: usize) -> Self {
        Self {
            task: Task::Compile,
            name: "Compile",
            round,
        }
    }

    fn line(self, shape: &Shape) -> String {
        format!("{} {} {shape}", self.name, self.round)
    }
}

pub struct DoneList {
    lines: HashSet<String>,
    file: Option<File>,
}

impl DoneList {
    /// The list beside `record`. It starts afresh if the kernels that it stands for are gone.
    pub fn open(record: &Path, caches: &Caches) -> Self {
        let path = record.with_extension("done");
        if !Record::load(record, caches).is_some_and(|record| record.vouches_for_shapes(caches)) {
            let _ = fs::remove_file(&path);
        }
        let text = files::open(&path).and_then(|(file, _)| io::read_to_string(file));
        let text = text.unwrap_or_default();
        Self {
            lines: text.lines().map(str::to_owned).collect(),
            file: state::open_to_append(&path).ok(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn contains(&self, pass: Pass, shape: &Shape) -> bool {
        self.lines.contains(&pass.line(shape))
    }

    pub fn add(&mut self, pass: Pass, shape: &Shape) {
        let line = pass.line(shape);
        if let Some(file) = &mut self.file {
            // A line that is lost costs only one shape again.
            let _ = file.write_all(format!("{line}\n").as_bytes());
        }
        self.lines.insert(line);
    }
}
