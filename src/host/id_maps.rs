//! Which ids exist in this user namespace.

use crate::base::files;

/// By convention, lower uids are for services.
pub const FIRST_PERSONAL_UID: u32 = 1000;
const USUAL_OVERFLOW_ID: u32 = 65534;
const EVERY_ID: Range = Range {
    inside: 0,
    outside: 0,
    count: u32::MAX,
};

/// One line of `uid_map` or `gid_map`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Range {
    inside: u32,
    outside: u32,
    count: u32,
}

impl Range {
    fn parse(line: &str) -> Option<Self> {
        let mut numbers = line.split_whitespace().map(str::parse);
        Some(Self {
            inside: numbers.next()?.ok()?,
            outside: numbers.next()?.ok()?,
            count: numbers.next()?.ok()?,
        })
    }

    fn contains(&self, id: u32) -> bool {
        id >= self.inside && id - self.inside < self.count
    }
}

#[derive(Clone, Debug)]
pub struct IdMaps {
    uids: Vec<Range>,
    gids: Vec<Range>,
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
            overflow_gid: USUAL_OVERFLOW_ID,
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
            maps.overflow_gid = overflow_id("/proc/sys/kernel/overflowgid");
            let setgroups = files::read("/proc/self/setgroups").unwrap_or_default();
            maps.setgroups_denied = setgroups.trim() == "deny";
        }
        maps
    }

    pub fn is_user_namespace(&self) -> bool {
        self.uids != [EVERY_ID]
    }

    /// Whether root here is a person on the host, as in a rootless engine. That maps the person's
    /// own uid to root, and a range of spare ids to everyone else.
    pub fn root_is_a_person(&self) -> bool {
        let personal = FIRST_PERSONAL_UID..USUAL_OVERFLOW_ID;
        let root = self.uids.iter().find(|range| range.inside == 0);
        root.is_some_and(|root| root.count == 1 || personal.contains(&root.outside))
    }

    pub fn has_uid(&self, uid: u32) -> bool {
        self.uids.iter().any(|range| range.contains(uid))
    }

    pub fn has_gid(&self, gid: u32) -> bool {
        self.gids.iter().any(|range| range.contains(gid))
    }

    /// Whether a file's uid only stands in for an owner that has no number here.
    pub fn is_unmapped_owner(&self, uid: u32) -> bool {
        self.is_user_namespace() && uid == overflow_id("/proc/sys/kernel/overflowuid")
    }

    pub fn is_unmapped_group(&self, gid: u32) -> bool {
        self.is_user_namespace() && gid == self.overflow_gid
    }
}

fn overflow_id(path: &str) -> u32 {
    let text = files::read(path).unwrap_or_default();
    text.trim().parse().unwrap_or(USUAL_OVERFLOW_ID)
}

fn ranges(path: &str) -> Vec<Range> {
    match files::read(path) {
        Ok(map) => map.lines().filter_map(Range::parse).collect(),
        Err(_) => vec![EVERY_ID],
    }
}
