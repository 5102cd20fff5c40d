//! Whether the server answers: `health-url` and `warmup-request`.

mod body;
mod connection;
mod http;
mod state;
mod watch;

use crate::base::findings::{Code, Findings};
use crate::base::text;
use crate::cache::{Caches, Sizes};
use crate::host::processes::Process;
use crate::init::Helper;
use crate::root::User;
use crate::settings::{Request, Settings};
use anyhow::{Context, Result};
use body::Body;
use http::Until;
use state::{State, StateFile};
use std::time::{Duration, Instant};
use watch::{Times, Watch};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

/// A file that the server's user cannot read is a bad setting.
pub fn check_bodies(_: &User, settings: &Settings) -> Result<()> {
    for path in settings
        .warmup_request
        .iter()
        .filter_map(|request| request.body.as_ref())
    {
        Body::open(path)
            .with_context(|| format!("bad value in {}", settings.origin.warmup_request))?;
    }
    Ok(())
}

/// The work beside the server, if a setting names a URL. `set_up` is the time until now.
pub fn watcher<'start>(
    user: &'start User,
    settings: &'start Settings,
    caches: &'start Caches,
    set_up: Duration,
) -> Option<Helper<'start>> {
    if settings.health_url.is_none() && settings.warmup_request.is_empty() {
        return None;
    }
    let init = Process::own();
    Some(Box::new(move || {
        let mut findings = Findings::logged();
        let before = Sizes::measure(caches);
        if let Some(times) = Watch::new(user, settings, init, &mut findings).until_ready() {
            let grown = Sizes::measure(caches).grown_since(&before);
            findings.note(Code::Ready, describe(set_up, &times, &grown));
        }
    }))
}

fn describe(set_up: Duration, times: &Times, grown: &[String]) -> String {
    let mut parts = vec![
        ("set-up".to_owned(), set_up),
        ("the server's start".to_owned(), times.server_start),
    ];
    if let Some((first, others)) = times.requests.split_first() {
        parts.push(("the first request".to_owned(), *first));
        if !others.is_empty() {
            parts.push((
                text::count(others.len(), "more request"),
                others.iter().sum(),
            ));
        }
    }
    let total: Duration = parts.iter().map(|(_, time)| *time).sum();
    let parts = parts
        .iter()
        .map(|(name, time)| format!("{name} {:.2} s", time.as_secs_f32()));
    let caches = match grown {
        [] => "no cache was seen to grow".to_owned(),
        _ => format!("caches that grew: {}", grown.join(", ")),
    };
    format!(
        "ready in {:.2} s: {}; {caches}",
        total.as_secs_f32(),
        text::join(parts, ", ")
    )
}

/// Why `health` fails on the server's account, if it does.
pub fn fault(user: &User, settings: &Settings) -> Option<String> {
    if !settings.warmup_request.is_empty() {
        match StateFile::of(user, &settings.warmup_request).read() {
            Some(State::Ready) => {}
            Some(State::NotReady(reason)) => return Some(reason),
            None => {
                return Some(
                    "waiting for the server to start, and then for the warm-up requests".into(),
                );
            }
        }
    }
    let url = settings.health_url.as_ref()?;
    let mut deadline = Instant::now() + HEALTH_TIMEOUT;
    let failure = http::send(&Request::get(url), Until::Status, &mut deadline).err()?;
    Some(format!("waiting for the server at {url}: {failure}"))
}
