//! Judges each volume by whether the final user can write to it.

use super::{Folders, out_of_reach};
use crate::base::findings::{Advice, Code, Findings};
use crate::host::{self, mounts};
use crate::root::{Identity, Ownership};
use crate::settings::Settings;
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};
use serde::Serialize;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// For a rootless engine, where the container's root is the person on the host.
const RUN_AS_THE_PERSON: &str =
    "run the server as yourself, with Podman's --userns=keep-id or with ROCM_INIT_USER=root";

#[derive(Serialize)]
pub struct Volume {
    pub path: PathBuf,
    /// After a start's repairs.
    pub writable: bool,
    pub needs_repair: bool,
}

impl Folders<'_> {
    pub fn check_volumes(
        &self,
        settings: &Settings,
        ownership: &Ownership,
        findings: &mut Findings,
    ) -> Vec<Volume> {
        let mut volumes = Vec::new();
        for volume in &settings.volume {
            let path = &volume.0;
            let written = self.provide(path);
            if let Err(errno) = written {
                let advice = if ownership.persons_volumes.contains(path) {
                    self.explain_persons_volume(path)
                } else {
                    self.explain(
                        "the volume",
                        path,
                        errno,
                        fix_volume(self.identity, path, errno),
                    )
                };
                findings.problem(Code::VolumeUnwritable, advice);
            }
            self.check_mounts(path, settings, findings);
            volumes.push(Volume {
                path: path.clone(),
                writable: written.is_ok(),
                needs_repair: self.repairs().contains(path),
            });
        }
        volumes
    }

    /// Says that `path` is not writable. A folder that blocks the way outranks `fix`.
    pub(super) fn explain(
        &self,
        what: &str,
        path: &Path,
        errno: Errno,
        fix: Option<String>,
    ) -> Advice {
        let (reason, fix) = match out_of_reach(path) {
            Some(blocked) => (blocked.cause, blocked.fix),
            None => (errno.desc().to_owned(), fix),
        };
        let (user, path) = (self.identity, path.display());
        let cause = format!("{user} cannot write to {what} {path}: {reason}");
        Advice { cause, fix }
    }

    fn explain_persons_volume(&self, path: &Path) -> Advice {
        if mounts::is_read_only(path) {
            let fix = fix_volume(self.identity, path, Errno::EROFS);
            return self.explain("the volume", path, Errno::EROFS, fix);
        }
        let (uid, gid) = owner(path);
        let cause = format!(
            "{} cannot write to the volume {}, a host folder that stays its owner's ({uid}:{gid} here)",
            self.identity,
            path.display()
        );
        let run_as_owner = run_as_owner(self.identity, path);
        let fix = format!(
            "{run_as_owner}; or let a group from --group-add write to it; or give it away with --chown full"
        );
        Advice::new(cause, fix)
    }

    fn check_mounts(&self, volume: &Path, settings: &Settings, findings: &mut Findings) {
        let Ok(volume) = volume.canonicalize() else {
            return;
        };
        for mount in mounts::inside(&volume) {
            let point = &mount.point;
            let is_denied = access(point, AccessFlags::W_OK) == Err(Errno::EACCES);
            let is_declared = settings.volume.iter().any(|volume| volume.0 == *point);
            // A read-only mount is meant to be one.
            if !is_denied
                || is_declared
                || mounts::is_read_only(point)
                || self.repairs().contains(point)
            {
                continue;
            }
            let (uid, gid) = owner(point);
            let cause = format!(
                "{} cannot write to {}, a separate mount that belongs to {uid}:{gid}",
                self.identity,
                point.display()
            );
            let fix = if uid == 0 && !self.identity.root_is_a_person {
                "declare it as a volume to take it over, or give it to yourself on the host".into()
            } else {
                run_as_owner(self.identity, point)
            };
            findings.warning(Code::MountUnwritable, Advice::new(cause, fix));
        }
    }
}

/// The uid and gid of `path`, or of the folder that it would be created in.
fn owner(path: &Path) -> (u32, u32) {
    let existing = path.ancestors().find_map(|folder| folder.metadata().ok());
    existing.map_or((0, 0), |found| (found.uid(), found.gid()))
}

fn run_as_owner(user: &Identity, path: &Path) -> String {
    match owner(path) {
        (0, _) => RUN_AS_THE_PERSON.into(),
        (uid, _) if user.user_namespace && uid == user.overflow_gid => {
            "give it to yourself on the host: its owner has no id in this user namespace".into()
        }
        (uid, gid) if user.started_as != 0 => {
            format!("start the container as its owner, {uid}:{gid}")
        }
        (uid, gid) => format!(
            "run as its owner with PUID={uid} and PGID={gid}, or with --user-from {}",
            path.display()
        ),
    }
}

fn fix_volume(user: &Identity, path: &Path, errno: Errno) -> Option<String> {
    let Identity { uid, gid, .. } = user;
    let owner = owner(path).0;
    let fix = if errno == Errno::ENOTDIR {
        "name a folder, not a file".into()
    } else if mounts::is_read_only(path) {
        "mount a writable volume there".into()
    } else if errno != Errno::EACCES {
        return None;
    } else if owner == *uid {
        "let its owner write to it, with chmod u+rwx".into()
    } else if user.started_as != 0 {
        let flags = "start the container as root, so that rocm-init can repair it, or change its owner on the host";
        host::engine().advise(flags, flags, &format!("set fsGroup: {gid}"))
    } else if owner == 0 {
        format!(
            "give it to {uid}:{gid} on the host, or allow the repair: CAP_CHOWN, and chown not off"
        )
    } else {
        run_as_owner(user, path)
    };
    Some(fix)
}
