//! The settings of one guest.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::{invalid, keywords, written_as_text};
use super::{Dir, InvalidSetting, Invocation, Net, Policy, Rules, Size, Span, Trigger, Variable, expect};
use crate::Signal;

/// One guest of a scenario. Each field has the name and meaning of the flag that sets it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(extend("required" = ["path"]))]
pub struct Guest {
    /// The `.wasm` or `.wat` file.
    pub path: PathBuf,
    /// What reports call the guest. By default, its file's name without the extension.
    pub name: Option<String>,
    /// Its arguments, after the program name.
    pub args: Vec<String>,
    /// The calls that each life makes into it, in order. With any, it is a plugin and not a command.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invoke: Vec<Invocation>,
    /// Its environment.
    pub env: Vec<Variable>,
    /// A file that each life reads as its standard input.
    pub stdin: Option<PathBuf>,
    /// Folders that it may read and write.
    pub dir: Vec<Dir>,
    /// Folders that it may only read.
    pub read_only_dir: Vec<Dir>,
    /// Addresses that it may listen on and connect to.
    pub allow_net: Vec<Net>,

    /// Signals and faults aimed at this guest alone.
    pub send: Vec<Trigger>,
    /// The guests that must be ready before it starts. A stop of the whole run reaches them after it has ended.
    pub after: Vec<String>,
    /// Kill a life that is not ready after this long.
    pub start_timeout: Option<Span>,
    /// Kill a life that, once ready, goes this long without `process.heartbeat`. A drain ends the watch.
    pub watchdog: Option<Span>,
    /// Say what the guest is waiting for once it has only slept and polled for this long.
    pub explain_after: Option<Span>,

    /// A platform whose stop and restart rules fill in those that are not set here.
    pub policy: Option<Policy>,
    /// The signal that `STOP`, or a real TERM to winddown, sends it. By default, TERM.
    pub stop_signal: Option<Signal>,
    /// From the start of a drain to the kill. By default, 10 s.
    pub grace: Option<Grace>,
    /// The longest drain that `process.extend` can reach. By default it cannot extend.
    pub max_grace: Option<Grace>,
    /// The fuel that a drain may burn before the kill.
    pub drain_fuel: Option<u64>,

    /// When a new life follows the end of one. By default, never.
    pub restart: Option<Restart>,
    /// The wait before the first restart, which doubles with each one in a row. By default, 100 ms.
    pub restart_delay: Option<Span>,
    /// The longest wait before a restart. By default, 30 s.
    pub max_restart_delay: Option<Span>,
    /// A life that lasts this long resets the wait and the count of restarts. By default, 10 s.
    pub restart_reset: Option<Span>,
    /// How many restarts in a row make a crash loop, which is given up. By default, 5.
    pub max_restarts: Option<u32>,
    /// Count the restarts within this much time, in place of those in a row.
    pub restart_window: Option<Span>,

    /// The sum of all its memories and tables.
    pub max_memory: Size,
    /// How many files, sockets, streams, timers and tasks it may hold at once.
    pub max_handles: u32,
    /// The size of its file.
    pub max_guest_size: Size,

    /// What `winddown test` holds it to.
    pub expect: expect::OfGuest,
}

impl Default for Guest {
    fn default() -> Self {
        Self {
            path: PathBuf::new(),
            name: None,
            args: Vec::new(),
            invoke: Vec::new(),
            env: Vec::new(),
            stdin: None,
            dir: Vec::new(),
            read_only_dir: Vec::new(),
            allow_net: Vec::new(),
            send: Vec::new(),
            after: Vec::new(),
            start_timeout: None,
            watchdog: None,
            explain_after: None,
            policy: None,
            stop_signal: None,
            grace: None,
            max_grace: None,
            drain_fuel: None,
            restart: None,
            restart_delay: None,
            max_restart_delay: None,
            restart_reset: None,
            max_restarts: None,
            restart_window: None,
            max_memory: Size(1 << 30),
            max_handles: 100_000,
            max_guest_size: Size(256 << 20),
            expect: expect::OfGuest::default(),
        }
    }
}

impl Guest {
    /// The guest in this file, with nothing granted and the default limits.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// What reports call the guest.
    pub fn name(&self) -> String {
        self.name
            .clone()
            .unwrap_or_else(|| self.path.file_stem().unwrap_or_default().to_string_lossy().into())
    }

    /// Every granted folder, with whether it may be written.
    pub(crate) fn folders(&self) -> impl Iterator<Item = (&Dir, bool)> {
        self.dir.iter().map(|dir| (dir, true)).chain(self.read_only_dir.iter().map(|dir| (dir, false)))
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidSetting> {
        if self.path.as_os_str().is_empty() {
            invalid!("a guest needs a `path`, such as `path = \"app.wasm\"`");
        }
        if self.name.as_ref().is_some_and(|name| name.trim().is_empty()) {
            invalid!("a guest's `name` is empty; leave it out to use the name of its file");
        }
        let Rules { stop_signal, grace, max_grace, .. } = self.rules();
        if !stop_signal.is_stop() && stop_signal != Signal::Kill {
            invalid!("stop-signal is {stop_signal}, which starts no drain; use TERM, INT, QUIT or KILL");
        }
        if let Some(cap) = max_grace
            && cap.or_forever() < grace.or_forever()
        {
            invalid!("max-grace ({cap}) is less than grace ({grace}); raise it or leave it out");
        }
        let mut seen = std::collections::BTreeSet::new();
        match self.folders().find(|(dir, _)| !seen.insert(dir.guest.trim_end_matches('/'))) {
            Some((dir, _)) => invalid!("two folders are granted as `{}`; give each its own path", dir.guest),
            None => Ok(()),
        }
    }
}

keywords! {
    /// When a guest is started again.
    pub enum Restart {
        /// It has one life.
        Never = "never",
        /// After a status other than 0, or a fault that it declared with `process.stopping`.
        OnFailure = "on-failure",
        /// However it ended.
        Always = "always",
    }
}

/// How long a drain may take: a duration, or `none` to wait for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grace(pub Option<Duration>);

impl Grace {
    pub(crate) fn or_forever(self) -> Duration {
        self.0.unwrap_or(Duration::MAX)
    }
}

impl FromStr for Grace {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self(None));
        }
        match text.parse() {
            Ok(Span(duration)) => Ok(Self(Some(duration))),
            Err(error) if text.starts_with(char::is_alphabetic) => invalid!("{error}, or `none`"),
            Err(error) => Err(error),
        }
    }
}

impl fmt::Display for Grace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(duration) => Span(duration).fmt(f),
            None => f.write_str("none"),
        }
    }
}

written_as_text!(Grace, "a duration such as \"10s\", or \"none\"");
