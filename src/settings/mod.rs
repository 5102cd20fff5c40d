//! Flags, variables and the YAML file, merged and checked before anything changes.

mod file;
mod flags;
pub mod help;
mod sources;
mod table;
mod values;

pub use flags::{Action, CommandLine, is_rocm_init};
pub use sources::OUTPUTS;
pub use table::{Chown, GpuMode, InitMode, LogFormat, LogLevel, OverrideMode, Settings, WarmupMode};
pub use values::{Word, Workload};

use crate::environment::Environment;
use crate::findings::Findings;
use crate::log;
use anyhow::{Result, bail};

impl CommandLine {
    /// Also starts the log, as early as its own settings allow.
    pub fn settings(&mut self, environment: &Environment, findings: &mut Findings) -> Result<Settings> {
        let sources = &mut self.sources;
        let unknown = sources.add_variables(environment);
        let from_file = file::add(sources, self.config.as_deref());
        let settings = Settings::resolve(sources);
        match &settings {
            Ok(settings) => log::start(settings.log_level, settings.log_format),
            Err(_) => log::start(LogLevel::Error, sources.one("log_format").unwrap_or(LogFormat::Text)),
        }
        for message in unknown? {
            findings.warning("unknown-variable", message, "");
        }
        from_file?;
        let settings = settings?;
        if settings.warmup == WarmupMode::Background && settings.init == InitMode::Never {
            let (warmup, init) = (self.origin("warmup"), self.origin("init"));
            bail!("\"background\" in {warmup} needs an init, but {init} is \"never\": change one of them");
        }
        if let Some(path) = settings.rocm_path.as_ref().filter(|path| !path.is_dir()) {
            bail!("bad value {path:?} in {}: name a folder that exists", self.origin("rocm_path"));
        }
        Ok(settings)
    }

    /// The flag, variable or key that gave a setting its value.
    pub fn origin(&self, key: &str) -> &str {
        self.sources.origin(key)
    }
}
