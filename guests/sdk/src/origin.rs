//! Names and source lines for what the author asked for.

use std::fmt::{self, Display, Formatter};
use std::panic::Location;

use crate::bindings::work::{Activity, Place};

/// What a task, hook or handler is called, and where the author made it.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    label: String,
    place: &'static Location<'static>,
}

impl Origin {
    #[track_caller]
    pub(crate) fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), place: Location::caller() }
    }

    #[track_caller]
    pub(crate) fn named(kind: &str, name: &str) -> Self {
        Self::new([kind, " \"", name, "\""].concat())
    }

    /// Has the host's reports name this for as long as the result exists.
    pub(crate) fn announce(&self) -> Activity {
        Activity::new(&self.label, Some(&Place { file: self.place.file().into(), line: self.place.line() }))
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}:{})", self.label, self.place.file(), self.place.line())
    }
}
