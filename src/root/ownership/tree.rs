//! Decides whether a tree needs a full pass, and runs it.

use super::change::{Changer, Tally};
use super::record::{self, Record};
use super::rule::Rule;
use super::{sample, walk};
use crate::sys::files::Status;
use crate::sys::process;
use anyhow::Result;
use std::os::fd::OwnedFd;

pub struct Look {
    pub needs_pass: bool,
    pub may_hold_mounts: bool,
    /// All is right, but the record does not say so yet.
    pub lacks_record: bool,
}

/// With `whole`, no record is trusted.
pub fn look(top: &OwnedFd, status: &Status, rule: &Rule<'_>, whole: bool) -> Look {
    if rule.is_wrong(status) {
        return Look {
            needs_pass: true,
            may_hold_mounts: true,
            lacks_record: false,
        };
    }
    let record = if whole {
        Record::Missing
    } else {
        record::read(top, rule)
    };
    let sample = sample::take(
        top,
        rule,
        record
            == Record::Done {
                left_linked_files: true,
            },
    );
    Look {
        needs_pass: sample.found_wrong || (record == Record::Missing && !sample.saw_all),
        may_hold_mounts: sample.met_mount || !sample.saw_all,
        lacks_record: record == Record::Missing && sample.saw_all,
    }
}

/// The pass runs in a child, so that its threads and memory are gone before the drop.
pub fn pass(top: &OwnedFd, status: &Status, rule: &Rule<'_>, recorded: bool) -> Result<Tally> {
    if recorded {
        record::remove(top, rule);
    }
    let (reader, writer) = std::io::pipe()?;
    let child = process::run_in_child(move || {
        let changer = Changer::new(rule);
        changer.count(walk::run(top, &changer).map(|()| 0));
        // Last, because without extended attributes a top that is right stands for the record.
        if rule.is_wrong(status) {
            changer.change_opened(top);
        }
        let _ = serde_json::to_writer(writer, &changer.tally());
    })?;
    let report = std::io::read_to_string(reader)?;
    process::wait(child, 0)?;
    let tally: Tally =
        serde_json::from_str(&report).map_err(|_| anyhow::anyhow!("the pass was killed"))?;
    if recorded && tally.failed == 0 {
        record::write(top, rule, tally.linked_outside > 0);
    }
    Ok(tally)
}
