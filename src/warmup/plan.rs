//! The jobs that a warm cache takes, whether or not they are done.

use super::command::WarmupCommand;
use super::record::Record;
use super::shapes;
use crate::base::text;
use crate::cache::Caches;
use crate::environment::Environment;
use crate::gpu::{Model, Verdict};
use crate::image::{Image, Stack};
use crate::root::User;
use crate::settings::Settings;
use std::fmt;
use std::path::{Path, PathBuf};

/// The work that one record is about.
pub struct Job<'start> {
    pub work: Work<'start>,
    pub record: PathBuf,
}

pub enum Work<'start> {
    Shapes(Target<'start>),
    Command(WarmupCommand<'start>),
}

/// One MIOpen on one GPU model.
pub struct Target<'start> {
    pub model: Model,
    pub stack: &'start Stack,
    pub miopen: &'start Path,
}

impl Work<'_> {
    /// Changes when the work does, without reading any workload. `outputs` are a record's.
    pub fn stamp(&self, settings: &Settings, outputs: &[usize]) -> String {
        match self {
            Self::Shapes(_) => shapes::stamp(settings),
            Self::Command(command) => command.stamp(outputs),
        }
    }
}

impl fmt::Display for Work<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shapes(target) => write!(out, "the warm-up for {}", target.model.name),
            Self::Command(_) => write!(out, "the warm-up command"),
        }
    }
}

pub fn jobs<'start>(
    user: &User,
    image: &'start Image<'start>,
    caches: &Caches,
    verdict: &Verdict,
    settings: &'start Settings,
    environment: &Environment,
) -> Vec<Job<'start>> {
    let models = &verdict.models;
    let job = |work, subject: &str| Job {
        work,
        record: Record::path(subject, caches, environment),
    };
    // Under WSL there is a GPU, but no known model.
    let has_working_gpu = models.is_empty() || models.iter().any(|model| model.can_warm);
    if !verdict.is_gpu() || !has_working_gpu {
        return Vec::new();
    }
    if let Some(command) = WarmupCommand::find(user, settings, environment) {
        let keys = text::join(models.iter().map(|model| &model.key), ", ");
        return vec![job(Work::Command(command), &format!("command {keys}"))];
    }
    let Some(stack) = image.stack() else {
        return Vec::new();
    };
    let Some(miopen) = &stack.miopen else {
        return Vec::new();
    };
    let mut jobs = Vec::new();
    for model in models.iter().filter(|model| model.can_warm) {
        let target = Target {
            model: model.clone(),
            stack,
            miopen,
        };
        jobs.push(job(Work::Shapes(target), &model.key));
    }
    jobs
}
