//! A guest's own invariants. The host records them, and the guest carries on either way.

use crate::bindings::checks;

/// States something that must hold each time this line is reached.
pub fn always(holds: bool, name: &str) {
    checks::always(holds, name);
}

/// States something that should hold at least once, to show that a rare path was tested.
pub fn sometimes(holds: bool, name: &str) {
    checks::sometimes(holds, name);
}
