//! Sums up the repairs of a start: one line for each kind of result.

use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::root::{Identity, Ownership, Tally};
use nix::errno::Errno;
use std::path::Path;

/// A smaller copy is over before anyone notices.
const MAX_QUIET_COPY_BYTES: u64 = 50_000_000;

pub fn report_repairs(ownership: &Ownership, user: &Identity, findings: &mut Findings) {
    let tallies = || ownership.tallies.iter().map(|(_, tally)| tally);
    if let Some((count, places)) = describe(ownership, |tally| tally.changed) {
        findings.note(
            Code::Ownership,
            format!("gave {count} to {user} in {places}"),
        );
    }
    if let Some((count, places)) = describe(ownership, |tally| tally.failed) {
        let errno = tallies().find_map(|tally| tally.first_errno);
        let cause = match Errno::from_raw(errno.unwrap_or_default()) {
            Errno::EAGAIN => "they moved or changed during the pass",
            errno => errno.desc(),
        };
        let message = format!("could not change the owner of {count} in {places}: {cause}");
        findings.warning(Code::ChownFailed, message);
    }
    if let Some((count, places)) = describe(ownership, |tally| tally.linked_outside) {
        let cause =
            format!("left {count} in {places} alone, because of hard links from outside it");
        let fix = "replace them with copies, if the server must write to them";
        findings.warning(Code::HardLinks, Advice::new(cause, fix));
    }
    let bytes: u64 = tallies().map(|tally| tally.copied_bytes).sum();
    if bytes > MAX_QUIET_COPY_BYTES
        && let Some((_, places)) = describe(ownership, |tally| usize::from(tally.copied_bytes > 0))
    {
        let cause = format!(
            "changing the owners in {places} copied {} MB from the image into the writable layer, as it will in every new container",
            bytes / 1_000_000
        );
        let Identity { uid, gid, .. } = user;
        let fix = format!(
            "in the Dockerfile, add those files with COPY --chown={uid}:{gid}, or chown them in the RUN that makes them"
        );
        findings.warning(Code::CopiedUp, Advice::new(cause, fix));
    }
}

/// How many files `count` finds in all, and in which outermost folders.
fn describe(ownership: &Ownership, count: fn(&Tally) -> usize) -> Option<(String, String)> {
    let mut total = 0;
    let mut places: Vec<&Path> = Vec::new();
    for (place, tally) in &ownership.tallies {
        total += count(tally);
        if count(tally) > 0 && !places.iter().any(|outer| place.starts_with(outer)) {
            places.retain(|inner| !inner.starts_with(place));
            places.push(place);
        }
    }
    let places = places.iter().map(|place| place.display());
    (total > 0).then(|| (text::count(total, "file"), text::join(places, ", ")))
}
