//! Writable places for the server, chosen as the final user: HOME, TMPDIR and stand-ins for caches.

mod home;
mod models;
mod private;
mod reach;
mod repairs;
mod volumes;

pub use home::{claims, expected_home};
pub use reach::out_of_reach;
pub use repairs::report_repairs;
pub use volumes::Volume;

use crate::base::files;
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::root::{Identity, User};
use crate::settings::Settings;
use nix::errno::Errno;
use std::path::{Path, PathBuf};

/// Whether missing folders are made.
pub enum Writes {
    Create,
    /// Nothing is made. The answers are those that would hold after these repairs of owners.
    Predict {
        repairs: Vec<PathBuf>,
    },
}

impl Writes {
    /// Nothing is made, and nothing will be repaired.
    pub const NONE: Self = Self::Predict {
        repairs: Vec::new(),
    };
}

pub struct Folders<'user> {
    identity: &'user Identity,
    writes: Writes,
    /// Where a private folder may go, best first.
    private_parents: Vec<PathBuf>,
    /// The private folder that was last handed out.
    private: Option<PathBuf>,
    /// Each variable that got a private folder, and why.
    replaced: Vec<String>,
}

impl<'user> Folders<'user> {
    pub fn new(
        user: &'user User,
        settings: &Settings,
        environment: &Environment,
        writes: Writes,
    ) -> Self {
        Self {
            identity: user.identity(),
            writes,
            private_parents: private::parents(settings, environment),
            private: None,
            replaced: Vec::new(),
        }
    }

    pub fn creates(&self) -> bool {
        matches!(self.writes, Writes::Create)
    }

    /// The folders whose owners a start would repair first.
    pub fn repairs(&self) -> &[PathBuf] {
        match &self.writes {
            Writes::Create => &[],
            Writes::Predict { repairs } => repairs,
        }
    }

    /// Makes `folder` exist, if folders are made, and tells whether it is writable.
    pub fn provide(&self, folder: &Path) -> nix::Result<()> {
        if !self.creates() {
            return self.could_provide(folder);
        }
        match files::writable(folder) {
            Err(Errno::ENOENT) => {
                std::fs::create_dir_all(folder)
                    .map_err(|error| Errno::try_from(error).unwrap_or(Errno::EIO))?;
                files::writable(folder)
            }
            result => result,
        }
    }

    /// Tells whether `folder` is writable or can be made, and makes nothing.
    pub fn could_provide(&self, folder: &Path) -> nix::Result<()> {
        let will_be_repaired = || {
            self.repairs()
                .iter()
                .any(|repaired| folder.starts_with(repaired))
        };
        match files::writable(folder) {
            Err(Errno::ENOENT | Errno::EACCES) if will_be_repaired() => Ok(()),
            Err(Errno::ENOENT) => self.could_provide(folder.parent().ok_or(Errno::ENOENT)?),
            result => result,
        }
    }

    /// Points `variable` at the private folder `name`, because `wanted` gave `errno`.
    pub fn replace(
        &mut self,
        environment: &mut Environment,
        variable: &str,
        (wanted, errno): (&Path, Errno),
        name: &str,
        executes: bool,
    ) -> Option<PathBuf> {
        let reason = match out_of_reach(wanted) {
            Some(blocked) => blocked.cause,
            None => format!("{}: {}", wanted.display(), errno.desc()),
        };
        self.replaced.push(format!("{variable} ({reason})"));
        let private = self.private(name, executes)?;
        environment.set(variable, &private, "its place is not writable");
        Some(private)
    }

    /// One finding for all the places that were replaced.
    pub fn report(&self, findings: &mut Findings) {
        if self.replaced.is_empty() {
            return;
        }
        let places = text::join(&self.replaced, ", ");
        let fix = "mount a writable volume, and name a folder in it with --cache-dir";
        match &self.private {
            Some(private) => {
                let cause = format!(
                    "cannot write to {places}; using {}, which will not persist",
                    private.display()
                );
                findings.warning(Code::CacheReplaced, Advice::new(cause, fix));
            }
            None => {
                let cause = format!("cannot write to {places}, or to any temp folder");
                findings.problem(Code::CacheUnwritable, Advice::new(cause, fix));
            }
        }
    }
}
