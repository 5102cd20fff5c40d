//! Chooses a writable folder for each cache, as the final user.

use super::{Cache, Caches, Code, DATABASE, KERNELS, expand, kernels};
use crate::base::findings::Findings;
use crate::environment::{Environment, table};
use crate::folders::Folders;
use crate::host::{mounts, nodes};
use crate::image::Image;
use crate::settings::Settings;
use std::path::PathBuf;

const DATABASE_FOLDER: &str = "miopen/db";

impl Caches {
    pub fn settle(
        folders: &mut Folders<'_>,
        image: &Image<'_>,
        settings: &Settings,
        environment: &mut Environment,
        findings: &mut Findings,
    ) -> Self {
        // Without a device, the search for ROCm is spared.
        let stack = if nodes::has_gpu_device() {
            image.stack()
        } else {
            None
        };
        let library = stack.and_then(|stack| stack.miopen.as_deref());
        let home = environment.path("HOME").unwrap_or("/".into());
        let build = kernels::build_name(library);
        let kernels_folder = format!("miopen/kernels/{build}");
        let default_kernels = home.join(".cache/miopen");
        let (database, kernels) = if let Some(folder) = &settings.cache_dir {
            (folder.join(DATABASE_FOLDER), folder.join(&kernels_folder))
        } else if mounts::is_on_network(&default_kernels)
            && let Some(mut local) = folders.private("miopen", false)
        {
            // SQLite is not safe there, and MIOpen itself moves away too.
            local.pop();
            let (home, shown) = (home.display(), local.display());
            let message =
                format!("{home} is on a network file system, so MIOpen's cache is in {shown}");
            findings.note(Code::CacheOnNetwork, message);
            (local.join(DATABASE_FOLDER), local.join(&kernels_folder))
        } else {
            let kernels =
                kernels::in_default_place(&default_kernels, &build, library, folders.creates());
            (home.join(".config/miopen"), kernels)
        };
        let database = settle(
            folders,
            environment,
            DATABASE,
            database,
            DATABASE_FOLDER,
            false,
        );
        let kernels = settle(
            folders,
            environment,
            KERNELS,
            kernels,
            &kernels_folder,
            false,
        );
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
        let home_fault = if settings.cache_dir.is_none() {
            folders.could_provide(&home).err()
        } else {
            None
        };
        for (variable, cache) in table::caches() {
            let ours = settings
                .cache_dir
                .as_ref()
                .map(|folder| folder.join(cache.name));
            let path = match (environment.path(variable).or(ours), home_fault) {
                (Some(wanted), _) => Some(settle(
                    folders,
                    environment,
                    variable,
                    wanted,
                    cache.name,
                    cache.executes,
                )),
                (None, Some(errno)) if cache.defaults_to_home => folders.replace(
                    environment,
                    variable,
                    (&home, errno),
                    cache.name,
                    cache.executes,
                ),
                _ => None,
            };
            all.extend(path.map(|path| Cache { variable, path }));
        }
        Self {
            database,
            kernels,
            build,
            all,
        }
    }
}

/// The user's value if it is writable, else our choice, else a private folder.
fn settle(
    folders: &mut Folders<'_>,
    environment: &mut Environment,
    variable: &str,
    ours: PathBuf,
    name: &str,
    executes: bool,
) -> PathBuf {
    let wanted = match environment.path(variable) {
        Some(named) => expand(&named, environment.path("HOME").as_deref()),
        None => {
            environment.set(variable, &ours, "a writable cache");
            ours
        }
    };
    match folders.provide(&wanted) {
        Ok(()) => wanted,
        Err(errno) => folders
            .replace(environment, variable, (&wanted, errno), name, executes)
            .unwrap_or(wanted),
    }
}
