//! What a campaign has seen before, in a fixed amount of memory.

use std::hash::{BuildHasher, Hash, Hasher};
use std::mem::discriminant;

use rustc_hash::FxBuildHasher;
use twox_hash::XxHash64;

use super::ran::Ran;
use crate::record::Kind;

const STATE_SLOTS: usize = 1 << 19;

/// The same on every run, unlike the standard library's.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = XxHash64::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// States that have been restarted on. One can be forgotten, which costs only a second restart.
pub(super) struct States(Vec<u64>);

impl States {
    pub(super) fn new() -> Self {
        Self(vec![0; STATE_SLOTS])
    }

    /// Returns whether it is new.
    pub(super) fn insert(&mut self, state: u64) -> bool {
        std::mem::replace(&mut self.0[state as usize % STATE_SLOTS], state) != state
    }
}

/// Which things have followed which, in any act.
pub(super) struct Behaviours(Vec<bool>);

impl Behaviours {
    pub(super) fn new() -> Self {
        Self(vec![false; 1 << u16::BITS])
    }

    /// Returns whether any of the features is new.
    pub(super) fn insert(&mut self, features: &[u16]) -> bool {
        features.iter().fold(false, |is_new, feature| {
            !std::mem::replace(&mut self.0[usize::from(*feature)], true) | is_new
        })
    }
}

/// Each pair of neighbours among an act's events, and among its uses of files, whatever numbers they hold.
///
/// These only order the search, so a quick hash will do.
pub(super) fn features(ran: &Ran) -> Vec<u16> {
    let shape = |text: &[u8]| {
        text.iter()
            .take(32)
            .filter(|byte| !byte.is_ascii_digit())
            .fold(0_u64, |shape, byte| shape.rotate_left(5) ^ u64::from(*byte))
    };
    let events = ran.events.iter().map(|event| {
        let detail = match &event.kind {
            Kind::Signal { signal, .. } | Kind::SignalRead { signal } => *signal as u64,
            Kind::Ended(ending) => ending.status.into(),
            Kind::Output { bytes, .. } => shape(bytes),
            Kind::IoFailed { operation, path, .. } => shape(operation.as_bytes()) ^ shape(path.as_bytes()),
            _ => 0,
        };
        FxBuildHasher.hash_one((discriminant(&event.kind), detail))
    });
    let files = ran.trace.files.iter().map(|used| {
        let guest = ran.trace.steps[used.step].guest;
        FxBuildHasher.hash_one((discriminant(&used.action), shape(used.path.as_bytes()), guest))
    });
    let pairs = events
        .chain(files)
        .scan(0_u64, |previous, this| Some((std::mem::replace(previous, this).rotate_left(7) ^ this) as u16));
    let mut features = Vec::with_capacity(ran.events.len() + ran.trace.files.len());
    features.extend(pairs);
    features
}
