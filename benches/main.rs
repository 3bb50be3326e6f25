//! Every benchmark. `benches/run.sh` installs the peers and then runs this; docs/performance.md explains the figures.
//!
//! Name parts after `--` to measure only those.

#[cfg(target_os = "linux")]
mod commands;
mod peers;
mod plugin;
mod real;
mod sim;
mod support;

/// As in the binary. The peers that run in this process have it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARTS: &[(&str, fn())] = &[
    ("execution", sim::execution::measure),
    ("campaign", sim::campaign::rate),
    ("kills", sim::campaign::kills),
    ("reset", sim::reset::measure),
    ("echo", plugin::echo::measure),
    ("serve", plugin::serve::measure),
    ("kill", real::latency::kill),
    ("wake", real::latency::wake),
    ("start", real::throughput::start),
    ("throughput", real::throughput::work),
    ("tracking", real::throughput::tracking),
];

#[cfg(target_os = "linux")]
const LINUX_PARTS: &[(&str, fn())] = &[
    ("wake", real::process::wake),
    ("idle", real::process::idle),
    ("crowd", real::scale::measure),
    ("memory", sim::campaign::memory),
    ("commands", commands::measure),
];
#[cfg(not(target_os = "linux"))]
const LINUX_PARTS: &[(&str, fn())] = &[("linux", || support::not_measured("processes", "it needs Linux"))];

fn main() -> wasmtime::Result<()> {
    if peers::untracked::is_requested() {
        return peers::untracked::run();
    }
    let parts = || PARTS.iter().chain(LINUX_PARTS);
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let Some(unknown) = named.iter().find(|word| parts().all(|(name, _)| name != word)) {
        let names: Vec<_> = parts().map(|(name, _)| *name).collect();
        wasmtime::bail!("there is no part `{unknown}`; the parts are {}", names.join(", "));
    }
    for (name, measure) in
        parts().filter(|(name, _)| named.is_empty() || named.iter().any(|word| word == name))
    {
        println!("\n== {name}");
        measure();
    }
    Ok(())
}
