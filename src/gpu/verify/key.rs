//! The facts that a probe's result depends on. See `cache/state/key.rs` before changing any.

use crate::base::files;
use crate::cache::state::key;
use crate::environment::{Environment, table};
use crate::gpu::Model;
use crate::host;
use crate::image::Stack;
use std::path::Path;

/// The key of a result for `library`, which is rocBLAS or the server's own.
pub fn of(
    model: &Model,
    has_kernels: Option<bool>,
    library: &Path,
    stack: &Stack,
    environment: &Environment,
) -> String {
    let hip = stack.library("amdhip64");
    let facts = [
        model.key.clone(),
        key::optional(has_kernels),
        key::path(library),
        key::list([key::stamp(Some(library)), key::stamp(hip.as_deref())]),
        driver(),
        key::texts(&variables(environment)),
    ];
    facts.join(" ")
}

fn driver() -> String {
    let kernel = key::quoted(&host::kernel_release());
    let module = files::read("/sys/module/amdgpu/version").ok();
    let module = key::optional(module.as_deref().map(key::quoted));
    format!("({kernel}, {module})")
}

fn variables(environment: &Environment) -> Vec<String> {
    let mut variables = table::affecting_kernels(environment);
    variables.retain(|variable| !variable.starts_with("MIOPEN_"));
    variables.extend(environment.text("LD_LIBRARY_PATH"));
    variables.extend(environment.text("LD_PRELOAD"));
    variables
}
