//! The shapes that the `workload` and `tune` settings ask for.

use super::{builtin, collapse, workload};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::cache::state::key;
use crate::probe::shape::Shape;
use crate::settings::{Settings, Workload};
use std::collections::HashSet;

pub struct Shapes {
    pub to_tune: Vec<Shape>,
    pub to_compile: Vec<Shape>,
    /// Whether a workload file was of no use.
    pub lacks_file: bool,
}

/// Changes when the shapes may have. It is stored.
pub fn stamp(settings: &Settings) -> String {
    let sources = settings.workload.iter().map(|source| match source {
        Workload::Builtin => format!("builtin {}", builtin::LAST_CHANGED_IN),
        Workload::File(path) => format!("{} {}", key::path(path), key::stamp(Some(path))),
    });
    format!("{}, tune {}", text::join(sources, ", "), settings.tune)
}

impl Shapes {
    pub fn read(settings: &Settings, findings: &mut Findings) -> Self {
        let (mut own, mut common, mut lacks_file) = (Vec::new(), Vec::new(), false);
        for source in &settings.workload {
            match source {
                Workload::Builtin => common = builtin::shapes(),
                Workload::File(path) => {
                    let shapes = workload::read(path, findings);
                    lacks_file |= shapes.is_empty();
                    own.extend(shapes);
                }
            }
        }
        let mut seen = HashSet::new();
        own.retain(|shape| seen.insert(shape.clone()));
        if settings.tune && own.is_empty() {
            let cause = "tune has no shapes of the server's, so nothing is benchmarked";
            let fix = "name the server's log with --workload";
            findings.warning(Code::TuneWithoutFile, Advice::new(cause, fix));
        }
        // A tuned record holds for one exact shape, so with `tune` none may stand in for another.
        let (to_tune, mut to_compile) = if settings.tune {
            (own.clone(), own)
        } else {
            (Vec::new(), collapse::for_compiling(own))
        };
        to_compile.extend(common);
        Self {
            to_tune,
            to_compile,
            lacks_file,
        }
    }
}
