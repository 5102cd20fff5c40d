//! Chooses writable places for HOME, TMPDIR and the caches, as the final user.

use super::{Cache, Caches, DATABASE, KERNELS, NEIGHBOURS, expand, kernels};
use crate::context::Context;
use crate::gpu::Stack;
use crate::host::mounts;
use crate::identity::Identity;
use crate::{files, text};
use nix::errno::Errno;
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Small and noexec, so it comes last.
const LAST_RESORT: &str = "/dev/shm";
/// How many names to try where another user holds the first.
const PRIVATE_NAMES: u32 = 100;

pub struct Folders {
    uid: u32,
    creates: bool,
    promised: Vec<PathBuf>,
    /// Where a private folder may go, best first.
    private_parents: Vec<PathBuf>,
    private: Option<PathBuf>,
    /// Each variable that got a private folder, and why.
    replaced: Vec<String>,
}

impl Folders {
    pub fn new(context: &Context, identity: &Identity, promised: Vec<PathBuf>) -> Self {
        let mut private_parents: Vec<_> = context.environment.path("TMPDIR").into_iter().collect();
        private_parents.extend(["/tmp", "/var/tmp"].map(PathBuf::from));
        private_parents.extend(context.settings.cache_dir.clone());
        private_parents.push(LAST_RESORT.into());
        Self {
            uid: identity.uid,
            creates: context.applies(),
            promised,
            private_parents,
            private: None,
            replaced: Vec::new(),
        }
    }

    pub fn settle_home_and_temp(&mut self, context: &mut Context, identity: &Identity) {
        if let Some(folder) = &context.settings.cache_dir {
            // Early, because it may have to hold the private folder. A failure shows at each cache.
            let _ = self.provide(folder);
        }
        let temp = context.environment.path("TMPDIR");
        let usable = temp.as_ref().map_or_else(
            || files::writable(Path::new("/tmp")),
            |temp| self.provide(temp),
        );
        if let Err(errno) = usable {
            self.replace(
                context,
                "TMPDIR",
                temp.as_deref().unwrap_or(Path::new("/tmp")),
                errno,
                "tmp",
                false,
            );
        }
        if let Some(home) = self.home(context, identity) {
            context.environment.set("HOME", home, "the final user");
        }
    }

    /// A model cache may live in the account's home, so that stays even when it is read-only.
    fn home(&mut self, context: &Context, identity: &Identity) -> Option<PathBuf> {
        let inherited = context
            .environment
            .path("HOME")
            .filter(|home| home.is_absolute() && home != Path::new("/"));
        let usable = |home: &PathBuf| files::writable(home).is_ok();
        let is_the_caller = !identity.drops() && identity.former_uid.is_none();
        let may_hold_models = |home: &PathBuf| {
            home != Path::new("/root")
                && if identity.home.is_some() {
                    home.is_dir()
                } else {
                    home.join(".cache").is_dir()
                }
        };
        let chosen = inherited
            .clone()
            .filter(|home| is_the_caller && (usable(home) || may_hold_models(home)));
        (chosen.or_else(|| {
            identity
                .home
                .clone()
                .filter(|home| home.is_dir() || self.provide(home).is_ok())
        }))
        .or_else(|| inherited.filter(usable))
        .or_else(|| {
            Some(context.settings.cache_dir.as_ref()?.join("home"))
                .filter(|home| self.provide(home).is_ok())
        })
        .or_else(|| self.private("home", false))
    }

