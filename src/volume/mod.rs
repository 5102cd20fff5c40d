//! Ownership: which folders become the user's, and how much of each.

mod access;
mod change;
mod record;
mod resolve;
mod rule;
mod sample;
mod tree;
mod walk;

pub use access::Volume;
pub use resolve::{is_roots_alone, is_system_folder, owner_of};

use crate::context::Context;
use crate::host::mounts;
use crate::identity::Identity;
use crate::settings::{Action, Chown};
use crate::sys::files::{Listing, status_at};
use crate::text;
use anyhow::{Result, ensure};
use change::{Changer, Tally};
use nix::errno::Errno;
use resolve::{Resolved, is_read_only, resolve};
use rule::Rule;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

/// How much of a folder is the user's. All but `Volume` take only what root owns.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    Volume,
    /// A cache that may be large, and so has a record like a volume.
    Tree,
    /// A cache that is checked whole at every start.
    WholeTree,
    /// The entries with these names, and the folder if it holds nothing else.
    Entries(fn(&str) -> bool),
    Top,
    TopIfEmpty,
}

pub struct Claim {
    pub path: PathBuf,
    pub extent: Extent,
    pub create: bool,
}

#[derive(Default)]
pub struct Ownership {
    /// What a start would repair or create. Only `doctor` fills this.
    pub promised: Vec<PathBuf>,
    /// The declared volumes that are known to hold no other mount.
    plain_volumes: Vec<PathBuf>,
}

struct Repair<'start> {
    context: &'start mut Context,
    identity: &'start Identity,
    ownership: Ownership,
    /// The declared volumes, without symlinks.
    volumes: Vec<PathBuf>,
    changed: usize,
    changed_in: Vec<PathBuf>,
}

pub fn repair(context: &mut Context, identity: &Identity, caches: Vec<Claim>) -> Ownership {
    if !identity.drops() || context.settings.chown == Chown::Off || !(context.applies() || context.is(Action::Doctor)) {
        return Ownership::default();
    }
    let volumes = context.settings.volume.iter().map(|folder| Claim {
        path: folder.0.clone(),
        extent: Extent::Volume,
        create: true,
    });
    let claims: Vec<_> = volumes.chain(caches).collect();
    let mut repair = Repair {
        context,
        identity,
        ownership: Ownership::default(),
        volumes: Vec::new(),
        changed: 0,
        changed_in: Vec::new(),
    };
    for claim in claims {
        repair.claim(&claim);
    }
    if repair.changed > 0 {
        let places = text::join(repair.changed_in.iter().map(|path| path.display()), ", ");
        let message = format!("gave {} to {identity} in {places}", text::count(repair.changed, "file"));
        repair.context.findings.note("ownership", message, "");
    }
    repair.ownership
}

