//! How well the real world keeps its promises about time, and what it adds to a guest's work.

pub mod latency;
#[cfg(target_os = "linux")]
pub mod process;
#[cfg(target_os = "linux")]
pub mod scale;
pub mod throughput;
