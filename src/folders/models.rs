//! Checks the folders that models are downloaded to. They never move.

use super::Folders;
use crate::base::findings::{Code, Findings};
use crate::environment::Environment;
use crate::host::mounts;
use crate::settings::Settings;
use nix::errno::Errno;
use std::path::{Path, PathBuf};

/// Each variable, and where below its value the downloads go. Parents come first.
const MODEL_CACHES: [(&str, &str); 11] = [
    ("HF_HOME", "hub"),
    ("HF_HUB_CACHE", ""),
    ("HUGGINGFACE_HUB_CACHE", ""),
    ("HF_DATASETS_CACHE", ""),
    ("TRANSFORMERS_CACHE", ""),
    ("SENTENCE_TRANSFORMERS_HOME", ""),
    ("TORCH_HOME", "hub"),
    ("MODELSCOPE_CACHE", ""),
    ("OLLAMA_MODELS", ""),
    ("LLAMA_CACHE", ""),
    ("XDG_CACHE_HOME", ""),
];
/// With none of these set, Hugging Face's libraries download to the home.
const HUB_VARIABLES: [&str; 4] = [
    "HF_HOME",
    "HF_HUB_CACHE",
    "HUGGINGFACE_HUB_CACHE",
    "XDG_CACHE_HOME",
];
const HUB_IN_HOME: &str = ".cache/huggingface/hub";

impl Folders<'_> {
    /// `home` is `None` if it is unwritable, which has a warning of its own.
    pub(super) fn check_model_caches(
        &self,
        home: Option<&Path>,
        settings: &Settings,
        environment: &Environment,
        findings: &mut Findings,
    ) {
        let mut reported: Vec<PathBuf> = Vec::new();
        for (what, folder) in model_caches(home, environment) {
            let Err(errno) = self.could_provide(&folder) else {
                continue;
            };
            let is_in_unwritable_volume = settings.volume.iter().any(|volume| {
                folder.starts_with(&volume.0) && self.could_provide(&volume.0).is_err()
            });
            if is_in_unwritable_volume || reported.iter().any(|other| folder.starts_with(other)) {
                continue;
            }
            // Models are often mounted read-only on purpose.
            if mounts::is_read_only(&folder) && folder.is_dir() {
                findings.note(
                    Code::ModelCacheUnwritable,
                    self.explain(&what, &folder, Errno::EROFS, None),
                );
            } else {
                let fix = "mount a writable volume there and declare it with --volume, or the server cannot download models";
                findings.warning(
                    Code::ModelCacheUnwritable,
                    self.explain(&what, &folder, errno, Some(fix.into())),
                );
            }
            reported.push(folder);
        }
    }
}

/// What to call each cache, and its folder.
fn model_caches(home: Option<&Path>, environment: &Environment) -> Vec<(String, PathBuf)> {
    let mut caches = Vec::new();
    for (variable, below) in MODEL_CACHES {
        // A relative path or a `~` is for the server to resolve.
        if let Some(mut folder) = environment.path(variable).filter(|path| path.is_absolute()) {
            folder.extend(Path::new(below));
            caches.push((format!("{variable}'s folder"), folder));
        }
    }
    let is_hub_named = HUB_VARIABLES
        .iter()
        .any(|name| environment.path(name).is_some());
    if let Some(home) = home.filter(|_| !is_hub_named) {
        caches.push(("the model cache".into(), home.join(HUB_IN_HOME)));
    }
    caches
}
