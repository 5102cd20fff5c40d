//! HOME and TMPDIR.

use super::Folders;
use crate::base::files;
use crate::base::findings::Findings;
use crate::environment::Environment;
use crate::root::{Claim, Extent, Identity};
use crate::settings::Settings;
use std::path::{Path, PathBuf};

/// The parts of the home that root may have to repair, parents first.
pub fn claims(_settings: &Settings, _environment: &Environment, identity: &Identity) -> Vec<Claim> {
    let Some(home) = &identity.home else {
        return Vec::new();
    };
    let claim = |path, create| Claim {
        path,
        extent: Extent::Top,
        create,
    };
    vec![
        claim(home.clone(), true),
        claim(home.join(".cache"), false),
        claim(home.join(".config"), false),
    ]
}

impl Folders<'_> {
    pub fn settle_home_and_temp(
        &mut self,
        settings: &Settings,
        environment: &mut Environment,
        _findings: &mut Findings,
    ) {
        if let Some(folder) = &settings.cache_dir {
            // Early, because it may have to hold the private folder. A failure shows at each cache.
            let _ = self.provide(folder);
        }
        let (usable, temp) = match environment.path("TMPDIR") {
            Some(temp) => (self.provide(&temp), temp),
            None => (files::writable(Path::new("/tmp")), "/tmp".into()),
        };
        if let Err(errno) = usable {
            self.replace(environment, "TMPDIR", (&temp, errno), "tmp", false);
        }
        if let Some(home) = self.home(settings, environment) {
            environment.set("HOME", home, "the final user");
        }
    }

    fn home(&mut self, settings: &Settings, environment: &Environment) -> Option<PathBuf> {
        let identity = self.identity;
        let inherited = environment
            .path("HOME")
            .filter(|home| home.is_absolute() && home != Path::new("/"));
        let is_the_caller = !identity.drops() && identity.former_uid.is_none();
        if let Some(home) = &inherited
            && is_the_caller
            && (files::writable(home).is_ok() || self.may_hold_models(home))
        {
            return inherited;
        }
        // A model cache may live in the account's home, so that stays even when it is read-only.
        if let Some(home) = &identity.home
            && (home.is_dir() || self.provide(home).is_ok())
        {
            return Some(home.clone());
        }
        if inherited
            .as_ref()
            .is_some_and(|home| files::writable(home).is_ok())
        {
            return inherited;
        }
        if let Some(home) = settings
            .cache_dir
            .as_ref()
            .map(|folder| folder.join("home"))
            && self.provide(&home).is_ok()
        {
            return Some(home);
        }
        self.private("home", false)
    }

    fn may_hold_models(&self, home: &Path) -> bool {
        if home == Path::new("/root") {
            return false;
        }
        if self.identity.home.is_some() {
            home.is_dir()
        } else {
            home.join(".cache").is_dir()
        }
    }
}
