//! The caches' part of the report.

use super::page::Page;
use super::report::shown;
use crate::base::findings::Findings;
use crate::cache::{self, Size};
use crate::commands::server::Server;
use crate::environment::Environment;
use crate::environment::table::Contents;
use crate::host::mounts;
use crate::image::Image;
use serde::Serialize;
use std::time::Duration;

/// For each cache.
const MAX_MEASURING: Duration = Duration::from_secs(1);

#[derive(Serialize)]
pub struct CachesReport {
    caches: Vec<Cache>,
}

#[derive(Serialize)]
struct Cache {
    library: &'static str,
    variable: &'static str,
    path: String,
    persists: bool,
    bytes: u64,
    #[serde(skip)]
    size: Size,
}

impl CachesReport {
    pub fn new(server: &Server<'_>, environment: &Environment, findings: &mut Findings) -> Self {
        server.caches.add_hints(environment, findings);
        let mut caches = Vec::new();
        for cache in server.caches.all() {
            let size = Size::of(&cache.path, MAX_MEASURING);
            if size.bytes > 0 || has_library(&server.image, cache) {
                caches.push(Cache {
                    library: cache.library,
                    variable: cache.variable,
                    path: shown(&cache.path),
                    persists: mounts::persists(&cache.path),
                    bytes: size.bytes,
                    size,
                });
            }
        }
        Self { caches }
    }

    pub fn render(&self, page: &mut Page) {
        let lines = self.caches.iter().map(|cache| {
            let fate = if cache.persists {
                "persists"
            } else {
                "ends with the container"
            };
            format!(
                "{}: {} in {}, {fate}",
                cache.library, cache.size, cache.path
            )
        });
        page.section("Caches", lines);
    }
}

fn has_library(image: &Image<'_>, cache: &cache::Cache) -> bool {
    let Some(kind) = cache.kind else {
        return image.loads_miopen() != Some(false);
    };
    let has_package = kind
        .package
        .is_some_and(|name| image.package(name).is_some());
    let in_stack = kind
        .rocm_library
        .and_then(|name| image.stack()?.library(name));
    has_package || in_stack.is_some() || kind.contents == Contents::Bytecode
}
