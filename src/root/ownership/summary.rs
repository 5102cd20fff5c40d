//! Sums up all the repairs of a start: one line for each kind of result.

use super::change::Tally;
use crate::base::findings::{Advice, Findings};
use crate::base::text;
use crate::root::Code;
use crate::root::Identity;
use nix::errno::Errno;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Summary {
    changed: Files,
    failed: Files,
    linked_outside: Files,
    first_errno: Option<i32>,
}

#[derive(Default)]
struct Files {
    count: usize,
    places: Vec<PathBuf>,
}

impl Files {
    fn covers(&self, place: &Path) -> bool {
        self.places.iter().any(|earlier| place.starts_with(earlier))
    }

    fn add(&mut self, place: &Path, count: usize) {
        self.count += count;
        if count > 0 && !self.covers(place) {
            self.places.retain(|earlier| !earlier.starts_with(place));
            self.places.push(place.to_owned());
        }
    }

    fn describe(&self) -> Option<(String, String)> {
        let places = self.places.iter().map(|place| place.display());
        (self.count > 0).then(|| (text::count(self.count, "file"), text::join(places, ", ")))
    }
}

impl Summary {
    pub fn add(&mut self, place: &Path, tally: &Tally) {
        self.changed.add(place, tally.changed);
        // A cache inside a volume meets the files that the volume's pass left, a second time.
        for (left, count) in [
            (&mut self.failed, tally.failed),
            (&mut self.linked_outside, tally.linked_outside),
        ] {
            if !left.covers(place) {
                left.add(place, count);
            }
        }
        self.first_errno = self.first_errno.or(tally.first_errno);
    }

    pub fn report(&self, findings: &mut Findings, identity: &Identity) {
        if let Some((files, places)) = self.changed.describe() {
            findings.note(
                Code::Ownership,
                format!("gave {files} to {identity} in {places}"),
            );
        }
        if let Some(((files, places), errno)) = self
            .failed
            .describe()
            .zip(self.first_errno.map(Errno::from_raw))
        {
            let cause = if errno == Errno::EAGAIN {
                "they moved or changed during the pass"
            } else {
                errno.desc()
            };
            findings.warning(
                Code::ChownFailed,
                format!("could not change the owner of {files} in {places}: {cause}"),
            );
        }
        if let Some((files, places)) = self.linked_outside.describe() {
            let message =
                format!("left {files} in {places} alone, because of hard links from outside it");
            findings.warning(
                Code::HardLinks,
                Advice::new(
                    message,
                    "replace them with copies, if the server must write to them",
                ),
            );
        }
    }
}
