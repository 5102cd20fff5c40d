//! Chooses a writable place for each cache, as the final user.

use super::{Caches, OWN_FOLDER, expand, miopen};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::{files, text};
use crate::environment::Environment;
use crate::environment::table::{CACHES, CacheKind, Key};
use crate::folders::Folders;
use crate::host::{mounts, nodes};
use crate::image::Image;
use crate::settings::Settings;
use nix::errno::Errno;
use std::cell::OnceCell;
use std::path::{Path, PathBuf};

/// What one look at `cache-dir` tells. It spares a start a question about each cache.
pub struct CacheDir {
    pub path: PathBuf,
    pub is_on_network: bool,
    is_noexec: bool,
    writable: nix::Result<()>,
    names: Vec<String>,
}

pub enum Place {
    /// In `cache-dir`, in the cache's own folder or in a subfolder for its key.
    CacheDir,
    /// The user's choice, or a private folder.
    Named(PathBuf),
}

impl CacheDir {
    fn inspect(path: &Path, folders: &Folders<'_>) -> Self {
        Self {
            path: path.to_owned(),
            is_on_network: mounts::is_on_network(path),
            is_noexec: mounts::is_noexec(path),
            writable: folders.could_provide(path),
            names: files::names(path),
        }
    }

    /// Whether this entry was there when rocm-init started.
    pub fn had(&self, name: &str) -> bool {
        self.names.iter().any(|entry| entry == name)
    }

    pub fn own_folder(&self) -> PathBuf {
        self.path.join(OWN_FOLDER)
    }

    fn check(&self, cache: &CacheKind, folders: &Folders<'_>) -> nix::Result<()> {
        let folder = self.path.join(cache.folder);
        // In a prediction, root may yet make the folder.
        if self.had(cache.folder) || self.writable.is_err() {
            folders.could_provide(&folder)
        } else {
            Ok(())
        }
    }
}

/// What the choice of a place needs to know.
struct Chooser<'start> {
    cache_dir: Option<&'start CacheDir>,
    image: &'start Image<'start>,
    home: PathBuf,
    home_fault: OnceCell<Option<Errno>>,
}

impl Caches {
    pub fn settle(
        folders: &mut Folders<'_>,
        image: &Image<'_>,
        settings: &Settings,
        environment: &mut Environment,
        findings: &mut Findings,
    ) -> Self {
        let cache_dir = settings.cache_dir.as_deref();
        let cache_dir = cache_dir.map(|path| CacheDir::inspect(path, folders));
        // Without a device, the search for ROCm is spared.
        let stack = nodes::has_gpu_device().then(|| image.stack()).flatten();
        let library = stack.and_then(|stack| stack.miopen.as_deref());
        let miopen = miopen::settle(library, cache_dir.as_ref(), folders, environment, findings);

        let chooser = Chooser {
            cache_dir: cache_dir.as_ref(),
            image,
            home: environment.path("HOME").unwrap_or("/".into()),
            home_fault: OnceCell::new(),
        };
        let mut places = Vec::new();
        for cache in CACHES {
            if let Some(place) = chooser.place(cache, folders, environment) {
                places.push((cache, place));
            }
        }
        chooser.report_noexec(environment, findings);
        Self {
            database: miopen.database,
            kernels: miopen.kernels,
            build: miopen.build,
            cache_dir,
            places,
            opened: OnceCell::new(),
        }
    }
}

