//! GPU targets, such as gfx1201, and what is known about each.

use Form::{Card, LargeApu, SmallApu};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gfx {
    pub major: u8,
    minor: u8,
    step: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Card,
    /// Part of a processor, and slower than any card beside it.
    SmallApu,
    /// Part of a processor, and a match for a card.
    LargeApu,
}

/// A chip, its form, and the target that it can safely run as. Every other chip is a card with none.
///
/// The forms are from LLVM's AMDGPUUsage, "Processors". A target is safe if its code needs nothing
/// that the chip lacks, by the feature sets in LLVM's AMDGPU.td.
const CHIPS: &[(&str, Form, Option<&str>)] = &[
    ("gfx902", SmallApu, None),
    ("gfx909", SmallApu, None),
    ("gfx90c", SmallApu, None),
    ("gfx1011", Card, Some("gfx1010")),
    ("gfx1012", Card, Some("gfx1010")),
    ("gfx1013", SmallApu, Some("gfx1010")),
    ("gfx1031", Card, Some("gfx1030")),
    ("gfx1032", Card, Some("gfx1030")),
    // It has gfx1030's features, but fails as one (ollama/ollama#3243).
    ("gfx1033", SmallApu, None),
    ("gfx1034", Card, Some("gfx1030")),
    ("gfx1035", SmallApu, Some("gfx1030")),
    ("gfx1036", SmallApu, Some("gfx1030")),
    ("gfx1101", Card, Some("gfx1100")),
    // gfx1100's code may need more registers than gfx1102 and gfx1103 have.
    ("gfx1103", SmallApu, Some("gfx1102")),
    ("gfx1150", SmallApu, None),
    ("gfx1151", LargeApu, None),
    ("gfx1152", SmallApu, Some("gfx1150")),
    ("gfx1153", SmallApu, Some("gfx1150")),
    ("gfx1200", Card, Some("gfx1201")),
    ("gfx1201", Card, Some("gfx1200")),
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

    fn row(self) -> Option<&'static (&'static str, Form, Option<&'static str>)> {
        let name = self.to_string();
        CHIPS.iter().find(|row| row.0 == name)
    }

    pub fn form(self) -> Form {
        self.row().map_or(Card, |row| row.1)
    }

    pub fn has_bf16(self) -> bool {
        match (self.major, self.minor, self.step) {
            // gfx908, gfx90a, and the Instinct chips from gfx940 on.
            (9, 0, 8 | 10) | (9, 4.., _) => true,
            (major, ..) => major >= 11,
        }
    }

    /// The target that this chip can safely run as.
    pub fn safe_override(self) -> Option<Self> {
        Self::from_name(self.row()?.2?)
    }

    /// Whether people run this chip as that target, although it is not known to be safe.
    pub fn may_run_as(self, target: Self) -> bool {
        let is_older_relative = self
            .generic()
            .is_some_and(|family| target.generic() == Some(family))
            && target < self;
        is_older_relative && target.step == 0 && (self.major >= 10 || self.form() != Card)
    }

    /// The name of the generic target whose code runs on this chip (LLVM's AMDGPUUsage).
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
