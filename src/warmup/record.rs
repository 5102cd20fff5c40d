//! What has been warmed, for one GPU model, one MIOpen and one environment.

#[cfg(test)]
mod tests;

use super::heal;
use crate::base::files;
use crate::cache::{Caches, state};
use crate::environment::{Environment, table};
use crate::host;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

const KIND: &str = "warm";
pub const MAX_STALLS: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    #[default]
    Started,
    Complete,
    /// Some of the work failed, and would fail again.
    Failed {
        detail: String,
    },
    /// `stalls` counts the timeouts in a row that got nothing done.
    TimedOut {
        stalls: u32,
        timeout: Duration,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The workload files with their sizes and times, or the command.
    pub workload: String,
    pub progress: Progress,
    boot_id: String,
    /// MIOpen's files, and the size that each must still have.
    files: Vec<(String, u64)>,
}

impl Record {
    pub fn path(environment: &Environment, caches: &Caches, subject: &str) -> PathBuf {
        let variables = table::affecting_kernels(environment);
        state::path(&caches.state(), KIND, &format!("{subject} {variables:?}"))
    }

    pub fn new(caches: &Caches, workload: &str, progress: Progress, tuned: bool) -> Self {
        // A kernel database only grows. A find-db is rewritten, so it only has to be there.
        let kernels = heal::kernel_databases(caches)
            .into_iter()
            .filter_map(|path| {
                Some((
                    path.strip_prefix(&caches.kernels)
                        .ok()?
                        .to_str()?
                        .to_owned(),
                    files::stamp(&path)?.0,
                ))
            });
        let finds = heal::find_databases(caches)
            .into_iter()
            .filter(|_| tuned)
            .filter_map(|path| {
                Some((
                    path.file_name()?.to_str()?.to_owned(),
                    files::stamp(&path)?.0.min(1),
                ))
            });
        Self {
            workload: workload.to_owned(),
            progress,
            boot_id: host::boot_id(),
            files: kernels.chain(finds).collect(),
        }
    }

    /// The record, unless the files that it vouches for are gone.
    pub fn load(path: &Path, caches: &Caches) -> Option<Self> {
        state::load::<Self>(path).filter(|record| {
            record.files.iter().all(|(name, size)| {
                let folder = if name.ends_with(".ukdb") {
                    &caches.kernels
                } else {
                    &caches.database
                };
                files::stamp(&folder.join(name)).is_some_and(|stamp| stamp.0 >= *size)
            })
        })
    }

    /// Whether another try at this workload would gain nothing. A reboot or `warm` gives a failure one.
    pub fn is_settled(&self, workload: &str, retries_failures: bool, allowed: Duration) -> bool {
        let is_current = || !retries_failures && self.boot_id == host::boot_id();
        self.workload == workload
            && match self.progress {
                Progress::Started => false,
                Progress::Complete => true,
                Progress::Failed { .. } => is_current(),
                Progress::TimedOut { stalls, timeout } => {
                    stalls >= MAX_STALLS && allowed <= timeout && is_current()
                }
            }
    }

    /// What failed in this workload since the host booted.
    pub fn failure(self, workload: &str) -> Option<String> {
        let Progress::Failed { detail } = self.progress else {
            return None;
        };
        (self.workload == workload && self.boot_id == host::boot_id()).then_some(detail)
    }

    /// A try that was killed names no file, so its list holds only while some kernels are there.
    pub fn vouches_for_shapes(&self, caches: &Caches) -> bool {
        !self.files.is_empty() || !heal::kernel_databases(caches).is_empty()
    }

    pub fn stalls(&self) -> u32 {
        if let Progress::TimedOut { stalls, .. } = self.progress {
            stalls
        } else {
            0
        }
    }
}

pub fn forget_all(caches: &Caches) {
    for name in files::names_starting(&caches.state(), &format!("{KIND}-")) {
        let _ = fs::remove_file(caches.state().join(name));
    }
}

/// The shapes that are done, one line each, written as they finish so that a kill loses none.
pub struct DoneList {
    lines: HashSet<String>,
    file: Option<File>,
}

impl DoneList {
    /// Without `keep`, the list starts afresh.
    pub fn open(record: &Path, keep: bool) -> Self {
        let path = record.with_extension("done");
        if !keep {
            let _ = fs::remove_file(&path);
        }
        let text = files::open(&path)
            .and_then(|(file, _)| std::io::read_to_string(file))
            .unwrap_or_default();
        Self {
            lines: text.lines().map(str::to_owned).collect(),
            file: state::open_to_append(&path).ok(),
        }
    }

    pub fn contains(&self, line: &str) -> bool {
        self.lines.contains(line)
    }

    pub fn add(&mut self, line: String) {
        // A line that is lost costs only one shape again.
        let _ = self
            .file
            .as_mut()
            .map(|file| file.write_all(format!("{line}\n").as_bytes()));
        self.lines.insert(line);
    }
}
