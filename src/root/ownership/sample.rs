//! The quick look at a tree that a restart takes. It changes nothing.

use super::rule::Rule;
use super::walk::open_folder;
use crate::sys::files::{Listing, status_at};
use nix::errno::Errno;
use std::collections::VecDeque;
use std::ffi::CString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

const MAX_ENTRIES: usize = 5000;
const LISTING_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Sample {
    pub found_wrong: bool,
    pub saw_all: bool,
    pub met_mount: bool,
}

/// Checks the first entries, breadth-first. With `skip_linked`, files with several links pass.
pub fn take(top: &OwnedFd, rule: &Rule<'_>, skip_linked: bool) -> Sample {
    use std::os::unix::ffi::OsStrExt;
    let (mut sample, mut left) = (
        Sample {
            saw_all: true,
            ..Sample::default()
        },
        MAX_ENTRIES,
    );
    // Paths keep the descriptors few. A swapped one can mislead only this look, which is harmless.
    let mut queue = VecDeque::from([PathBuf::from(".")]);
    while let Some(path) = queue.pop_front() {
        let opened = CString::new(path.as_os_str().as_bytes()).map_err(|_| Errno::EINVAL);
        let Ok(folder) = opened.and_then(|path| open_folder(top, &path)) else {
            sample.saw_all = false;
            continue;
        };
        while let Some(listing) = Listing::read(&folder, LISTING_BYTES)
            .inspect_err(|_| sample.saw_all = false)
            .unwrap_or(None)
        {
            for entry in listing.entries() {
                if left == 0 {
                    return Sample {
                        saw_all: false,
                        ..sample
                    };
                }
                left -= 1;
                let Ok(found) = status_at(&folder, entry.name) else {
                    continue;
                };
                let is_folder = found.is(libc::S_IFDIR);
                if rule.is_mount(&found) {
                    sample.met_mount = true;
                } else if rule.is_wrong(&found) && (is_folder || found.links == 1 || !skip_linked) {
                    return Sample {
                        found_wrong: true,
                        saw_all: false,
                        ..sample
                    };
                } else if is_folder {
                    queue.push_back(path.join(std::ffi::OsStr::from_bytes(entry.name.to_bytes())));
                }
            }
        }
    }
    sample
}
