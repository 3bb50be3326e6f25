//! The simulator and the fuzzer, through the library.

pub mod campaign;
pub mod execution;
pub mod reset;
mod workload;
