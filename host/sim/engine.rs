//! The engine that simulated guests run on.

use std::num::NonZeroUsize;
use std::sync::Arc;

use wasmtime::{Engine, PoolingAllocationConfig};

use crate::Error;
use crate::guest::{Source, engine_config, pool};

/// Where the kernel says which pages were written, only those are cleared, so far more can be kept.
const KEEP_WRITTEN_BYTES: usize = 64 << 20;

/// With `jobs`, the engine pools instances for that many executions at once and takes no backtraces.
pub(super) fn new(sources: &[Arc<Source>], jobs: Option<NonZeroUsize>) -> Result<Engine, Error> {
    let mut config = engine_config();
    config.consume_fuel(true).cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    if let Some(jobs) = jobs {
        let mut pool = pool(sources, jobs);
        if PoolingAllocationConfig::is_pagemap_scan_available() {
            pool.linear_memory_keep_resident(KEEP_WRITTEN_BYTES);
        }
        config.wasm_backtrace_max_frames(None).allocation_strategy(pool);
    }
    Engine::new(&config).map_err(Error::Host)
}
