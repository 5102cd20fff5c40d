//! Waits for the server, and sends it the warm-up requests. It runs beside the server.

use super::connection::Patience;
use super::http::{self, Failure, Until};
use super::state::{State, StateFile};
use crate::base::findings::{Advice, Code, Findings};
use crate::host::processes::Process;
use crate::root::User;
use crate::settings::{Request, Settings};
use std::time::{Duration, Instant};

const PROGRESS_EVERY: Duration = Duration::from_secs(30);
/// A refused connection costs the server nothing, so this is short.
const WHILE_NOT_LISTENING: Duration = Duration::from_millis(20);
/// Any other failure reaches the server and its log, so the pause doubles between these.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_HEALTH_PAUSE: Duration = Duration::from_millis(500);
const MAX_REQUEST_PAUSE: Duration = Duration::from_secs(5);
/// What servers such as llama-server answer while they load.
const STILL_LOADING: u16 = 503;

/// Where a start's time went, after its set-up.
pub struct Times {
    pub server_start: Duration,
    /// For each warm-up request, the try that succeeded.
    pub requests: Vec<Duration>,
}

pub struct Watch<'start> {
    settings: &'start Settings,
    findings: &'start mut Findings,
    file: StateFile,
    init: Option<Process>,
    began: Instant,
    report_at: Instant,
    waiting_for: String,
    has_warned_of_file: bool,
}

impl<'start> Watch<'start> {
    pub fn new(
        user: &User,
        settings: &'start Settings,
        init: Option<Process>,
        findings: &'start mut Findings,
    ) -> Self {
        let began = Instant::now();
        Self {
            settings,
            findings,
            file: StateFile::of(user, &settings.warmup_request),
            init,
            began,
            report_at: began + PROGRESS_EVERY,
            waiting_for: String::new(),
            has_warned_of_file: false,
        }
    }

    /// `None` after `ready-timeout`.
    pub fn until_ready(mut self) -> Option<Times> {
        let settings = self.settings;
        let mut answered_at = None;
        if let Some(url) = &settings.health_url {
            self.until_answered(
                &Request::get(url),
                Until::Status,
                &format!("the server at {url}"),
            )?;
            answered_at = Some(Instant::now());
        }
        let mut requests = Vec::new();
        for (index, request) in settings.warmup_request.iter().enumerate() {
            let name = format!(
                "warm-up request {} of {} ({request})",
                index + 1,
                settings.warmup_request.len()
            );
            let sent_at = self.until_answered(request, Until::End, &name)?;
            answered_at.get_or_insert(sent_at);
            requests.push(sent_at.elapsed());
        }
        self.publish(&State::Ready);
        Some(Times {
            server_start: answered_at? - self.began,
            requests,
        })
    }

    /// Tries until there is a 2xx, and tells when that try began.
    fn until_answered(&mut self, request: &Request, until: Until, name: &str) -> Option<Instant> {
        let max_pause = if until == Until::Status {
            MAX_HEALTH_PAUSE
        } else {
            MAX_REQUEST_PAUSE
        };
        let mut pause = FIRST_PAUSE;
        let mut has_warned = false;
        self.wait_for(name.to_owned());
        while self.next_wait().is_some() {
            let sent_at = Instant::now();
            let failure = match http::send(request, until, self) {
                Ok(()) => return Some(sent_at),
                Err(Failure::TimedOut) => continue,
                Err(failure) => failure,
            };
            self.wait_for(format!("{name}: at the last try, {failure}"));
            if failure == Failure::NotListening {
                self.sleep(WHILE_NOT_LISTENING);
                continue;
            }
            if until == Until::End && failure != Failure::Status(STILL_LOADING) && !has_warned {
                has_warned = true;
                self.findings.warning(
                    Code::ReadyRequestFailed,
                    format!("{name} failed: {failure}; trying again"),
                );
            }
            self.sleep(pause);
            pause = max_pause.min(pause * 2);
        }
        self.give_up();
        None
    }

    fn sleep(&mut self, pause: Duration) {
        std::thread::sleep(pause.min(self.next_wait().unwrap_or_default()));
    }

    fn wait_for(&mut self, what: String) {
        if what != self.waiting_for {
            self.publish(&State::NotReady(format!("waiting for {what}")));
            self.waiting_for = what;
        }
    }

    fn give_up(&mut self) {
        let timeout = humantime::format_duration(self.settings.ready_timeout.0);
        let cause = format!(
            "gave up after {timeout} of waiting for {}",
            self.waiting_for
        );
        let advice = Advice::new(
            cause,
            "check the URL and the server's log, or raise --ready-timeout",
        );
        self.publish(&State::NotReady(advice.to_string()));
        self.findings.warning(Code::ReadyTimeout, advice);
    }

    fn publish(&mut self, state: &State) {
        // `health` asks the health URL itself.
        if self.settings.warmup_request.is_empty() {
            return;
        }
        let is_written = self
            .init
            .as_ref()
            .is_some_and(|init| self.file.write(init, state));
        if !is_written && !self.has_warned_of_file {
            self.has_warned_of_file = true;
            let cause = "cannot record the warm-up requests' progress, so health will fail";
            let fix = "mount /proc, and a writable /dev/shm or /tmp";
            self.findings
                .warning(Code::ReadyUnrecorded, Advice::new(cause, fix));
        }
    }
}

/// Also shows progress, since every wait passes through here.
impl Patience for Watch<'_> {
    fn next_wait(&mut self) -> Option<Duration> {
        let mut deadline = self.began + self.settings.ready_timeout.0;
        let until_deadline = deadline.next_wait()?;
        if self.report_at.next_wait().is_none() {
            self.report_at = Instant::now() + PROGRESS_EVERY;
            let seconds = self.began.elapsed().as_secs();
            self.findings.note(
                Code::ReadyWaiting,
                format!("after {seconds} s, still waiting for {}", self.waiting_for),
            );
        }
        Some(until_deadline.min(self.report_at.next_wait().unwrap_or(PROGRESS_EVERY)))
    }
}
