//! Carries out the claims, as root.

use super::change::{Changer, Tally};
use super::rule::Rule;
use super::summary::Summary;
use super::{Claim, Extent, Ownership, create, record, tree, walk};
use crate::base::findings::Findings;
use crate::host::trusted_path::{Resolved, is_read_only, resolve};
use crate::host::{is_system_folder, mounts};
use crate::root::{Code, Identity, Root};
use crate::settings::{Chown, Settings};
use crate::sys::files::{Listing, Status, status_at};
use anyhow::{Result, ensure};
use nix::errno::Errno;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

struct Repair<'start> {
    settings: &'start Settings,
    findings: &'start mut Findings,
    mode: Mode,
    identity: &'start Identity,
    ownership: Ownership,
    /// The declared volumes, without symlinks.
    volumes: Vec<PathBuf>,
    summary: Summary,
}

/// Both modes take the same decision about each folder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Apply,
    Inspect,
}

impl Root {
    /// Gives the declared volumes, and the claimed parts of other folders, to the user.
    pub fn repair_owners(
        &self,
        settings: &Settings,
        claims: Vec<Claim>,
        findings: &mut Findings,
    ) -> Ownership {
        run(Mode::Apply, &self.identity, settings, claims, findings)
    }

    /// Tells what [`Self::repair_owners`] would change.
    pub fn inspect_owners(
        &self,
        settings: &Settings,
        claims: Vec<Claim>,
        findings: &mut Findings,
    ) -> Ownership {
        run(Mode::Inspect, &self.identity, settings, claims, findings)
    }
}

fn run(
    mode: Mode,
    identity: &Identity,
    settings: &Settings,
    caches: Vec<Claim>,
    findings: &mut Findings,
) -> Ownership {
    if !identity.drops() || settings.chown == Chown::Off {
        return Ownership::default();
    }
    let volumes = settings.volume.iter().map(|folder| Claim {
        path: folder.0.clone(),
        extent: Extent::Volume,
        create: true,
    });
    let claims: Vec<_> = volumes.chain(caches).collect();
    let mut repair = Repair {
        settings,
        findings,
        mode,
        identity,
        ownership: Ownership::default(),
        volumes: Vec::new(),
        summary: Summary::default(),
    };
    for claim in claims {
        repair.claim(&claim);
    }
    repair.summary.report(repair.findings, identity);
    repair.ownership
}

