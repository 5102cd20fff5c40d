//! The facts that a probe's result depends on. See `cache/state/key.rs` before changing any.

use crate::base::files;
use crate::cache::state::key;
use crate::environment::{Environment, table};
use crate::gpu::Model;
use crate::host;
use crate::image::Stack;
use std::path::{Path, PathBuf};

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
        key::path(&unversioned(library).unwrap_or(library.to_owned())),
        key::list([key::stamp(Some(library)), key::stamp(hip.as_deref())]),
        driver(),
        key::texts(&variables(environment)),
    ];
    facts.join(" ")
}

/// `libX.so`, if that is the same file as this `libX.so.N`. The loader arrives at one name and a
/// search at the other, and both must find the same result.
fn unversioned(library: &Path) -> Option<PathBuf> {
    let (stem, _) = library.file_name()?.to_str()?.split_once(".so.")?;
    let link = library.with_file_name(format!("{stem}.so"));
    (files::stamp(&link)? == files::stamp(library)?).then_some(link)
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
