//! How well the real world keeps its promises about time.
//!
//! `cargo bench --bench real` measures everything. Name parts after `--` to measure only those:
//! `kill`, `wake`, `start`, `idle`, `tracking`, `scale`. Comparisons need the Wasmtime 48 CLI, in
//! `WASMTIME` or on the `PATH`.

mod latency;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod scale;
mod stock;
#[path = "../support/mod.rs"]
mod support;
mod throughput;

fn main() -> wasmtime::Result<()> {
    if stock::is_requested() {
        return stock::run();
    }
    let parts: [(&str, fn()); _] = [
        ("kill", latency::kill),
        ("wake", latency::wake),
        ("wake", process::wake),
        ("idle", process::idle),
        ("start", throughput::start),
        ("tracking", throughput::tracking),
        ("scale", scale::measure),
    ];
    parts.into_iter().filter(|(name, _)| support::is_selected(name)).for_each(|(_, measure)| measure());
    Ok(())
}

#[cfg(not(target_os = "linux"))]
mod process {
    use crate::support::not_measured;

    pub fn wake() {
        not_measured("wake by kill(2)", "it needs Linux");
    }

    pub fn idle() {
        not_measured("idle CPU", "it needs Linux");
    }
}

#[cfg(not(target_os = "linux"))]
mod scale {
    pub fn measure() {
        crate::support::not_measured("a thousand guests", "it needs Linux");
    }
}
