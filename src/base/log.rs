//! One line on stderr for each event, as text or JSON.

use crate::base::text;
use crate::base::word::choices;
use std::fmt;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

choices! {
    LogLevel { Off = "off" | "false", Error = "error", Warn = "warn" | "warning", Info = "info", Debug = "debug" }
    LogFormat { Text = "text", Json = "json" }
}

/// Only the first call has an effect.
pub fn start(level: LogLevel, format: LogFormat) {
    let level = match level {
        LogLevel::Off => LevelFilter::OFF,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    // A closed stderr is no reason to stop, and there is nowhere else to report it.
    let builder = tracing_subscriber::fmt()
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    let _ = builder
        .with_max_level(level)
        .event_format(format)
        .try_init();
}

impl<S, N> FormatEvent<S, N> for LogFormat
where
    S: Subscriber + for<'span> LookupSpan<'span>,
    N: for<'writer> FormatFields<'writer> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut fields = Vec::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            fields.push((field.name(), text::printable(&format!("{value:?}"))));
        });
        fields.retain(|(_, value)| !value.is_empty());
        let level = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            Level::INFO => "info",
            _ => "debug",
        };
        if *self == Self::Json {
            let time = humantime::format_rfc3339_millis(std::time::SystemTime::now());
            write!(
                line,
                r#"{{"time":"{time}","source":"rocm-init","level":"{level}""#
            )?;
            for (name, value) in fields {
                write!(
                    line,
                    r#","{name}":{}"#,
                    serde_json::to_string(&value).map_err(|_| fmt::Error)?
                )?;
            }
            return writeln!(line, "}}");
        }
        write!(line, "rocm-init: ")?;
        if level != "info" {
            write!(line, "{level}: ")?;
        }
        for (name, value) in fields {
            match name {
                "message" => write!(line, "{value}")?,
                "fix" => write!(line, ". Fix: {value}")?,
                _ => {}
            }
        }
        writeln!(line)
    }
}

/// Prints a page on stdout. A reader that has left, such as `head`, is no error.
pub fn print(page: &str) -> std::io::Result<()> {
    use std::io::Write;
    match std::io::stdout().write_all(page.as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
