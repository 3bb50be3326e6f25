//! A consumer's side of a message queue: messages in, results out, and a position between runs.

use std::{fs, io};

use super::files;
use super::log::Log;

const POSITION: &str = "/data/position";
const BATCH_SIZE: usize = 2;

pub struct Consumer {
    messages: Vec<String>,
    /// How many messages have been fetched.
    position: usize,
    results: Log,
}

impl Consumer {
    /// Resumes at the position that was last committed.
    pub fn resume() -> io::Result<Self> {
        files::discard_unfinished(POSITION)?;
        Ok(Self {
            messages: fs::read_to_string("/data/topic")?.lines().map(String::from).collect(),
            position: files::read_number(POSITION)?,
            results: Log::open("/data/results")?,
        })
    }

    /// Takes the next messages, if any are left.
    pub fn fetch(&mut self) -> Option<Vec<String>> {
        let batch = self.messages.get(self.position..)?.chunks(BATCH_SIZE).next()?;
        self.position += batch.len();
        Some(batch.to_vec())
    }

    /// Durably writes the result of each message.
    pub fn process(&mut self, batch: &[String]) -> io::Result<()> {
        batch.iter().try_for_each(|message| self.results.append(&message.to_uppercase()))?;
        self.results.sync()
    }

    /// Makes later runs skip all that has been fetched.
    pub fn commit(&self) -> io::Result<()> {
        files::save(POSITION, self.position.to_string())
    }
}
