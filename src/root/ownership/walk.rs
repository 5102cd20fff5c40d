//! The full pass over a tree: by descriptor, depth-first, on all allowed cores.

use super::change::{Changer, lock};
use crate::host;
use crate::sys::files::{FileId, Listing, status, status_at};
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

const MAX_WORKERS: usize = 12;
/// Shared out among the workers, so that any depth fits a limit of 256 descriptors.
const MAX_OPEN_FOLDERS: usize = 96;
const LISTING_BYTES: usize = 32 << 10;
/// A shorter listing is checked faster than another worker wakes.
const SHARED_LISTING_BYTES: usize = 2 << 10;
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

pub fn open_folder(parent: impl AsFd, name: &CStr) -> nix::Result<OwnedFd> {
    openat(
        parent,
        name,
        OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC,
        Mode::empty(),
    )
}

/// An open folder. It changes owner when the last worker lets go, so it stays sealed until then.
struct Folder<'walk> {
    descriptor: OwnedFd,
    id: FileId,
    sealed: bool,
    change_with: Option<&'walk Changer<'walk>>,
}

impl Drop for Folder<'_> {
    fn drop(&mut self) {
        if let Some(changer) = self.change_with {
            changer.change_opened(&self.descriptor);
        }
    }
}

/// One level of a worker's descent.
struct Frame<'walk> {
    /// `None` while it is closed to save descriptors.
    folder: Option<Arc<Folder<'walk>>>,
    id: FileId,
    subfolders: Vec<CString>,
    has_more_entries: bool,
}

/// A whole folder, or the files of one listing.
type Job<'walk> = (Arc<Folder<'walk>>, Option<Listing>);

struct Queue<'walk> {
    jobs: Vec<Job<'walk>>,
    busy: usize,
    reported: Instant,
}

struct Walk<'walk> {
    changer: &'walk Changer<'walk>,
    /// Another start may unseal a folder at any time. Then only the kernel stops a planted hard link.
    seals: bool,
    workers: usize,
    queue: Mutex<Queue<'walk>>,
    wake: Condvar,
}

/// Changes every wrong entry below `top`, but not `top` itself.
pub fn run<'walk>(top: &OwnedFd, changer: &'walk Changer<'walk>) -> nix::Result<()> {
    let descriptor = open_folder(top, c".")?;
    let found = status(&descriptor)?;
    let seals = host::protects_hard_links();
    let top = Folder {
        descriptor,
        id: found.id,
        sealed: seals && found.only_root_writes(),
        change_with: None,
    };
    let queue = Queue {
        jobs: vec![(Arc::new(top), None)],
        busy: 0,
        reported: Instant::now(),
    };
    let walk = Walk {
        changer,
        seals,
        workers: host::cores().min(MAX_WORKERS),
        queue: queue.into(),
        wake: Condvar::new(),
    };
    std::thread::scope(|scope| {
        for _ in 1..walk.workers {
            // Under a limit on processes, fewer workers do the same work.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || walk.work());
        }
        walk.work();
    });
    Ok(())
}

