//! Every setting of a run. Flags, scenario files and library callers all build a [`Scenario`].

pub mod expect;
mod file;
pub mod fuzz;
mod grants;
mod guest;
pub(crate) mod invoke;
pub mod peer;
mod policy;
mod send;
pub(crate) mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::file::FileError;
pub(crate) use self::grants::locate;
pub use self::grants::{Dir, HttpHost, Net, Variable};
pub use self::guest::{Grace, Guest, Restart};
pub use self::invoke::Invocation;
pub use self::policy::Policy;
pub(crate) use self::policy::Rules;
pub use self::send::{Fault, IoError, Stimulus, Trigger, When};
pub use self::text::{InvalidSetting, Size, Span};
#[doc(hidden)]
pub use self::text::{count, socket_address};
use self::text::{invalid, keywords, suggest};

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

    /// What `winddown test` holds the run to.
    pub expect: expect::OfRun,
    /// What `winddown fuzz` tries.
    pub fuzz: fuzz::Settings,

    /// Real: the folder in which winddown processes queue for locks. By default, one for each user.
    pub lock_dir: Option<PathBuf>,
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
            expect: expect::OfRun::default(),
            fuzz: fuzz::Settings::default(),
            lock_dir: None,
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
        let dependencies = self.guests.iter().flat_map(|guest| &guest.after).map(String::as_str);
        let mut mentioned = dependencies.chain(self.expect.order.iter().filter_map(expect::Step::guest));
        if let Some(name) = mentioned.find(|name| !names.contains(*name)) {
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            invalid!("no guest is called `{name}`; {}", suggest(name, &names));
        }
        if let Some(guest) = self.first_unstartable() {
            invalid!(
                "`{}` can never start, as `after` leads round in a circle; remove one link",
                guest.name()
            );
        }
        self.fuzz.validate()?;
        peer::validate(&self.clients, &self.servers)?;
        let counted = self.send.iter().find(|trigger| matches!(trigger.when, When::Fuel(_) | When::Call(_)));
        match counted {
            Some(trigger) if self.guests.len() > 1 => {
                invalid!("`{trigger}` does not say whose count it is; move it to one guest's `send`")
            }
            _ => Ok(()),
        }
    }

    /// For each guest, the positions of those that it starts after.
    pub(crate) fn dependencies(&self) -> Vec<Vec<usize>> {
        if self.guests.iter().all(|guest| guest.after.is_empty()) {
            return vec![Vec::new(); self.guests.len()];
        }
        let positions: BTreeMap<_, _> = self.guests.iter().map(Guest::name).zip(0..).collect();
        let find = |guest: &Guest| {
            guest.after.iter().filter_map(|name| positions.get(name).copied()).collect::<BTreeSet<_>>()
        };
        self.guests.iter().map(|guest| find(guest).into_iter().collect()).collect()
    }

    /// A guest in a circle of dependencies, or one that such a circle depends on.
    fn first_unstartable(&self) -> Option<&Guest> {
        let dependencies = self.dependencies();
        let mut dependents = vec![0; self.guests.len()];
        dependencies.iter().flatten().for_each(|dependency| dependents[*dependency] += 1);
        let mut free: Vec<_> = (0..self.guests.len()).filter(|guest| dependents[*guest] == 0).collect();
        while let Some(guest) = free.pop() {
            for &dependency in &dependencies[guest] {
                dependents[dependency] -= 1;
                free.extend((dependents[dependency] == 0).then_some(dependency));
            }
        }
        self.guests
            .iter()
            .zip(dependents)
            .find(|(guest, left)| *left > 0 && !guest.after.is_empty())
            .map(|(guest, _)| guest)
    }

    /// The path of every file and folder that it reads.
    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let of_guests = self.guests.iter_mut().flat_map(|guest| {
            let folders = guest.dir.iter_mut().chain(&mut guest.read_only_dir).map(|dir| &mut dir.host);
            [&mut guest.path].into_iter().chain(&mut guest.stdin).chain(folders)
        });
        of_guests.chain(&mut self.fuzz.verify)
    }

    /// Whether more than one life can take place in it.
    pub(crate) fn has_many_lives(&self) -> bool {
        self.guests.len() > 1 || self.guests.iter().any(|guest| guest.rules().restart != Restart::Never)
    }

    /// Every timed event, whoever it is aimed at.
    pub(crate) fn triggers(&self) -> impl Iterator<Item = &Trigger> {
        self.send.iter().chain(self.guests.iter().flat_map(|guest| &guest.send))
    }
}
