//! `prune`: remove the caches of builds that are no longer in use.

use super::{running, steps};
use crate::base::findings::Findings;
use crate::base::{log, text};
use crate::cache::Size;
use crate::cache::prune::Pruner;
use crate::environment::Environment;
use crate::settings::CommandLine;
use anyhow::{Context as _, Result};

pub fn prune(mut line: CommandLine) -> Result<i32> {
    let (env, findings) = (&mut Environment::inherited(), &mut Findings::quiet());
    running::join(&mut line)?;
    let settings = &line.settings(env, findings)?;
    let cache_dir = settings.cache_dir.as_ref();
    let cache_dir =
        cache_dir.context("prune needs cache-dir: rocm-init only removes from there")?;
    let user = &steps::plan(settings, env, findings)?.drop_to(env)?;
    std::fs::read_dir(cache_dir)
        .with_context(|| format!("{} cannot read {}", user.identity(), cache_dir.display()))?;

    let pruner = Pruner::new(user, cache_dir, env);
    if !line.dry_run {
        pruner.stamp_those_in_use();
    }
    let verb = if line.dry_run {
        "would remove"
    } else {
        "removed"
    };
    let (mut sizes, mut status) = (Vec::new(), 0);
    for unused in pruner.find(line.unused_for()) {
        let path = text::printable(&unused.path.to_string_lossy());
        let is_removed = if line.dry_run {
            Ok(true)
        } else {
            pruner.remove(&unused)
        };
        match is_removed {
            Ok(true) => {
                log::print(&format!("{verb} {path} ({})\n", unused.size))?;
                sizes.push(unused.size);
            }
            Ok(false) => {}
            Err(error) => {
                tracing::error!("cannot remove {path}: {error:#}");
                status = 1;
            }
        }
    }
    let (folders, total) = (text::count(sizes.len(), "folder"), Size::total(&sizes));
    log::print(&format!("{verb} {folders} in all ({total})\n"))?;
    Ok(status)
}
