//! The caches' part of the report.

use super::page::Page;
use super::report::shown;
use crate::base::findings::Findings;
use crate::commands::server::Server;
use crate::environment::Environment;
use crate::host::mounts;
use serde::Serialize;

#[derive(Serialize)]
pub struct CachesReport {
    caches: Vec<Cache>,
}

#[derive(Serialize)]
struct Cache {
    variable: &'static str,
    path: String,
    persists: bool,
}

impl CachesReport {
    pub fn new(server: &Server<'_>, _environment: &Environment, _findings: &mut Findings) -> Self {
        let caches = server.caches.all.iter().map(|cache| Cache {
            variable: cache.variable,
            path: shown(&cache.path),
            persists: mounts::persists(&cache.path),
        });
        Self {
            caches: caches.collect(),
        }
    }

    pub fn render(&self, page: &mut Page) {
        let lines = self.caches.iter().map(|cache| {
            let fate = if cache.persists {
                "persists"
            } else {
                "ends with the container"
            };
            format!("{}, {fate}", cache.path)
        });
        page.section("Caches", lines);
    }
}
