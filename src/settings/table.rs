//! Every setting, declared once. The flags, variables, keys, help and manual all come from here.

use super::sources::{Kind, Sources, Spec};
use super::url::{LoopbackUrl, Request};
use super::user::UserSpec;
use super::values::{Folder, Rewrite, SignalNumber, Span, Workload};
use crate::base::gfx::Gfx;
use crate::base::log::{LogFormat, LogLevel};
use crate::base::word::choices;
use crate::environment::FindMode;
use std::path::PathBuf;

// YAML and Compose turn a bare `off` into `false`.
choices! {
    Chown { Auto = "auto", Full = "full", Off = "off" | "false" | "no" | "0" }
    GpuMode { Auto = "auto", Require = "require", Off = "off" | "false" | "no" | "0" }
    OverrideMode { Auto = "auto", Off = "off" | "false" | "no" | "0", Trust = "trust" }
    WarmupMode { Auto = "auto", Before = "before", Background = "background", Off = "off" | "false" | "no" | "0" }
    InitMode { Auto = "auto", Always = "always" | "on" | "true", Never = "never" | "off" | "false" }
}

macro_rules! settings {
    ($($section:literal {$(
        $(#[doc = $help:literal])+
        $name:ident $($short:literal)?: $kind:ident $type:ty = $default:literal, $value:literal;
    )*})*) => {
        pub struct Settings { $($(pub $name: $type,)*)* pub origin: Origins }

        /// For messages: the flag, variable or key that gave each setting its value.
        #[allow(dead_code)]
        pub struct Origins { $($(pub $name: String,)*)* }

        pub static TABLE: &[Spec] = &[$($(Spec {
            section: $section,
            key: stringify!($name),
            short: concat!($($short)?),
            kind: Kind::$kind,
            default: $default,
            value: $value,
            help: concat!($($help),+),
        },)*)*];

        impl Settings {
            pub(super) fn resolve(sources: &Sources) -> anyhow::Result<Self> {
                let origin = Origins { $($($name: sources.origin(stringify!($name)).to_owned(),)*)* };
                Ok(Self {
                    $($($name: settings!(@read $kind, sources, stringify!($name)),)*)*
                    origin,
                })
            }
        }
    };
    (@read One, $sources:ident, $key:expr) => { $sources.one($key)? };
    (@read Switch, $sources:ident, $key:expr) => { $sources.one($key)? };
    (@read Optional, $sources:ident, $key:expr) => { $sources.all($key)?.pop() };
    (@read $list:ident, $sources:ident, $key:expr) => { $sources.all($key)? };
}

// `--help` shows the first sentence of each description.
settings! {
    "User and volumes" {
        /// Run as this name or uid. The default is the caller. PUID and PGID replace its ids.
        user: Optional Option<UserSpec> = "", "USER[:GROUP]";
        /// Run as the owner of this path. If root owns it, the user setting applies.
        user_from: Optional Option<PathBuf> = "", "PATH";
        /// Make this folder writable for the user. A missing one is created.
        volume: List Vec<Folder> = "", "DIR";
        /// How to repair owners. With auto, a restart checks what has changed, and a person's host
        /// folder stays theirs; full checks every file at every start, and takes every declared
        /// volume; off changes no owner.
        chown: One Chown = "auto", "auto|full|off";
    }
    "GPU" {
        /// What to do about the GPU. With auto, the server falls back to the CPU; require exits 125
        /// without a usable GPU; off hides every GPU.
        gpu: One GpuMode = "auto", "auto|require|off";
        /// Who sets HSA_OVERRIDE_GFX_VERSION. With auto, a safe one is set where the image needs it;
        /// off never sets one; trust also passes on yours when it is of another generation.
        gfx_override: One OverrideMode = "auto", "auto|off|trust";
        /// Run a test kernel first. The result is cached.
        verify: One bool = "on", "on|off";
        /// The server's ROCm libraries. The default is to look in the usual places.
        rocm_path: Optional Option<PathBuf> = "", "DIR";
        /// The chips that the server was built for. The default is to read them from its libraries.
        targets: List Vec<Gfx> = "", "CHIP";
    }
    "Caches and warm-up" {
        /// One folder for every compile cache. The default is the libraries' own places under HOME.
        cache_dir: Optional Option<PathBuf> = "", "DIR";
        /// The default for MIOPEN_FIND_MODE. DEFAULT means MIOpen's own.
        find_mode: One FindMode = "FAST", "MODE";
        /// When to warm MIOpen. With auto, before the server if the cache persists; background runs
        /// beside the server and implies init=always.
        warmup: One WarmupMode = "auto", "auto|before|background|off";
        /// The limit on the GPU check and the warm-up. It covers one start, waiting for other containers included.
        warmup_timeout: One Span = "30s", "TIME";
        /// The shapes to warm. A file holds find-db lines and MIOpenDriver lines, in any mix.
        workload: List Vec<Workload> = "builtin", "builtin|FILE";
        /// Your own warm-up program. It replaces the shapes. Quotes group words, but no shell runs.
        warmup_command: Command Vec<String> = "", "COMMAND";
        /// Benchmark the exact shapes. MIOpen records the winners for the shapes in workload files.
        tune: Switch bool = "off", "";
    }
    "Readiness" {
        /// A program to run before the server, at every start. It runs as the server's user, and a
        /// failure ends the start. Quotes group words, but no shell runs.
        pre_start: Command Vec<String> = "", "COMMAND";
        /// The server's own health check. With it, health also needs a 2xx answer from this
        /// loopback URL.
        health_url: Optional Option<LoopbackUrl> = "", "URL";
        /// A request to send once the server answers. Write it as "[METHOD] URL [BODY-FILE]".
        /// Until each has had a 2xx answer, health fails.
        warmup_request: Requests Vec<Request> = "", "REQUEST";
        /// How long to wait for the server and those answers.
        ready_timeout: One Span = "30m", "TIME";
    }
    "Init" {
        /// When to stay as init. With auto, as PID 1 or where another setting needs it;
        /// otherwise, and for an init such as s6's /init, the command replaces rocm-init.
        init: One InitMode = "auto", "auto|always|never";
        /// Signal the command's whole group.
        signal_group "g": Switch bool = "off", "";
        /// Turn this exit status into 0.
        remap_exit "e": List Vec<u8> = "", "STATUS";
        /// Get this signal when the parent ends.
        parent_death_signal "p": Optional Option<SignalNumber> = "", "SIGNAL";
        /// Forward one signal as another. A TO of 0 drops it.
        rewrite_signal "r": List Vec<Rewrite> = "", "FROM:TO";
        /// Time for leftover processes to end. They get TERM when the command exits, then KILL.
        /// The default is 3s, but no limit after a requested stop.
        grace: Optional Option<Span> = "", "TIME";
        /// Log each orphan that is reaped.
        warn_reaped "w": Switch bool = "off", "";
    }
    "Logging" {
        /// How much to log. The levels are off, error, warn, info and debug.
        log_level: One LogLevel = "info", "LEVEL";
        /// The form of the lines on stderr.
        log_format: One LogFormat = "text", "text|json";
    }
}
