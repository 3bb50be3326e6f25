//! Every setting of a run. Flags, scenario files and library callers all build a [`Scenario`].

mod file;
mod grants;
mod guest;
pub mod peer;
mod send;
pub(crate) mod text;

use std::collections::BTreeSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::file::FileError;
pub use self::grants::{Dir, Net, Variable};
pub use self::guest::{Grace, Guest, Restart};
pub use self::send::{Fault, IoError, Stimulus, Trigger, When};
pub use self::text::{InvalidSetting, Size, Span, count};
use self::text::{invalid, keywords};

/// The guests of a run and what happens to them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(extend("required" = ["guest"]))]
pub struct Scenario {
    /// Signals and faults for the whole run. TERM, INT and QUIT stop it, so that no restart follows.
    pub send: Vec<Trigger>,
    /// The guests.
    #[serde(rename = "guest")]
    #[schemars(length(min = 1))]
    pub guests: Vec<Guest>,
    /// Scripted clients, which start once every guest is ready.
    #[serde(rename = "client")]
    pub clients: Vec<peer::Client>,
    /// Scripted servers, which listen before any guest starts.
    #[serde(rename = "server")]
    pub servers: Vec<peer::Server>,

    /// Simulated: the source of all randomness.
    pub seed: u64,
    /// Simulated: what a sync promises about names.
    pub disk_model: DiskModel,
    /// Simulated: the size of the disk, with the folders that are copied onto it.
    pub max_disk: Size,
    /// Simulated: the time at which guests that are still running are killed.
    pub horizon: Span,
    /// Simulated: the fuel, of all lives and their host calls, at which they are killed.
    pub horizon_fuel: u64,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            send: Vec::new(),
            guests: Vec::new(),
            clients: Vec::new(),
            servers: Vec::new(),
            seed: 0,
            disk_model: DiskModel::default(),
            max_disk: Size(1 << 30),
            horizon: Span(Duration::from_secs(24 * 60 * 60)),
            horizon_fuel: 20_000_000_000,
        }
    }
}

keywords! {
    /// What a sync promises about names.
    #[derive(Default)]
    pub enum DiskModel {
        /// Syncing a file also lands its creation and its parents'.
        #[default]
        Linux = "linux",
        /// Only a sync of its directory lands a name.
        Posix = "posix",
    }
}

impl From<Guest> for Scenario {
    fn from(guest: Guest) -> Self {
        Self { guests: vec![guest], ..Self::default() }
    }
}

impl Scenario {
    /// Checks the rules that involve more than one setting. Both worlds do so before they start.
    pub fn validate(&self) -> Result<(), InvalidSetting> {
        if self.guests.is_empty() {
            invalid!("there is no guest; add a `[[guest]]` table with a `path`");
        }
        let mut names = BTreeSet::new();
        for guest in &self.guests {
            guest.validate()?;
            if !names.insert(guest.name()) {
                invalid!("two guests are called `{}`; give each a `name`", guest.name());
            }
        }
        peer::validate(&self.clients, &self.servers)?;
        let counted = self.send.iter().find(|trigger| matches!(trigger.when, When::Fuel(_) | When::Call(_)));
        match counted {
            Some(trigger) if self.guests.len() > 1 => {
                invalid!("`{trigger}` does not say whose count it is; move it to one guest's `send`")
            }
            _ => Ok(()),
        }
    }

    /// Every timed event, whoever it is aimed at.
    pub(crate) fn triggers(&self) -> impl Iterator<Item = &Trigger> {
        self.send.iter().chain(self.guests.iter().flat_map(|guest| &guest.send))
    }
}
