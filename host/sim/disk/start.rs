//! Where a disk's log begins.

use std::sync::{Arc, OnceLock};

use super::Disk;
use super::replay::Snapshot;

/// The disk as it was before the first effect of a log.
#[derive(Debug)]
pub(super) struct Start {
    pub position: u64,
    origin: Origin,
}

#[derive(Debug)]
enum Origin {
    Known(Snapshot),
    /// The end of another disk's log. Most executions never ask what was durable there, so it is replayed on demand.
    After(Arc<Disk>, OnceLock<Snapshot>),
}

impl From<Snapshot> for Start {
    fn from(snapshot: Snapshot) -> Self {
        Self { position: snapshot.position, origin: Origin::Known(snapshot) }
    }
}

impl Start {
    pub fn after(earlier: Arc<Disk>) -> Self {
        Self { position: earlier.position(), origin: Origin::After(earlier, OnceLock::new()) }
    }

    pub fn snapshot(&self) -> Snapshot {
        match &self.origin {
            Origin::Known(snapshot) => snapshot.clone(),
            Origin::After(earlier, end) => Snapshot::clone(end.get_or_init(|| {
                let mut end = earlier.start.snapshot();
                earlier.log.iter().for_each(|effect| end.advance(effect, &earlier.settings));
                end
            })),
        }
    }
}
