//! An act's events, in bounded memory however much its guests print.

use bytes::Bytes;

use crate::Error;
use crate::record::{Event, Kind};
use crate::scenario::{InvalidSetting, Size};

/// Output beyond this is kept as empty events, since steps refer to events by their positions.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// Beyond this it is left out altogether, so that a drain that prints until its deadline is still judged.
const MAX_EVENTS_WITH_OUTPUT: usize = 2_000_000;
/// No other event can be left out without misleading an oracle, so an act that makes more is refused.
const MAX_EVENTS: usize = 4_000_000;
/// The same goes for the labels and reasons in them.
const MAX_LABEL_BYTES: usize = 128 << 20;

#[derive(Default)]
pub(super) struct Transcript {
    pub(super) events: Vec<Event>,
    output_bytes: usize,
    label_bytes: usize,
}

impl Transcript {
    pub(super) fn take(&mut self, batch: &mut Vec<Event>) -> Result<(), Error> {
        if self.events.len() > MAX_EVENTS_WITH_OUTPUT {
            batch.retain(|event| !matches!(event.kind, Kind::Output { .. }));
        }
        for event in batch.iter_mut() {
            match &mut event.kind {
                Kind::Output { bytes, .. } => {
                    self.output_bytes = self.output_bytes.saturating_add(bytes.len());
                    if self.output_bytes > MAX_OUTPUT_BYTES {
                        *bytes = Bytes::new();
                    }
                }
                Kind::TaskStarted(task) | Kind::TaskFinished(task) | Kind::TaskLost(task) => {
                    self.label_bytes += task.label.len()
                }
                Kind::Stopping { reason } => self.label_bytes += reason.len(),
                Kind::LockGranted { name, .. }
                | Kind::LockWaiting { name, .. }
                | Kind::LockAbandoned { name } => self.label_bytes += name.len(),
                Kind::IoFailed { path, .. } => self.label_bytes += path.len(),
                _ => {}
            }
        }
        if self.events.is_empty() {
            self.events.reserve(Event::FIRST_BATCH);
        }
        self.events.append(batch);
        if self.events.len() > MAX_EVENTS || self.label_bytes > MAX_LABEL_BYTES {
            let problem = format!(
                "one execution makes over {MAX_EVENTS} events or {} of labels; \
                 fuzz a smaller workload, or shorten --grace",
                Size(MAX_LABEL_BYTES as u64)
            );
            return Err(InvalidSetting(problem).into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::record::{Stream, Task};

    fn batch(kind: Kind) -> Vec<Event> {
        vec![Event { kind, guest: None, instance: None, at: Duration::ZERO }; 10_000]
    }

    #[test]
    fn endless_output_takes_bounded_room_and_other_endless_events_are_refused() {
        let mut transcript = Transcript::default();
        let output = Kind::Output { stream: Stream::Stdout, bytes: Bytes::from_static(&[b'x'; 4096]) };
        (0..500).try_for_each(|_| transcript.take(&mut batch(output.clone()))).unwrap();
        let kept = transcript.events.iter().filter(|event| event.kind == output).count();
        assert_eq!(kept * 4096, MAX_OUTPUT_BYTES);
        assert!((0..500).try_for_each(|_| transcript.take(&mut batch(Kind::Ready))).is_err());
    }

    #[test]
    fn long_labels_are_refused_sooner() {
        let mut transcript = Transcript::default();
        let task = Kind::TaskStarted(Task { id: 1, label: "x".repeat(256) });
        assert!((0..100).try_for_each(|_| transcript.take(&mut batch(task.clone()))).is_err());
    }
}
