//! GPU targets, such as gfx1201, and what is known about each.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gfx {
    pub major: u8,
    minor: u8,
    step: u8,
}

const INTEGRATED: [&str; 12] = [
    "902", "909", "90c", "1013", "1033", "1035", "1036", "1103", "1150", "1151", "1152", "1153",
];

/// Chips, and a target whose code needs nothing that they lack, by LLVM's feature sets.
const SAFE_OVERRIDES: [(&[&str], &str); 6] = [
    (&["1011", "1012", "1013"], "1010"),
    (&["1031", "1032", "1034", "1035", "1036"], "1030"),
    (&["1101"], "1100"),
    (&["1103"], "1102"),
    (&["1152", "1153"], "1150"),
    (&["1200", "1201"], "1200"),
];

impl Gfx {
    /// From KFD's `gfx_target_version`.
    pub fn from_kfd(version: u64) -> Option<Self> {
        let part = |value: u64| u8::try_from(value).ok();
        Some(Self {
            major: part(version / 10_000)?,
            minor: part(version / 100 % 100)?,
            step: part(version % 100)?,
        })
        .filter(|gfx| gfx.major > 0)
    }

    /// From a name such as `gfx90a`.
    pub fn from_name(name: &str) -> Option<Self> {
        let digits = name
            .strip_prefix("gfx")
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let (minor, step) = rest.split_at(1);
        let hex = |digit| u8::from_str_radix(digit, 16).ok();
        Some(Self {
            major: major
                .parse()
                .ok()
                .filter(|major| (6..=63).contains(major))?,
            minor: hex(minor)?,
            step: hex(step)?,
        })
    }

    /// From `10.3.0`, `10.3` or `gfx1030`.
    pub fn from_override(value: &str) -> Option<Self> {
        let parts: Option<Vec<u8>> = value.split('.').map(|part| part.parse().ok()).collect();
        match parts.as_deref() {
            Some(&[major @ ..=63, minor]) => Some(Self {
                major,
                minor,
                step: 0,
            }),
            Some(&[major @ ..=63, minor, step]) => Some(Self { major, minor, step }),
            _ => Self::from_name(&value.to_ascii_lowercase()),
        }
    }

    /// The form that the override takes.
    pub fn version(self) -> String {
        format!("{}.{}.{}", self.major, self.minor, self.step)
    }

    fn is_one_of(self, digits: &[&str]) -> bool {
        digits.contains(&&self.to_string()["gfx".len()..])
    }

    pub fn is_integrated(self) -> bool {
        self.is_one_of(&INTEGRATED)
    }

    pub fn has_bf16(self) -> bool {
        self.major >= 11
            || (self.major == 9 && (self.minor >= 4 || self.is_one_of(&["908", "90a"])))
    }

    /// The target that this chip can safely run as.
    pub fn safe_override(self) -> Option<Self> {
        let (_, target) = SAFE_OVERRIDES
            .iter()
            .find(|(chips, _)| self.is_one_of(chips))?;
        let target = Self::from_name(&format!("gfx{target}"))?;
        // gfx1200 and gfx1201 have the same features, so each stands for the other.
        Some(if target == self {
            Self { step: 1, ..self }
        } else {
            target
        })
    }

    /// Whether people run this chip as that target, although it is not known to be safe.
    pub fn may_run_as(self, target: Self) -> bool {
        let is_older_relative = self
            .generic()
            .is_some_and(|family| target.generic() == Some(family))
            && target < self;
        is_older_relative && target.step == 0 && (self.major >= 10 || self.is_integrated())
    }

    /// The name of the generic target whose code runs on this chip.
    pub fn generic(self) -> Option<&'static str> {
        match (self.major, self.minor) {
            (9, 0) if !self.has_bf16() => Some("gfx9-generic"),
            (9, 4 | 5) => Some("gfx9-4-generic"),
            (10, 1) => Some("gfx10-1-generic"),
            (10, 3) => Some("gfx10-3-generic"),
            (11, 0 | 5) => Some("gfx11-generic"),
            (12, 0) => Some("gfx12-generic"),
            _ => None,
        }
    }
}

impl fmt::Display for Gfx {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "gfx{}{:x}{:x}", self.major, self.minor, self.step)
    }
}

impl serde::Serialize for Gfx {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
