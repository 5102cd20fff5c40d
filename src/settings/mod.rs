//! Flags, variables and the YAML file, merged and checked before anything changes.

mod file;
mod flags;
pub mod help;
mod sources;
mod table;
#[cfg(test)]
mod tests;
mod url;
pub mod user;
mod values;

pub use flags::{Action, CommandLine};
pub use sources::OUTPUTS;
pub use table::{Chown, GpuMode, InitMode, OverrideMode, Settings, WarmupMode};
pub use url::{LoopbackUrl, Request};
pub use values::Workload;

use crate::base::findings::{Code, Findings};
use crate::base::log::{self, LogFormat, LogLevel};
use crate::environment::Environment;
use anyhow::{Result, bail};

impl CommandLine {
    /// Also starts the log, as early as its own settings allow.
    pub fn settings(
        &mut self,
        environment: &Environment,
        findings: &mut Findings,
    ) -> Result<Settings> {
        let (settings, unknown) = self
            .merge(environment)
            .inspect_err(|_| self.start_log_for_error())?;
        log::start(settings.log_level, settings.log_format);
        for message in unknown {
            findings.warning(Code::UnknownVariable, message);
        }
        Ok(settings)
    }

    /// Also returns a warning for each unknown variable.
    fn merge(&mut self, environment: &Environment) -> Result<(Settings, Vec<String>)> {
        let unknown = self.sources.add_variables(environment);
        file::add(&mut self.sources, self.config.as_deref())?;
        self.sources.add_tini_variables(environment);
        let (unknown, settings) = (unknown?, Settings::resolve(&self.sources)?);
        if settings.warmup == WarmupMode::Background && settings.init == InitMode::Never {
            let (warmup, init) = (&settings.origin.warmup, &settings.origin.init);
            bail!(
                "\"background\" in {warmup} needs an init, but {init} is \"never\": change one of them"
            );
        }
        if !settings.warmup_request.is_empty() && settings.init == InitMode::Never {
            let (request, init) = (&settings.origin.warmup_request, &settings.origin.init);
            bail!("{request} needs an init, but {init} is \"never\": change one of them");
        }
        if let Some(path) = settings.rocm_path.as_ref().filter(|path| !path.is_dir()) {
            bail!(
                "bad value {path:?} in {}: name a folder that exists",
                settings.origin.rocm_path
            );
        }
        self.check()?;
        Ok((settings, unknown))
    }

    /// A bad setting is reported at any log level.
    fn start_log_for_error(&self) {
        log::start(
            LogLevel::Error,
            self.sources.one("log_format").unwrap_or(LogFormat::Text),
        );
    }

    fn start_log_for_bad_flag(&mut self) {
        let _ = self.sources.add_variables(&Environment::inherited());
        self.start_log_for_error();
    }
}
