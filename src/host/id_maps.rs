//! Which ids exist in this user namespace.

use crate::base::files;
use std::ops::Range;

const EVERY_ID: Range<u64> = 0..u32::MAX as u64;
const USUAL_OVERFLOW_GID: u32 = 65534;

#[derive(Clone, Debug)]
pub struct IdMaps {
    uids: Vec<Range<u64>>,
    gids: Vec<Range<u64>>,
    /// What the kernel shows for a group that has no number here.
    pub overflow_gid: u32,
    pub setgroups_denied: bool,
}

/// The host's own namespace.
impl Default for IdMaps {
    fn default() -> Self {
        Self {
            uids: vec![EVERY_ID],
            gids: vec![EVERY_ID],
            overflow_gid: USUAL_OVERFLOW_GID,
            setgroups_denied: false,
        }
    }
}

impl IdMaps {
    pub fn read() -> Self {
        let mut maps = Self {
            uids: ranges("/proc/self/uid_map"),
            ..Self::default()
        };
        if maps.is_user_namespace() {
            maps.gids = ranges("/proc/self/gid_map");
            let overflow = files::read("/proc/sys/kernel/overflowgid").unwrap_or_default();
            maps.overflow_gid = overflow.trim().parse().unwrap_or(USUAL_OVERFLOW_GID);
            maps.setgroups_denied =
                files::read("/proc/self/setgroups").is_ok_and(|state| state.trim() == "deny");
        }
        maps
    }

    pub fn is_user_namespace(&self) -> bool {
        self.uids != [EVERY_ID]
    }

    pub fn has_uid(&self, uid: u32) -> bool {
        self.uids.iter().any(|range| range.contains(&uid.into()))
    }

    pub fn has_gid(&self, gid: u32) -> bool {
        self.gids.iter().any(|range| range.contains(&gid.into()))
    }
}

fn ranges(path: &str) -> Vec<Range<u64>> {
    let Ok(map) = files::read(path) else {
        return vec![EVERY_ID];
    };
    let range = |line: &str| {
        let mut numbers = line.split_whitespace().map(str::parse::<u64>);
        let (first, count) = (numbers.next()?.ok()?, numbers.nth(1)?.ok()?);
        Some(first..first + count)
    };
    map.lines().filter_map(range).collect()
}