    pub fn settle_caches(mut self, context: &mut Context, stack: Option<&Stack>) -> Caches {
        let library = stack.and_then(|stack| stack.miopen.as_deref());
        let home = context.environment.path("HOME").unwrap_or("/".into());
        let cache_dir = context.settings.cache_dir.clone();
        let build = kernels::build_name(library);
        let kernels_name = format!("miopen/kernels/{build}");
        let (database, kernels) = match &cache_dir {
            Some(folder) => (folder.join("miopen/db"), folder.join(&kernels_name)),
            // SQLite is not safe there, and MIOpen itself moves away too.
            None if mounts::is_on_network(&home.join(".cache/miopen"))
                && self.private("miopen", false).is_some() =>
            {
                let local = self.private.clone().unwrap_or_default();
                let message = format!(
                    "{} is on a network file system, so MIOpen's cache is in {}",
                    home.display(),
                    local.display()
                );
                context.findings.note("cache-on-network", message, "");
                (local.join("miopen/db"), local.join(&kernels_name))
            }
            None => (
                home.join(".config/miopen"),
                kernels::in_default_place(
                    &home.join(".cache/miopen"),
                    &build,
                    library,
                    self.creates,
                ),
            ),
        };
        let database = self.settle(context, DATABASE, database, "miopen/db", false);
        let kernels = self.settle(context, KERNELS, kernels, &kernels_name, false);
        let mut all = vec![
            Cache {
                variable: DATABASE,
                path: database.clone(),
            },
            Cache {
                variable: KERNELS,
                path: kernels.clone(),
            },
        ];
        let home_fault = cache_dir
            .is_none()
            .then(|| files::provide(&home, false, &self.promised).err())
            .flatten();
        for neighbour in NEIGHBOURS {
            let (variable, name, executes) =
                (neighbour.variable, neighbour.folder, neighbour.executes);
            let wanted = context
                .environment
                .path(variable)
                .or(cache_dir.as_ref().map(|folder| folder.join(name)));
            let path = match (wanted, home_fault) {
                (Some(wanted), _) => Some(self.settle(context, variable, wanted, name, executes)),
                (None, Some(errno)) if neighbour.defaults_to_home => {
                    self.replace(context, variable, &home, errno, name, executes)
                }
                _ => None,
            };
            all.extend(path.map(|path| Cache { variable, path }));
        }
        self.report(context);
        Caches {
            database,
            kernels,
            build,
            all,
        }
    }

    /// The user's value if it is writable, else our choice, else a private folder.
    fn settle(
        &mut self,
        context: &mut Context,
        variable: &str,
        chosen: PathBuf,
        name: &str,
        executes: bool,
    ) -> PathBuf {
        let named = context.environment.path(variable);
        let wanted = named.as_ref().map_or(chosen, |named| {
            expand(named, context.environment.path("HOME").as_deref())
        });
        if named.is_none() {
            context
                .environment
                .set(variable, &wanted, "a writable cache");
        }
        let failure = self.provide(&wanted).err();
        failure
            .and_then(|errno| self.replace(context, variable, &wanted, errno, name, executes))
            .unwrap_or(wanted)
    }

    fn replace(
        &mut self,
        context: &mut Context,
        variable: &str,
        wanted: &Path,
        errno: Errno,
        name: &str,
        executes: bool,
    ) -> Option<PathBuf> {
        self.replaced.push(format!(
            "{variable} ({}: {})",
            wanted.display(),
            errno.desc()
        ));
        let private = self.private(name, executes)?;
        context
            .environment
            .set(variable, &private, "its place is not writable");
        Some(private)
    }

    fn report(&self, context: &mut Context) {
        if self.replaced.is_empty() {
            return;
        }
        let places = text::join(&self.replaced, ", ");
        let fix = "mount a writable volume, and name a folder in it with --cache-dir";
        match &self.private {
            Some(private) => {
                let message = format!(
                    "cannot write to {places}; using {}, which will not persist",
                    private.display()
                );
                context.findings.warning("cache-replaced", message, fix);
            }
            None => context.findings.problem(
                "cache-unwritable",
                format!("cannot write to {places}, or to any temp folder"),
                fix,
            ),
        }
    }

    fn provide(&self, folder: &Path) -> nix::Result<()> {
        files::provide(folder, self.creates, &self.promised)
    }

    fn private(&mut self, name: &str, executes: bool) -> Option<PathBuf> {
        if self.private.is_none() {
            let parents = self
                .private_parents
                .iter()
                .filter(|parent| parent.is_dir() && self.provide(parent).is_ok());
            self.private = parents
                .into_iter()
                .find_map(|parent| self.private_in(parent));
        }
        let private = self
            .private
            .as_ref()
            .filter(|private| !executes || !private.starts_with(LAST_RESORT))?;
        Some(private.join(name)).filter(|folder| self.provide(folder).is_ok())
    }

    /// A folder that is already there is used only if nobody else can have filled it.
    fn private_in(&self, parent: &Path) -> Option<PathBuf> {
        let name = |attempt| {
            format!(
                "rocm-init-{}{}",
                self.uid,
                if attempt == 0 {
                    String::new()
                } else {
                    format!("-{attempt}")
                }
            )
        };
        (0..PRIVATE_NAMES)
            .map(|attempt| parent.join(name(attempt)))
            .find(|folder| {
                if self.creates {
                    let _ = DirBuilder::new().mode(0o700).create(folder);
                }
                let found = folder.symlink_metadata();
                found.map_or(!self.creates, |found| {
                    found.is_dir() && found.uid() == self.uid && found.mode() & 0o077 == 0
                })
            })
    }
}