impl Repair<'_> {
    fn claim(&mut self, claim: &Claim) {
        let shown = claim.path.display();
        let tally = match self.try_claim(claim) {
            Ok(tally) => tally,
            // A cache that stays unwritable is reported where it is replaced.
            Err(error) if !matches!(claim.extent, Extent::Volume) => {
                return tracing::debug!("left {shown} alone: {error:#}");
            }
            Err(error) => {
                return self.context.findings.warning(
                    "chown-refused",
                    format!("changed no owner in {shown}: {error:#}"),
                    "",
                );
            }
        };
        self.changed += tally.changed;
        if tally.changed > 0 && !self.changed_in.iter().any(|earlier| claim.path.starts_with(earlier)) {
            self.changed_in.push(claim.path.clone());
        }
        if let Some(errno) = tally.first_errno.map(Errno::from_raw) {
            let cause = if errno == Errno::EAGAIN { "they moved or changed during the pass" } else { errno.desc() };
            let message =
                format!("could not change the owner of {} in {shown}: {cause}", text::count(tally.failed, "file"));
            self.context.findings.warning("chown-failed", message, "");
        }
        if tally.linked_outside > 0 {
            let files = text::count(tally.linked_outside, "file");
            let message = format!("left {files} in {shown} alone, because of hard links from outside it");
            self.context.findings.warning(
                "hard-links",
                message,
                "replace them with copies, if the server must write to them",
            );
        }
    }

    fn try_claim(&mut self, claim: &Claim) -> Result<Tally> {
        let declared = matches!(claim.extent, Extent::Volume);
        let mut found = resolve(&claim.path)?;
        let path = found.destination();
        ensure!(!is_system_folder(&path), "it leads to the system folder {}", path.display());
        if declared {
            self.volumes.push(path.clone());
        } else if self.is_hosts(&path) {
            return Ok(Tally::default());
        }
        if !found.exists() {
            // Where the user can create it, root need not.
            if !claim.create || found.status.uid == self.identity.uid || is_read_only(&found.handle) {
                return Ok(Tally::default());
            } else if !self.context.applies() {
                return Ok(self.promise(claim));
            }
            found = found.create()?;
        }
        ensure!(found.status.is(libc::S_IFDIR), "it is not a folder");
        let rule = Rule {
            uid: self.identity.uid,
            gid: self.identity.gid,
            only_from: (!declared).then(|| [0, self.identity.former_uid.unwrap_or(0)]),
            top: &path,
            top_device: found.status.id.0,
            mount_roots: Default::default(),
        };
        match claim.extent {
            Extent::Volume | Extent::WholeTree => self.tree(claim, &found, &rule),
            // Inside a volume, the volume's own record covers it.
            Extent::Tree if self.is_in_volume(&path) && !rule.is_wrong(&found.status) => Ok(Tally::default()),
            Extent::Tree => self.tree(claim, &found, &rule),
            Extent::Top => self.top(claim, &found, &rule),
            Extent::TopIfEmpty if !rule.is_wrong(&found.status) => Ok(Tally::default()),
            Extent::TopIfEmpty => self.entries(claim, &found, &rule, |_| false),
            Extent::Entries(is_ours) => self.entries(claim, &found, &rule, is_ours),
        }
    }

    fn tree(&mut self, claim: &Claim, found: &Resolved, rule: &Rule<'_>) -> Result<Tally> {
        let top = walk::open_folder(&found.handle, c".")?;
        let recorded = !matches!(claim.extent, Extent::WholeTree);
        let full = self.context.settings.chown == Chown::Full && self.context.applies();
        let look = (!full).then(|| tree::look(&top, &found.status, rule, !recorded));
        let tally = match &look {
            Some(look) if !look.needs_pass => {
                if look.lacks_record && recorded && self.context.applies() {
                    record::write(&top, rule, false);
                }
                Tally::default()
            }
            _ if is_read_only(&top) => {
                ensure!(!rule.is_wrong(&found.status), Errno::EROFS.desc());
                Tally::default()
            }
            _ if !self.context.applies() => self.promise(claim),
            _ => tree::pass(&top, &found.status, rule, recorded)?,
        };
        if matches!(claim.extent, Extent::Volume) {
            if look.is_some_and(|look| !look.may_hold_mounts) {
                self.ownership.plain_volumes.push(claim.path.clone());
            } else {
                // An engine makes a missing mount source empty and root's. Anything else is someone's data.
                for mount in mounts::inside(rule.top) {
                    if mount.point.symlink_metadata().is_ok_and(|root| std::os::unix::fs::MetadataExt::uid(&root) == 0)
                    {
                        self.claim(&Claim { path: mount.point.clone(), extent: Extent::TopIfEmpty, create: false });
                    }
                }
            }
        }
        Ok(tally)
    }

    fn top(&mut self, claim: &Claim, found: &Resolved, rule: &Rule<'_>) -> Result<Tally> {
        if !rule.is_wrong(&found.status) || is_read_only(&found.handle) {
            return Ok(Tally::default());
        } else if !self.context.applies() {
            return Ok(self.promise(claim));
        }
        let changer = Changer::new(rule);
        changer.change_opened(&found.handle);
        Ok(changer.tally())
    }

    fn entries(
        &mut self,
        claim: &Claim,
        found: &Resolved,
        rule: &Rule<'_>,
        is_ours: fn(&str) -> bool,
    ) -> Result<Tally> {
        let folder: OwnedFd = walk::open_folder(&found.handle, c".")?;
        let (changer, mut holds_others) = (Changer::new(rule), false);
        while let Some(listing) = Listing::read(&folder, 8 << 10)? {
            for entry in listing.entries() {
                let Some(name) = entry.name.to_str().ok().filter(|name| is_ours(name)) else {
                    // A fresh ext4 volume has this folder.
                    holds_others |= entry.name != c"lost+found";
                    continue;
                };
                match status_at(&folder, entry.name) {
                    Ok(seen) if rule.is_mount(&seen) => {}
                    Ok(seen) if seen.is(libc::S_IFDIR) => {
                        self.claim(&Claim { path: rule.top.join(name), extent: Extent::WholeTree, create: false });
                    }
                    Ok(seen) if rule.is_wrong(&seen) && self.context.applies() => {
                        changer.count(
                            changer.change_file(&folder, found.status.id, false, entry.name, &seen).map(usize::from),
                        );
                    }
                    _ => {}
                }
            }
            if holds_others && matches!(claim.extent, Extent::TopIfEmpty) {
                break;
            }
        }
        let top = if holds_others { Tally::default() } else { self.top(claim, found, rule)? };
        let entries = changer.tally();
        Ok(Tally {
            changed: top.changed + entries.changed,
            failed: top.failed + entries.failed,
            first_errno: entries.first_errno.or(top.first_errno),
            ..entries
        })
    }

    fn promise(&mut self, claim: &Claim) -> Tally {
        self.ownership.promised.push(claim.path.clone());
        Tally::default()
    }

    fn is_in_volume(&self, path: &Path) -> bool {
        self.volumes.iter().any(|volume| path.starts_with(volume))
    }

    /// In a user namespace root is a person on the host, so their folder changes only if declared.
    fn is_hosts(&self, path: &Path) -> bool {
        self.identity.user_namespace
            && mounts::containing(path).is_some_and(|mount| {
                let is_declared = |volume: &PathBuf| path.starts_with(volume) && volume.starts_with(&mount.point);
                mount.is_bind() && !self.volumes.iter().any(is_declared)
            })
    }
}
