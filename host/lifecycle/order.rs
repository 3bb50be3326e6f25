//! Which guests start after which, and so stop before them.

use super::GuestId;

#[derive(Debug)]
pub(super) struct Order(Vec<Place>);

#[derive(Debug, Default)]
struct Place {
    dependencies: Vec<GuestId>,
    dependents: Vec<GuestId>,
    dependencies_not_ready: usize,
    /// A dependent is gone once it has finished and all its own dependents are gone. So a step that
    /// finished long ago still orders the guests on either side of it.
    dependents_not_gone: usize,
    finished: bool,
}

impl Order {
    /// Takes the guests that each starts after, which must not lead round in a circle.
    pub(super) fn new(after: Vec<Vec<GuestId>>) -> Self {
        let mut places: Vec<_> = after.iter().map(|_| Place::default()).collect();
        for (guest, dependencies) in after.into_iter().enumerate() {
            for &dependency in &dependencies {
                places[dependency].dependents.push(guest);
                places[dependency].dependents_not_gone += 1;
            }
            places[guest].dependencies_not_ready = dependencies.len();
            places[guest].dependencies = dependencies;
        }
        Self(places)
    }

    pub(super) fn dependents(&self, guest: GuestId) -> &[GuestId] {
        &self.0[guest].dependents
    }

    pub(super) fn may_start(&self, guest: GuestId) -> bool {
        self.0[guest].dependencies_not_ready == 0
    }

    pub(super) fn may_stop(&self, guest: GuestId) -> bool {
        self.0[guest].dependents_not_gone == 0
    }

    /// Returns the guests that may now start. Call it once for each guest.
    pub(super) fn note_ready(&mut self, guest: GuestId) -> Vec<GuestId> {
        let mut freed = self.0[guest].dependents.clone();
        freed.iter().for_each(|dependent| self.0[*dependent].dependencies_not_ready -= 1);
        freed.retain(|dependent| self.may_start(*dependent));
        freed
    }

    /// Returns the guests that may now be stopped. Call it once for each guest.
    pub(super) fn note_finished(&mut self, guest: GuestId) -> Vec<GuestId> {
        self.0[guest].finished = true;
        let (mut gone, mut freed) = (Vec::from_iter(self.may_stop(guest).then_some(guest)), Vec::new());
        while let Some(guest) = gone.pop() {
            for dependency in std::mem::take(&mut self.0[guest].dependencies) {
                self.0[dependency].dependents_not_gone -= 1;
                if self.may_stop(dependency) {
                    if self.0[dependency].finished { &mut gone } else { &mut freed }.push(dependency);
                }
            }
        }
        freed
    }
}