impl Repair<'_> {
    fn claim(&mut self, claim: &Claim) {
        let shown = claim.path.display();
        match self.try_claim(claim) {
            Ok(tally) => self.summary.add(&claim.path, &tally),
            Err(error) if matches!(claim.extent, Extent::Volume) => {
                let message = format!("cannot repair the owners in {shown}: {error:#}");
                self.findings.warning(Code::ChownRefused, message);
            }
            // A cache that stays unwritable is reported where it is replaced.
            Err(error) => tracing::debug!("left {shown} alone: {error:#}"),
        }
    }

    fn try_claim(&mut self, claim: &Claim) -> Result<Tally> {
        let declared = matches!(claim.extent, Extent::Volume);
        if !declared && self.is_plainly_right(claim) {
            return Ok(Tally::default());
        }
        let mut found = resolve(&claim.path)?;
        let path = found.destination();
        ensure!(
            !is_system_folder(&path),
            "it leads to the system folder {}",
            path.display()
        );
        if declared {
            self.volumes.push(path.clone());
        } else if self.is_hosts(&path) {
            return Ok(Tally::default());
        }
        if !found.exists() {
            // Where the user can create it, root must not: on NFS it could not give the folder away.
            if !claim.create || self.user_can_write(&found.status) || is_read_only(&found.handle) {
                return Ok(Tally::default());
            } else if self.mode == Mode::Inspect {
                return Ok(self.note_repair(claim));
            }
            found = create::missing_folders(found)?;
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
            Extent::Tree if self.is_in_volume(&path) && !rule.is_wrong(&found.status) => {
                Ok(Tally::default())
            }
            Extent::Tree => self.tree(claim, &found, &rule),
            Extent::Top => Ok(self.top(claim, &found, &rule)),
            Extent::TopIfEmpty if !rule.is_wrong(&found.status) => Ok(Tally::default()),
            Extent::TopIfEmpty => self.entries(claim, &found, &rule, |_| false),
            Extent::Entries(is_ours) => self.entries(claim, &found, &rule, is_ours),
        }
    }

    /// Spares most starts the careful opening. Being misled here only skips a repair.
    fn is_plainly_right(&self, claim: &Claim) -> bool {
        let top_is_right = || match claim.path.metadata() {
            Ok(top) => top.uid() == self.identity.uid,
            Err(_) => !claim.create,
        };
        self.ownership
            .plain_volumes
            .iter()
            .any(|volume| claim.path.starts_with(volume))
            || (matches!(claim.extent, Extent::Top | Extent::TopIfEmpty) && top_is_right())
    }

    fn tree(&mut self, claim: &Claim, found: &Resolved, rule: &Rule<'_>) -> Result<Tally> {
        let top = walk::open_folder(&found.handle, c".")?;
        let recorded = !matches!(claim.extent, Extent::WholeTree);
        let full = self.settings.chown == Chown::Full && self.mode == Mode::Apply;
        let look = (!full).then(|| tree::look(&top, &found.status, rule, !recorded));
        let tally = match &look {
            Some(look) if !look.needs_pass => {
                if look.lacks_record && recorded && self.mode == Mode::Apply {
                    record::write(&top, rule, false);
                }
                Tally::default()
            }
            _ if is_read_only(&top) => {
                ensure!(!rule.is_wrong(&found.status), Errno::EROFS.desc());
                Tally::default()
            }
            _ if self.mode == Mode::Inspect => self.note_repair(claim),
            _ => tree::pass(&top, &found.status, rule, recorded)?,
        };
        if matches!(claim.extent, Extent::Volume) {
            if look.is_some_and(|look| !look.may_hold_mounts) {
                self.ownership.plain_volumes.push(claim.path.clone());
            } else {
                // An engine makes a missing mount source empty and root's. Anything else is someone's data.
                for mount in mounts::inside(rule.top) {
                    if mount
                        .point
                        .symlink_metadata()
                        .is_ok_and(|root| root.uid() == 0)
                    {
                        self.claim(&Claim {
                            path: mount.point.clone(),
                            extent: Extent::TopIfEmpty,
                            create: false,
                        });
                    }
                }
            }
        }
        Ok(tally)
    }

    fn top(&mut self, claim: &Claim, found: &Resolved, rule: &Rule<'_>) -> Tally {
        if !rule.is_wrong(&found.status) || is_read_only(&found.handle) {
            return Tally::default();
        } else if self.mode == Mode::Inspect {
            return self.note_repair(claim);
        }
        let changer = Changer::new(rule);
        changer.change_opened(&found.handle);
        changer.tally()
    }

    fn entries(
        &mut self,
        claim: &Claim,
        found: &Resolved,
        rule: &Rule<'_>,
        is_ours: fn(&str) -> bool,
    ) -> Result<Tally> {
        let folder = walk::open_folder(&found.handle, c".")?;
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
                        self.claim(&Claim {
                            path: rule.top.join(name),
                            extent: Extent::WholeTree,
                            create: false,
                        });
                    }
                    Ok(seen) if rule.is_wrong(&seen) && self.mode == Mode::Apply => {
                        changer.count(
                            changer
                                .change_file(&folder, found.status.id, false, entry.name, &seen)
                                .map(usize::from),
                        );
                    }
                    _ => {}
                }
            }
            if holds_others && matches!(claim.extent, Extent::TopIfEmpty) {
                break;
            }
        }
        if !holds_others {
            let top = self.top(claim, found, rule);
            self.summary.add(&claim.path, &top);
        }
        Ok(changer.tally())
    }

    fn note_repair(&mut self, claim: &Claim) -> Tally {
        self.ownership.repairs.push(claim.path.clone());
        Tally::default()
    }

    fn user_can_write(&self, folder: &Status) -> bool {
        let is_member =
            folder.gid == self.identity.gid || self.identity.groups.contains(&folder.gid);
        let needed = if is_member { 0o030 } else { 0o003 };
        folder.uid == self.identity.uid || folder.mode & needed == needed
    }

    fn is_in_volume(&self, path: &Path) -> bool {
        self.volumes.iter().any(|volume| path.starts_with(volume))
    }

    /// In a user namespace root is a person on the host, so their folder changes only if declared.
    fn is_hosts(&self, path: &Path) -> bool {
        self.identity.user_namespace
            && mounts::containing(path).is_some_and(|mount| {
                let is_declared =
                    |volume: &PathBuf| path.starts_with(volume) && volume.starts_with(&mount.point);
                mount.kind() == mounts::Kind::Bind && !self.volumes.iter().any(is_declared)
            })
    }
}
