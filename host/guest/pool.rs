//! Sizes Wasmtime's pool of instances for a set of guests.

use std::num::NonZeroUsize;
use std::sync::Arc;

use wasmtime::{Enabled, PoolingAllocationConfig};

use super::Source;
use super::limits::{MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};

/// Clearing this much of a pooled memory by hand is cheaper than having the kernel take it back.
const KEEP_RESIDENT_BYTES: usize = 4 << 20;

pub(crate) fn pool(sources: &[Arc<Source>], jobs: NonZeroUsize) -> PoolingAllocationConfig {
    let total = |each: &dyn Fn(&Source) -> usize| {
        let sum: usize = sources.iter().map(|source| each(source)).sum();
        u32::try_from(sum.saturating_mul(jobs.get())).unwrap_or(u32::MAX)
    };
    let mut pool = PoolingAllocationConfig::new();
    // A component may instantiate a module twice, and a garbage-collected heap takes a memory too.
    pool.total_memories(total(&|source| (2 * source.memories as usize).min(MAX_MEMORIES) + 1))
        .total_tables(total(&|source| (2 * source.tables as usize).min(MAX_TABLES)))
        .total_core_instances(total(&|_| MAX_INSTANCES))
        .total_component_instances(total(&|_| 1))
        .total_gc_heaps(total(&|_| 1))
        .total_stacks(total(&|_| 1))
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_memories_per_module(MAX_MEMORIES as u32)
        .max_tables_per_module(MAX_TABLES as u32)
        .max_core_instance_size(64 << 20)
        .max_component_instance_size(64 << 20)
        .linear_memory_keep_resident(KEEP_RESIDENT_BYTES)
        .table_keep_resident(KEEP_RESIDENT_BYTES)
        .pagemap_scan(Enabled::Auto);
    pool
}
