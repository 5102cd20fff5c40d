//! Judges each volume by whether the final user can write to it.

use super::{Code, Folders};
use crate::base::findings::{Advice, Findings};
use crate::host::{self, mounts};
use crate::root::{Identity, Ownership};
use crate::settings::Settings;
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};
use serde::Serialize;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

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
        let identity = self.identity;
        let paths: Vec<_> = settings
            .volume
            .iter()
            .map(|folder| folder.0.clone())
            .collect();
        let check = |path: &PathBuf| {
            let needs_repair = self.repairs().contains(path);
            let written = self.provide(path);
            if let Err(errno) = written {
                let message = format!(
                    "{identity} cannot write to the volume {}: {}",
                    path.display(),
                    errno.desc()
                );
                let fix = fix(identity, path, errno);
                findings.problem(
                    Code::VolumeUnwritable,
                    Advice {
                        cause: message,
                        fix,
                    },
                );
            }
            if !ownership.plain_volumes.contains(path) {
                self.check_mounts(path, &paths, findings);
            }
            Volume {
                path: path.clone(),
                writable: written.is_ok(),
                needs_repair,
            }
        };
        paths.iter().map(check).collect()
    }

    fn check_mounts(&self, volume: &Path, declared: &[PathBuf], findings: &mut Findings) {
        let identity = self.identity;
        let Ok(real) = volume.canonicalize() else {
            return;
        };
        for point in mounts::inside(&real).map(|mount| &mount.point) {
            // A read-only mount is meant to be one.
            let is_denied = access(point, AccessFlags::W_OK) == Err(Errno::EACCES)
                && !mounts::is_read_only(point);
            if is_denied && !declared.contains(point) && !self.repairs().contains(point) {
                let (shown, owner) = (point.display(), owner(point));
                let message = format!(
                    "{identity} cannot write to {shown}, a separate mount that belongs to {}:{}",
                    owner.0, owner.1
                );
                let fix = format!(
                    "run as its owner with PUID and PGID, or with --user-from {shown}; or declare it as a volume to take it over"
                );
                findings.warning(Code::MountUnwritable, Advice::new(message, fix));
            }
        }
    }
}

fn owner(path: &Path) -> (u32, u32) {
    path.ancestors()
        .find_map(|folder| folder.metadata().ok())
        .map_or((0, 0), |found| (found.uid(), found.gid()))
}

fn fix(identity: &Identity, path: &Path, errno: Errno) -> Option<String> {
    let (uid, gid) = owner(path);
    let fix = if errno == Errno::ENOTDIR {
        "name a folder, not a file".into()
    } else if mounts::is_read_only(path) {
        "mount a writable volume there".into()
    } else if errno != Errno::EACCES {
        return None;
    } else if identity.started_as != 0 {
        let flags = "start the container as root, so that rocm-init can repair it, or change its owner on the host";
        host::engine().advise(flags, flags, &format!("set fsGroup: {}", identity.gid))
    } else if uid == 0 {
        format!(
            "give it to {}:{} on the host, or allow the repair: CAP_CHOWN, and chown not off",
            identity.uid, identity.gid
        )
    } else {
        format!(
            "run as its owner with PUID={uid} and PGID={gid}, or with --user-from {}",
            path.display()
        )
    };
    Some(fix)
}