impl<'walk> Walk<'walk> {
    fn work(&self) {
        let mut queue = lock(&self.queue);
        loop {
            if let Some(job) = queue.jobs.pop() {
                queue.busy += 1;
                drop(queue);
                self.descend(job);
                queue = lock(&self.queue);
                queue.busy -= 1;
            } else if queue.busy == 0 {
                return self.wake.notify_all();
            } else {
                queue = self
                    .wake
                    .wait(queue)
                    .unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    /// Offers a job to the other workers. It comes back if they have enough.
    fn share(&self, job: Job<'walk>) -> Option<Job<'walk>> {
        let mut queue = lock(&self.queue);
        if queue.reported.elapsed() >= PROGRESS_EVERY {
            queue.reported = Instant::now();
            let (top, changed) = (
                self.changer.rule.top.display(),
                self.changer.tally().changed,
            );
            tracing::info!("still checking the owners in {top}: {changed} changed so far");
        }
        if queue.jobs.len() >= 2 * (self.workers - 1) {
            return Some(job);
        }
        queue.jobs.push(job);
        if queue.busy < self.workers {
            self.wake.notify_one();
        }
        None
    }

    fn descend(&self, job: Job<'walk>) {
        let mut stack = vec![self.enter(job)];
        while let Some(frame) = stack.last_mut().filter(|_| !self.changer.is_hopeless()) {
            let Some(folder) = frame.folder.clone() else {
                return;
            };
            if let Some(name) = frame.subfolders.pop() {
                let Some(child) = self.open(&folder, &name) else {
                    continue;
                };
                // The last subfolder stays here, or a deep chain would bounce between workers.
                let kept = if frame.subfolders.is_empty() {
                    Some((child, None))
                } else {
                    self.share((child, None))
                };
                stack.extend(kept.map(|job| self.enter(job)));
                if let Some(oldest) = stack.len().checked_sub(MAX_OPEN_FOLDERS / self.workers) {
                    self.close(&mut stack[oldest]);
                }
            } else if frame.has_more_entries {
                self.read_on(frame, &folder);
            } else {
                stack.pop();
                if let Some(parent) = stack.last_mut().filter(|parent| parent.folder.is_none()) {
                    parent.folder = reopen(&folder, parent.id)
                        .inspect_err(|&errno| self.changer.count(Err(errno)))
                        .ok();
                }
            }
        }
    }

    fn enter(&self, (folder, listing): Job<'walk>) -> Frame<'walk> {
        let subfolders = listing
            .as_ref()
            .map(|listing| self.check(&folder, listing))
            .unwrap_or_default();
        Frame {
            id: folder.id,
            folder: Some(folder),
            subfolders,
            has_more_entries: listing.is_none(),
        }
    }

    fn read_on(&self, frame: &mut Frame<'walk>, folder: &Arc<Folder<'walk>>) {
        let listing = Listing::read(&folder.descriptor, LISTING_BYTES)
            .inspect_err(|&errno| self.changer.count(Err(errno)));
        let Ok(Some(listing)) = listing else {
            return frame.has_more_entries = false;
        };
        // Taken here, so that this worker can go on down a deep chain while others check its files.
        frame.subfolders.extend(
            listing
                .entries()
                .filter(|entry| entry.is_folder)
                .map(|entry| entry.name.to_owned()),
        );
        let is_large = listing.bytes() > SHARED_LISTING_BYTES;
        let job = (Arc::clone(folder), Some(listing));
        if let Some((_, Some(listing))) = if is_large { self.share(job) } else { Some(job) } {
            frame.subfolders.extend(self.check(folder, &listing));
        }
    }

    fn close(&self, frame: &mut Frame<'walk>) {
        let Some(folder) = frame.folder.take() else {
            return;
        };
        while frame.has_more_entries {
            self.read_on(frame, &folder);
        }
    }

    fn open(&self, parent: &Folder<'_>, name: &CStr) -> Option<Arc<Folder<'walk>>> {
        let opened = open_folder(&parent.descriptor, name)
            .and_then(|descriptor| Ok((status(&descriptor)?, descriptor)));
        let rule = self.changer.rule;
        match opened {
            Ok((found, descriptor)) if !rule.is_mount(&found) => {
                let change_with = rule.is_wrong(&found).then_some(self.changer);
                return Some(Arc::new(Folder {
                    descriptor,
                    id: found.id,
                    sealed: self.seals && found.only_root_writes(),
                    change_with,
                }));
            }
            Err(errno)
                if !status_at(&parent.descriptor, name)
                    .is_ok_and(|found| rule.is_mount(&found)) =>
            {
                self.changer.count(Err(errno));
            }
            _ => {}
        }
        None
    }

    /// Changes the wrong files of a listing, and returns the subfolders that it did not mark as such.
    fn check(&self, folder: &Folder<'_>, listing: &Listing) -> Vec<CString> {
        let (changer, rule) = (self.changer, self.changer.rule);
        let mut entries: Vec<_> = listing.entries().filter(|entry| !entry.is_folder).collect();
        // Neighbouring inodes share a block on disk.
        entries.sort_unstable_by_key(|entry| entry.inode);
        let (mut subfolders, mut changed) = (Vec::new(), 0);
        for entry in entries {
            let result = status_at(&folder.descriptor, entry.name).and_then(|found| {
                if found.is(libc::S_IFDIR) {
                    subfolders.push(entry.name.to_owned());
                } else if rule.is_wrong(&found) && !rule.is_mount(&found) {
                    return changer.change_file(
                        &folder.descriptor,
                        folder.id,
                        folder.sealed,
                        entry.name,
                        &found,
                    );
                }
                Ok(false)
            });
            match result {
                Ok(did_change) => changed += usize::from(did_change),
                Err(errno) => changer.count(Err(errno)),
            }
        }
        changer.count(Ok(changed));
        subfolders
    }
}

/// Goes back up. If the child was moved meanwhile, `..` is another folder, maybe outside the tree.
fn reopen<'walk>(child: &Folder<'_>, id: FileId) -> nix::Result<Arc<Folder<'walk>>> {
    // The rest of the parent is unchecked, so this must not pass for an entry that merely vanished.
    let descriptor = open_folder(&child.descriptor, c"..").map_err(|errno| {
        if errno == Errno::ENOENT {
            Errno::EAGAIN
        } else {
            errno
        }
    })?;
    if status(&descriptor)?.id != id {
        return Err(Errno::EAGAIN);
    }
    Ok(Arc::new(Folder {
        descriptor,
        id,
        sealed: false,
        change_with: None,
    }))
}
