//! A person's folder on the host stays theirs. Where the server must write to one, it runs as them.
//!
//! The choice rests only on what a repair leaves alone, so every subcommand arrives at the same user.

use super::Identity;
use super::identity::ChosenBy;
use super::ownership::record::Record;
use crate::base::findings::{Code, Findings};
use crate::host::trusted_path::{Resolved, is_read_only, open_folder, owner_of, resolve};
use crate::host::{FIRST_PERSONAL_UID, IdMaps, mounts};
use crate::settings::Settings;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Takes the ids of a folder's owner, if the server can then write to every person's folder.
pub fn adopt_owner(
    identity: &mut Identity,
    settings: &Settings,
    pgid: Option<u32>,
    maps: &IdMaps,
    findings: &mut Findings,
) {
    let paths = volumes_and_their_mounts(settings);
    // This spares most starts the careful opening.
    let is_anothers = |path: &PathBuf| ![0, identity.uid].contains(&nearest_owner(path));
    if !paths.iter().any(is_anothers) {
        return;
    }
    let mut folders: Vec<_> = paths.iter().filter_map(|path| resolve(path).ok()).collect();
    folders.retain(|folder| {
        folder.status.is(libc::S_IFDIR)
            && is_a_persons(folder, identity)
            && !is_read_only(&folder.handle)
            && !is_given(folder, identity)
    });
    let Some(blocked) = folders
        .iter()
        .find(|folder| !identity.may_write_in(&folder.status))
    else {
        return;
    };
    let (uid, gid) = (blocked.status.uid, blocked.status.gid);
    if maps.is_unmapped_owner(uid) || !has_reliable_owner(blocked) {
        return;
    }
    let mut owner = Identity {
        uid,
        former_uid: Some(identity.uid),
        chosen_by: ChosenBy::HostFolder,
        ..identity.clone()
    };
    // Root's group is never joined unasked.
    if pgid.is_none() && gid != 0 && !maps.is_unmapped_group(gid) {
        owner.gid = gid;
    }
    if folders
        .iter()
        .all(|folder| owner.may_write_in(&folder.status))
    {
        let (path, gid) = (blocked.path.display(), owner.gid);
        let message =
            format!("using the ids {uid}:{gid}, because they own the host folder at {path}");
        findings.note(Code::HostOwner, message);
        *identity = owner;
    }
}

/// Whether a folder is a bind mount's, and its owner is neither root nor the image's service account.
pub fn is_a_persons(folder: &Resolved, user: &Identity) -> bool {
    let images_uid = user.former_uid.unwrap_or(user.uid);
    let uid = folder.status.uid;
    // An image's uid 1000 is often the host's first person too.
    let is_service = uid == images_uid && uid < FIRST_PERSONAL_UID;
    uid != 0 && !is_service && mounts::is_on_bind(&folder.path)
}

fn is_given(folder: &Resolved, user: &Identity) -> bool {
    let Ok(top) = open_folder(&folder.handle, c".") else {
        return false;
    };
    Record::read(&top).is_some_and(|record| record.proves_given(&top, &folder.status, user))
}

fn volumes_and_their_mounts(settings: &Settings) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for volume in &settings.volume {
        paths.push(volume.0.clone());
        if let Ok(real) = volume.0.canonicalize() {
            paths.extend(mounts::inside(&real).map(|mount| mount.point.clone()));
        }
    }
    paths
}

fn nearest_owner(path: &Path) -> u32 {
    let existing = path.ancestors().find_map(|folder| folder.metadata().ok());
    existing.map_or(0, |found| found.uid())
}

/// The server must not choose its next uid by renaming someone's folder to a volume's name.
fn has_reliable_owner(folder: &Resolved) -> bool {
    if folder.is_trusted || folder.status.is_mount == Some(true) {
        return true;
    }
    let Some(mount) = mounts::containing(&folder.path) else {
        return false;
    };
    matches!(owner_of(&mount.point), Ok(Some((uid, _))) if uid == folder.status.uid)
}
