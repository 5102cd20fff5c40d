//! Keeps AITER's prebuilt modules visible. With `AITER_JIT_DIR` set, it looks for modules only there.

use crate::base::files;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

pub fn link_prebuilt(package: &Path, cache: &Path) -> io::Result<()> {
    fs::create_dir_all(cache)?;
    let prebuilt = package.join("jit");
    let present = files::names(cache);
    for name in files::names(&prebuilt) {
        if !name.ends_with(".so") || present.contains(&name) {
            continue;
        }
        match symlink(prebuilt.join(&name), cache.join(&name)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
