//! Writes a server's record from a thread of its own, so that a slow disk holds up no request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, ensure};
use winddown::record::Event;

use crate::audience::{Audience, RECORD_PATIENCE};

/// How many events the record may fall behind by before it is given up.
const MAX_BEHIND: usize = 1 << 16;
const INCOMPLETE: &str = "the record is incomplete, as it could not be written fast enough";

pub struct Recorder {
    inlet: Inlet,
    written: mpsc::Receiver<Result<()>>,
}

#[derive(Clone)]
pub struct Inlet {
    /// `None` ends the record.
    events: mpsc::SyncSender<Option<Event>>,
    overflowed: Arc<AtomicBool>,
}

impl Inlet {
    /// A record with a gap would mislead, so the first event that finds no room ends it.
    pub fn add(&self, event: &Event) {
        if !self.overflowed.load(Ordering::Relaxed) && self.events.try_send(Some(event.clone())).is_err() {
            self.overflowed.store(true, Ordering::Relaxed);
        }
    }
}

impl Recorder {
    pub fn start(mut audience: Audience) -> Result<Self> {
        let (events, queue) = mpsc::sync_channel(MAX_BEHIND);
        let (done, written) = mpsc::channel();
        std::thread::Builder::new().name("record".into()).spawn(move || {
            queue.iter().map_while(|event| event).for_each(|event| audience.record(&[event]));
            done.send(audience.finish())
        })?;
        Ok(Self { inlet: Inlet { events, overflowed: Arc::default() }, written })
    }

    pub fn inlet(&self) -> Inlet {
        self.inlet.clone()
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.inlet.events.try_send(None).is_ok(), INCOMPLETE);
        self.written.recv_timeout(RECORD_PATIENCE).ok().context(INCOMPLETE)??;
        ensure!(!self.inlet.overflowed.load(Ordering::Relaxed), INCOMPLETE);
        Ok(())
    }
}
