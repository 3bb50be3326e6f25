//! The limit on a guest's memories and tables together.

use wasmtime::{ResourceLimiter, Result};

use super::Context;
use crate::record::Limit;

/// Each memory reserves gigabytes of address space, however little it holds.
pub(crate) const MAX_MEMORIES: usize = 64;
pub(crate) const MAX_TABLES: usize = 256;
pub(crate) const MAX_INSTANCES: usize = 1024;
/// Pooled tables have a fixed capacity. Holding every table to it keeps the two worlds alike.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 1 << 20;
const TABLE_ELEMENT_BYTES: u64 = 8;

impl Context {
    /// Wasmtime does not say which growth a later failure was, so one that fails stays counted.
    fn grow(&mut self, bytes: u64) -> bool {
        let limit = self.max_memory;
        let allowed = bytes <= limit - self.memory_used;
        match allowed {
            true => self.memory_used += bytes,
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

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let possible = desired <= maximum.unwrap_or(usize::MAX).min(MAX_TABLE_ELEMENTS);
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
