//! The `[fuzz]` table: which faults to try, and what a guest promises.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::InvalidSetting;
use super::text::{invalid, keywords, written_as_text};

/// More faults than this in one story are more than anyone could follow.
const MAX_DEPTH: u32 = 8;

/// What `winddown fuzz` tries, and what it holds the guests to beyond what it can tell by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(rename = "Fuzz")]
pub struct Settings {
    /// The most faults in one story.
    pub depth: u32,
    /// The faults to try.
    pub faults: Vec<Family>,
    /// Findings that are reported but are no failure.
    pub allow: Vec<Allowance>,
    /// Files and folders whose data must be safe from a power loss by the time that success is reported.
    pub durable: Vec<String>,
    /// Only output and replies that hold this text report success.
    pub success_line: Option<String>,
    /// Lock files, which two live guests must never hold at once.
    pub lock: Vec<String>,
    /// What is promised about the lines of a file that is appended to, across a restart.
    pub delivery: Delivery,
    /// Arguments with which the guest recovers, prints its state and exits.
    pub dump: Option<Vec<String>>,
    /// A guest that checks each disk that is left, and exits 0 if it is sound.
    pub verify: Option<PathBuf>,
    /// The verifier's arguments.
    pub verify_args: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            depth: 2,
            faults: vec![
                Family::Signal,
                Family::Kill,
                Family::Power,
                Family::Io,
                Family::Memory,
                Family::Freeze,
            ],
            allow: Vec::new(),
            durable: Vec::new(),
            success_line: None,
            lock: Vec::new(),
            delivery: Delivery::AtLeastOnce,
            dump: None,
            verify: None,
            verify_args: Vec::new(),
        }
    }
}

impl Settings {
    pub(super) fn validate(&self) -> Result<(), InvalidSetting> {
        if !(1..=MAX_DEPTH).contains(&self.depth) {
            invalid!("depth is {}; use 1 to {MAX_DEPTH}", self.depth);
        } else if self.faults.is_empty() {
            invalid!("`faults` is empty, so nothing would be tried; leave it out to try them all");
        } else if self.verify.is_none() && !self.verify_args.is_empty() {
            invalid!("there are arguments for a verifier, but no verifier; add `verify`");
        } else if self.durable.is_empty() && self.success_line.is_some() {
            invalid!("success-line only matters for data that must be durable; add `durable`");
        }
        Ok(())
    }
}

keywords! {
    /// A family of faults.
    pub enum Family {
        /// TERM, INT, and any other signal that the guest listens for.
        Signal = "signal",
        /// KILL.
        Kill = "kill",
        /// A power loss, with each disk that it can leave.
        Power = "power",
        /// EIO and ENOSPC, once or lasting.
        Io = "io",
        /// A refused growth of memory.
        Memory = "memory",
        /// A pause of one guest among several.
        Freeze = "freeze",
    }
}

keywords! {
    /// A kind of finding.
    #[derive(PartialOrd, Ord)]
    pub enum Kind {
        /// A drain outlasts its deadline, or guests wait on each other for ever.
        Hang = "hang",
        /// The guest traps after a signal, with no injected error to excuse it.
        Trap = "trap",
        /// TERM or INT loses a request that the guest had read, or a task.
        LostWork = "lost-work",
        /// Status 0, though work was lost or an error spoiled the result.
        FalseSuccess = "false-success",
        /// A file that the baseline removes is left behind.
        Leftover = "leftover",
        /// A file that is only replaced whole is left in part, or vanishes.
        TornFile = "torn-file",
        /// A restart fails where one after the baseline works.
        CannotRestart = "cannot-restart",
        /// Stopping, restarting and finishing gives another result than the baseline.
        Diverged = "diverged",
        /// Success was reported for data that a power loss can still take.
        NotDurable = "not-durable",
        /// Two live guests hold one lock file, or one removes another's.
        TwoHolders = "two-holders",
        /// A `checks.always` is false, or the verifier fails.
        Check = "check",
    }
}

keywords! {
    /// What a restart may do to the lines of a file that is appended to.
    pub enum Delivery {
        /// None is lost.
        AtLeastOnce = "at-least-once",
        /// None is repeated.
        AtMostOnce = "at-most-once",
        /// None is lost or repeated.
        ExactlyOnce = "exactly-once",
        /// None is lost, and none is repeated after a clean stop.
        OnceUnlessKilled = "once-unless-killed",
    }
}

/// `KIND` or `KIND:PATH`. A path covers all under it, and may end in `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowance {
    /// The kind of finding that is allowed.
    pub kind: Kind,
    /// Only for this path, as the guest spells it.
    pub path: Option<String>,
}

impl Allowance {
    pub(crate) fn covers(&self, kind: Kind, path: Option<&str>) -> bool {
        self.kind == kind
            && self.path.as_deref().is_none_or(|allowed| path.is_some_and(|path| is_under(path, allowed)))
    }
}

/// Whether a guest's path is `pattern`, or is under it, or begins as a `pattern` that ends in `*` does.
pub(crate) fn is_under(path: &str, pattern: &str) -> bool {
    let path = path.trim_start_matches("./").trim_start_matches('/');
    match pattern.strip_suffix('*') {
        Some(prefix) => path.starts_with(prefix.trim_start_matches("./").trim_start_matches('/')),
        None => super::locate([(pattern, ())].into_iter(), path).is_some(),
    }
}

impl FromStr for Allowance {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        match text.split_once(':') {
            Some((_, "")) => invalid!("`{text}` lacks its path; write KIND or KIND:PATH"),
            Some((kind, path)) => Ok(Self { kind: kind.parse()?, path: Some(path.into()) }),
            None => Ok(Self { kind: text.parse()?, path: None }),
        }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        self.path.iter().try_for_each(|path| write!(f, ":{path}"))
    }
}

written_as_text!(Allowance, "a kind of finding, or one with a path, such as \"leftover:/data/cache\"");
