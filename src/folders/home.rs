//! HOME and TMPDIR.

use super::Folders;
use crate::base::files;
use crate::base::findings::{Advice, Code, Findings};
use crate::environment::Environment;
use crate::host::mounts::{self, Kind};
use crate::root::{Claim, Extent, Identity};
use crate::settings::Settings;
use std::path::{Path, PathBuf};

const ROOTS_HOME: &str = "/root";

/// The parts of the home that root may have to repair, parents first.
pub fn claims(environment: &Environment, user: &Identity) -> Vec<Claim> {
    let (home, extent) = match (chosen_home(environment, user), &user.home) {
        // It may be any folder, such as the program's own.
        (Some(chosen), own) if Some(&chosen) != own.as_ref() => (chosen, Extent::TopIfEmpty),
        (_, Some(own)) => (own.clone(), Extent::Top),
        _ => return Vec::new(),
    };
    let claim = |path, extent, create| Claim {
        path,
        extent,
        create,
    };
    vec![
        claim(home.clone(), extent, true),
        claim(home.join(".cache"), Extent::Top, false),
        claim(home.join(".config"), Extent::Top, false),
    ]
}

/// The home that the server will have, as far as that is known before the drop.
pub fn expected_home(environment: &Environment, user: &Identity) -> Option<PathBuf> {
    chosen_home(environment, user).or_else(|| user.home.clone())
}

/// HOME, if it is a possible one.
fn inherited_home(environment: &Environment) -> Option<PathBuf> {
    let home = environment.path("HOME")?;
    (home.is_absolute() && home != Path::new("/")).then_some(home)
}

/// HOME, if a person or the image set it. An engine sets it to the home of the uid that it starts.
fn chosen_home(environment: &Environment, user: &Identity) -> Option<PathBuf> {
    let home = inherited_home(environment)?;
    let is_the_engines =
        home == Path::new(ROOTS_HOME) || Some(&home) == user.starting_home.as_ref();
    (!is_the_engines).then_some(home)
}

impl Folders<'_> {
    pub fn settle_home_and_temp(
        &mut self,
        settings: &Settings,
        environment: &mut Environment,
        findings: &mut Findings,
    ) {
        if let Some(folder) = &settings.cache_dir {
            // Early, because it may have to hold the private folder. A failure shows at each cache.
            let _ = self.provide(folder);
        }
        self.settle_temp(environment);
        let writable_home = self.settle_home(settings, environment, findings);
        self.check_model_caches(writable_home.as_deref(), settings, environment, findings);
    }

    fn settle_temp(&mut self, environment: &mut Environment) {
        let (usable, temp) = match environment.path("TMPDIR") {
            Some(temp) => (self.provide(&temp), temp),
            None => (files::writable(Path::new("/tmp")), "/tmp".into()),
        };
        if let Err(errno) = usable {
            self.replace(environment, "TMPDIR", (&temp, errno), "tmp", false);
        }
    }

    /// Sets HOME, and returns it if it is writable.
    fn settle_home(
        &mut self,
        settings: &Settings,
        environment: &mut Environment,
        findings: &mut Findings,
    ) -> Option<PathBuf> {
        let home = self.choose_home(settings, environment)?;
        if let Some(before) = inherited_home(environment).filter(|before| *before != home) {
            report_mount_left_behind(&before, &home, findings);
        }
        environment.set("HOME", &home, "the final user");
        let Err(errno) = self.provide(&home) else {
            return Some(home);
        };
        // A declared volume has a warning of its own.
        if !settings.volume.iter().any(|volume| volume.0 == home) {
            let fix = "mount a volume there and declare it with --volume, or set HOME to a writable folder";
            findings.warning(
                Code::HomeUnwritable,
                self.explain("the home", &home, errno, Some(fix.into())),
            );
        }
        None
    }

    fn choose_home(&mut self, settings: &Settings, environment: &Environment) -> Option<PathBuf> {
        let user = self.identity;
        if let Some(chosen) = chosen_home(environment, user) {
            return Some(chosen);
        }
        let inherited = inherited_home(environment);
        let is_writable = |home: &Path| files::writable(home).is_ok();
        let is_the_caller = !user.drops() && user.former_uid.is_none();
        if let Some(home) = &inherited
            && is_the_caller
            && (is_writable(home) || self.may_hold_models(home))
        {
            return inherited;
        }
        // A model cache may live in the account's home, so that stays even when it is read-only.
        if let Some(home) = &user.home
            && (home.is_dir() || self.provide(home).is_ok())
        {
            return Some(home.clone());
        }
        if inherited.as_deref().is_some_and(is_writable) {
            return inherited;
        }
        if let Some(cache_dir) = &settings.cache_dir {
            let home = cache_dir.join("home");
            if self.provide(&home).is_ok() {
                return Some(home);
            }
        }
        self.private("home", false)
    }

    fn may_hold_models(&self, home: &Path) -> bool {
        if home == Path::new(ROOTS_HOME) {
            false
        } else if self.identity.home.is_some() {
            home.is_dir()
        } else {
            home.join(".cache").is_dir()
        }
    }
}

fn report_mount_left_behind(before: &Path, home: &Path, findings: &mut Findings) {
    let at_home = mounts::containing(before).filter(|mount| mount.point == before);
    let mut left = at_home.into_iter().chain(mounts::inside(before));
    let Some(mount) = left.find(|mount| mount.kind() != Kind::Tmpfs) else {
        return;
    };
    let mut better = home.to_owned();
    better.extend(mount.point.strip_prefix(before).into_iter().flatten());
    let cause = format!(
        "HOME is {} and not {}, so the server will not look in the mount at {}",
        home.display(),
        before.display(),
        mount.point.display()
    );
    let fix = format!(
        "mount it at {}, or mount it elsewhere and name it in HOME or a variable such as HF_HOME",
        better.display()
    );
    findings.warning(Code::HomeMoved, Advice::new(cause, fix));
}