impl Chooser<'_> {
    /// `None` leaves the cache to its library.
    fn place(
        &self,
        cache: &CacheKind,
        folders: &mut Folders<'_>,
        environment: &mut Environment,
    ) -> Option<Place> {
        if environment.get(cache.variable).is_some() {
            return self.users_place(cache, folders, environment);
        }
        let mut fault = None;
        if let Some(cache_dir) = self.cache_dir.filter(|dir| self.suits(dir, cache)) {
            let folder = cache_dir.path.join(cache.folder);
            match cache_dir.check(cache, folders) {
                Ok(()) => {
                    // The probe compiles too, so it gets the caches that need no key.
                    if cache.key == Key::NONE && !cache.needs_folder {
                        environment.set(cache.variable, &folder, "a writable cache");
                    }
                    return Some(Place::CacheDir);
                }
                Err(errno) if cache.must_be_writable => fault = Some((folder, errno)),
                Err(_) => {}
            }
        }
        let (wanted, errno) = fault.or_else(|| self.fault_in_home(cache, folders))?;
        let (variable, name) = (cache.variable, cache.folder);
        folders
            .replace(
                environment,
                variable,
                (&wanted, errno),
                name,
                cache.runs_code,
            )
            .map(Place::Named)
    }

    fn users_place(
        &self,
        cache: &CacheKind,
        folders: &mut Folders<'_>,
        environment: &mut Environment,
    ) -> Option<Place> {
        let (variable, name) = (cache.variable, cache.folder);
        let named = environment.path(variable)?;
        let path = if cache.must_be_writable {
            provide_or_replace(variable, name, cache.runs_code, folders, environment)
        } else if named.to_string_lossy().contains("://") {
            return None;
        } else {
            expand(&named, Some(&self.home))
        };
        Some(Place::Named(path))
    }

    fn suits(&self, cache_dir: &CacheDir, cache: &CacheKind) -> bool {
        let cannot_run = cache.runs_code && cache_dir.is_noexec;
        let is_unsafe = cache_dir.is_on_network && !cache.is_safe_on_network;
        !cannot_run && !is_unsafe && !self.stays_in_home(cache)
    }

    fn stays_in_home(&self, cache: &CacheKind) -> bool {
        let place = cache.stays_in.map(|folder| self.home.join(folder));
        place.is_some_and(files::exists)
    }

    /// Why the library cannot use its own place.
    fn fault_in_home(&self, cache: &CacheKind, folders: &Folders<'_>) -> Option<(PathBuf, Errno)> {
        if !cache.defaults_to_home {
            return None;
        }
        let check = || folders.could_provide(&self.home).err();
        let errno = (*self.home_fault.get_or_init(check))?;
        let matters = cache.must_be_writable || self.is_installed(cache);
        (matters && !self.stays_in_home(cache)).then(|| (self.home.clone(), errno))
    }

    fn is_installed(&self, cache: &CacheKind) -> bool {
        let package = cache.package.and_then(|name| self.image.package(name));
        package.is_some()
    }

    fn report_noexec(&self, environment: &Environment, findings: &mut Findings) {
        let Some(cache_dir) = self.cache_dir.filter(|dir| dir.is_noexec) else {
            return;
        };
        let mut libraries = Vec::new();
        for cache in CACHES.iter().filter(|cache| cache.runs_code) {
            if environment.get(cache.variable).is_none() && self.is_installed(cache) {
                libraries.push(cache.library);
            }
        }
        if !libraries.is_empty() {
            let cause = format!(
                "{} is mounted noexec, so it cannot keep the compiles of {}",
                cache_dir.path.display(),
                text::join(libraries, ", ")
            );
            findings.note(Code::CacheNoexec, Advice::new(cause, "mount it with exec"));
        }
    }
}

/// The folder that `variable` names if it can be written, else the private folder `name`.
pub fn provide_or_replace(
    variable: &str,
    name: &str,
    runs_code: bool,
    folders: &mut Folders<'_>,
    environment: &mut Environment,
) -> PathBuf {
    let named = environment.path(variable).unwrap_or_default();
    let wanted = expand(&named, environment.path("HOME").as_deref());
    let Err(errno) = folders.provide(&wanted) else {
        return wanted;
    };
    let private = folders.replace(environment, variable, (&wanted, errno), name, runs_code);
    private.unwrap_or(wanted)
}
