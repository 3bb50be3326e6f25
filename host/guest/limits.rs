//! The limits on what a guest takes of the host: memories and tables, buffers, and descriptors.

use wasmtime::{ResourceLimiter, Result};

use super::Context;
use super::descriptors::Share;
use super::ledger::Key;
use crate::record::Limit;

/// Each memory reserves gigabytes of address space, however little it holds.
pub(crate) const MAX_MEMORIES: usize = 64;
pub(crate) const MAX_TABLES: usize = 256;
pub(crate) const MAX_INSTANCES: usize = 1024;
/// Pooled tables have a fixed capacity. Holding every table to it keeps the two worlds alike.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 1 << 20;
/// The most that a stream reads ahead, or permits to be written, unless it is an HTTP body.
pub(crate) const STREAM_BUFFER_BYTES: usize = 64 << 10;
/// Polling a handle is about as much work as handling this many bytes.
pub(crate) const BYTES_PER_POLLABLE: usize = 64;
const TABLE_ELEMENT_BYTES: u64 = 8;
/// Buffers may take as much again as `max_memory`, and this much however low that is.
const LEAST_BUFFER_BYTES: u64 = 64 << 20;

impl Context {
    /// The host holds up to `bytes` in memory for one of the guest's handles.
    pub(crate) fn buffer(&mut self, key: Key, bytes: usize) {
        self.ledger().buffer(key, bytes);
        self.check_buffers();
    }

    pub(super) fn check_buffers(&mut self) {
        let limit = self.max_memory.max(LEAST_BUFFER_BYTES);
        if (self.ledger().buffered + self.http.weight) as u64 > limit {
            self.meet_limit(Limit::Buffers(limit));
            self.overflowed = true;
        }
    }

    /// From now on its files, sockets and claims count against the descriptors of the process.
    pub(super) fn share_descriptors(&mut self) {
        let share = Share::default();
        self.http.count_connections_in(share.clone());
        self.descriptors = Some(share);
    }

    /// Whether there is a descriptor for it to take. If not, that is recorded.
    pub(crate) fn may_open(&mut self) -> bool {
        let exhausted = self.descriptors.as_ref().and_then(Share::exhausted);
        exhausted.map(|limit| self.meet_limit(Limit::Descriptors(limit))).is_none()
    }

    fn grow(&mut self, bytes: u64) -> bool {
        let limit = self.max_memory;
        let allowed = bytes <= limit - self.memory_used;
        match allowed {
            true => (self.memory_used, self.latest_growth) = (self.memory_used + bytes, bytes),
            false => self.meet_limit(Limit::MaxMemory(limit)),
        }
        allowed
    }

    /// C's allocator asks again at once, which would hide a single refusal. So one lasts until the next host call.
    fn meets_memory_fault(&mut self) -> bool {
        let calls = self.life(|life, _| {
            life.meter.growths = life.meter.growths.saturating_add(1);
            life.meter.calls()
        });
        if self.vitals.take_memory_fault() {
            self.refused_after_call = Some(calls);
        }
        self.refused_after_call == Some(calls)
    }
}

impl ResourceLimiter for Context {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let possible = maximum.is_none_or(|maximum| desired <= maximum);
        // A memory that is being created is not growing, so an injected refusal waits for one that is.
        let refused = current > 0 && self.meets_memory_fault();
        Ok(possible && !refused && self.grow(desired.saturating_sub(current) as u64))
    }

    /// The system can only refuse a growth that was just allowed. Wasmtime's own refusals may follow none.
    #[cfg(unix)]
    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> Result<()> {
        if error.is::<rustix::io::Errno>() {
            self.memory_used -= std::mem::take(&mut self.latest_growth);
        }
        Ok(())
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let has_lower_limit = maximum.is_some_and(|maximum| maximum < MAX_TABLE_ELEMENTS);
        if desired > MAX_TABLE_ELEMENTS && !has_lower_limit {
            self.meet_limit(Limit::TableElements(MAX_TABLE_ELEMENTS as u64));
            return Ok(false);
        }
        let possible = maximum.is_none_or(|maximum| desired <= maximum);
        Ok(possible && self.grow(desired.saturating_sub(current) as u64 * TABLE_ELEMENT_BYTES))
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}
