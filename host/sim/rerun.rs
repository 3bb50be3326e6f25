//! Checks that an embedder's host functions leave executions repeatable.

use super::{Plan, Simulator};
use crate::Error;
use crate::record::Event;

impl Simulator {
    /// Executes `plan` twice, and fails with [`Error::NotDeterministic`] if the events differ.
    ///
    /// Only [host functions](crate::Loader::host) of your own can cause that. A fuzzing campaign checks it by itself.
    pub fn check_rerun(&self, plan: &Plan) -> Result<(), Error> {
        let execute = || {
            let mut events = Vec::new();
            self.execute(plan, |batch| events.extend_from_slice(batch)).map(|_| events)
        };
        compare(&execute()?, &execute()?)
    }
}

pub(crate) fn compare(first: &[Event], second: &[Event]) -> Result<(), Error> {
    let Some(index) = (0..first.len().max(second.len())).find(|&index| first.get(index) != second.get(index))
    else {
        return Ok(());
    };
    let [first, second] = [first, second].map(|events| {
        events
            .get(index)
            .and_then(|event| serde_json::to_string(event).ok())
            .unwrap_or_else(|| "nothing".into())
    });
    Err(Error::NotDeterministic(format!("had {second} in place of {first}")))
}
