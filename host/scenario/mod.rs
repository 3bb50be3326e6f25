//! Every setting of a run. Flags, scenario files and library callers all build a [`Scenario`].

mod grants;
mod guest;
mod send;
pub(crate) mod text;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::grants::{Dir, Net, Variable};
pub use self::guest::{Grace, Guest, Restart};
pub use self::send::{Fault, IoError, Stimulus, Trigger, When};
use self::text::invalid;
pub use self::text::{InvalidSetting, Size, Span};

/// The guests of a run and what happens to them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Scenario {
    /// Signals and faults for the whole run. TERM, INT and QUIT stop it, so that no restart follows.
    pub send: Vec<Trigger>,
    /// The guests.
    #[serde(rename = "guest")]
    pub guests: Vec<Guest>,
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
