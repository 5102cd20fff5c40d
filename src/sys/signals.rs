//! Signals by number, 1 to 64. nix has no real-time signals, and glibc hides two of them.

use libc::c_int;
use nix::errno::Errno;
use std::mem::zeroed;
use std::ptr;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

pub const LAST: c_int = 64;

/// The signals whose handling rocm-init changes for itself.
const CHANGED: [c_int; 4] = [libc::SIGTERM, libc::SIGINT, libc::SIGPIPE, libc::SIGCHLD];

/// The keeper of a running helper (see `helper.rs`), which an interrupted set-up waits for.
pub(super) static KEEPER: AtomicI32 = AtomicI32::new(0);

#[derive(Clone, Copy)]
pub struct Set(u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    /// As for a terminal's signals.
    Kernel,
    Process(libc::pid_t),
}

impl Set {
    pub const ALL: Self = Self(!0);

    pub fn of(signals: &[c_int]) -> Self {
        Self(
            signals
                .iter()
                .fold(0, |bits, signal| bits | 1 << (signal - 1)),
        )
    }

    pub fn except(signals: &[c_int]) -> Self {
        Self(!Self::of(signals).0)
    }

    /// Makes this the blocked set, and returns the one before.
    pub fn block(self) -> Self {
        let mut before = 0u64;
        // SAFETY: both pointers are to the kernel's 8-byte signal set.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigprocmask,
                libc::SIG_SETMASK,
                &raw const self.0,
                &raw mut before,
                8,
            )
        };
        Self(before)
    }

    /// Takes one of these blocked signals, and tells who sent it. EAGAIN is the timeout.
    pub fn wait(self, timeout: Option<Duration>) -> nix::Result<(c_int, Sender)> {
        let timeout = timeout.map(nix::sys::time::TimeSpec::from_duration);
        let timeout = timeout.as_ref().map_or(ptr::null(), |time| {
            ptr::from_ref::<libc::timespec>(time.as_ref())
        });
        // SAFETY: all pointers are to live values or null, and any bits are a valid `si_pid`.
        unsafe {
            let mut info: libc::siginfo_t = zeroed();
            Errno::result(libc::syscall(
                libc::SYS_rt_sigtimedwait,
                &raw const self.0,
                &raw mut info,
                timeout,
                8,
            ))?;
            let sender = match info.si_code {
                libc::SI_KERNEL => Sender::Kernel,
                _ => Sender::Process(info.si_pid()),
            };
            Ok((info.si_signo, sender))
        }
    }
}

/// The mask and ignores that rocm-init was started with.
#[derive(Clone, Copy)]
pub struct Inherited {
    mask: Set,
    actions: [libc::sighandler_t; CHANGED.len()],
}

impl Inherited {
    /// Makes TERM and INT end the set-up at once, even as PID 1.
    pub fn arm() -> Self {
        let mask = Set::ALL.block();
        let ours = |signal| {
            if signal == libc::SIGPIPE {
                libc::SIG_IGN
            } else {
                libc::SIG_DFL
            }
        };
        let actions = CHANGED.map(|signal| action(signal, None));
        for (signal, inherited) in CHANGED.into_iter().zip(actions) {
            if matches!(signal, libc::SIGTERM | libc::SIGINT) && inherited != libc::SIG_IGN {
                // SAFETY: the handler makes only async-signal-safe calls. It cannot fail for these two.
                let _ =
                    unsafe { signal_hook::low_level::register(signal, move || end_set_up(signal)) };
            } else if matches!(signal, libc::SIGPIPE | libc::SIGCHLD) && inherited != ours(signal) {
                action(signal, Some(ours(signal)));
            }
        }
        Set::of(&[]).block();
        Self { mask, actions }
    }

    /// Makes the other signals wait for the command.
    pub fn hold_for_command(&self) {
        Set::except(&[libc::SIGTERM, libc::SIGINT, libc::SIGPIPE]).block();
    }

    /// Puts everything back, just before an exec. Async-signal-safe.
    pub fn restore(&self) {
        for (signal, inherited) in CHANGED.into_iter().zip(self.actions) {
            action(signal, Some(inherited));
        }
        self.mask.block();
    }
}

fn end_set_up(signal: c_int) {
    match KEEPER.load(Ordering::Relaxed) {
        0 => {}
        keeper => dismiss(keeper),
    }
    signal_hook::low_level::exit(128 + signal);
}

/// Has a keeper end its helper, and waits for that. Async-signal-safe.
pub(super) fn dismiss(keeper: libc::pid_t) {
    let _ = send(keeper, libc::SIGTERM);
    let _ = nix::sys::wait::waitpid(nix::unistd::Pid::from_raw(keeper), None);
}

/// Returns a signal's action, and with `new` replaces it by SIG_DFL or SIG_IGN.
fn action(signal: c_int, new: Option<libc::sighandler_t>) -> libc::sighandler_t {
    // SAFETY: all zeroes are a valid `sigaction`, and no handler is installed here.
    unsafe {
        let mut before: libc::sigaction = zeroed();
        let new = new.map(|sa_sigaction| libc::sigaction {
            sa_sigaction,
            ..zeroed()
        });
        libc::sigaction(
            signal,
            new.as_ref().map_or(ptr::null(), ptr::from_ref),
            &raw mut before,
        );
        before.sa_sigaction
    }
}

/// `kill`, with its meanings for a negative target.
pub fn send(target: libc::pid_t, signal: c_int) -> nix::Result<()> {
    // SAFETY: plain values.
    Errno::result(unsafe { libc::kill(target, signal) }).map(drop)
}

/// Asks for `signal` when the parent ends. A change of uid or gid cancels it.
pub fn on_parent_death(signal: c_int) {
    // SAFETY: plain values. It fails only for a signal out of range.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, signal) };
}
