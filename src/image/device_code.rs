//! The kernels that are built into the server's own library.

use super::bundle::{Bundle, Bundles};
use crate::base::files;
use crate::base::gfx::Gfx;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// Code that HIP compiles for whichever chip it finds.
pub const SPIRV: &str = "amdgcnspirv";

pub struct DeviceCode {
    pub library: PathBuf,
    bundle: Bundle,
}

/// Keeps what took milliseconds to unpack, from one start to the next.
pub trait Memory {
    fn recall(&self, key: &BundleKey<'_>) -> Option<Bundle>;
    fn keep(&self, key: &BundleKey<'_>, bundle: &Bundle);
}

/// Changes when the library does.
#[derive(Serialize)]
pub struct BundleKey<'code> {
    library: &'code Path,
    stamp: Option<(u64, i64, i64)>,
    /// Images that are built reproducibly give all files one time, so the first bundle's hash counts too.
    header: Vec<u8>,
}

impl DeviceCode {
    pub(super) fn read(library: &Path, memory: Option<&dyn Memory>) -> Option<Self> {
        let bundles = Bundles::in_library(library)?;
        let bundle = match (memory, bundles.compressed_header()) {
            (Some(memory), Some(header)) => {
                let key = BundleKey {
                    library,
                    stamp: files::stamp(library),
                    header,
                };
                let unpack = || bundles.widest().inspect(|bundle| memory.keep(&key, bundle));
                memory.recall(&key).or_else(unpack)?
            }
            _ => bundles.widest()?,
        };
        Some(Self {
            library: library.to_owned(),
            bundle,
        })
    }

    /// The line that asks the probe to load this code.
    pub fn request(&self) -> String {
        let Bundle { offset, length, .. } = self.bundle;
        format!("{offset} {length} {}", self.library.display())
    }

    /// Without their features, such as `:xnack-`.
    pub(super) fn targets(&self) -> impl Iterator<Item = &str> {
        let targets = self.bundle.targets.iter();
        targets.filter_map(|target| target.split(':').next())
    }

    /// xnack is a mode of some chips, which `HSA_XNACK=1` asks for. Code may be built for one mode only.
    pub(super) fn runs_on(&self, gfx: Gfx, asks_for_xnack: bool) -> Option<bool> {
        let chip = gfx.to_string();
        let mut answer = Some(false);
        for target in &self.bundle.targets {
            let (name, features) = target.split_once(':').unwrap_or((target, ""));
            if name != chip && name != SPIRV && Some(name) != gfx.generic() {
                continue;
            }
            match (features.contains("xnack+"), features.contains("xnack-")) {
                (true, _) if !asks_for_xnack => {}
                // The kernel may refuse the mode, and then this code fits.
                (_, true) if asks_for_xnack => answer = None,
                _ => return Some(true),
            }
        }
        answer
    }
}
