//! Ownership: which folders become the user's, and how much of each.

mod change;
mod create;
mod record;
mod repair;
mod rule;
mod sample;
mod summary;
mod tree;
mod walk;

use std::path::PathBuf;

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
    /// What a repair would change or create. Only an inspection fills this.
    pub repairs: Vec<PathBuf>,
    /// The declared volumes that were seen whole, and hold no other mount and no wrong file.
    pub plain_volumes: Vec<PathBuf>,
}
