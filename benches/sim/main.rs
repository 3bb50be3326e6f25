//! The simulator's and the fuzzer's speed. Name parts to run only those: `execution`, `rate`, `memory`, `kills`.

mod campaign;
mod execution;
mod stock;
#[expect(dead_code, reason = "each benchmark uses its own part")]
#[path = "../support/mod.rs"]
mod support;
mod workload;

use wasmtime::Result;

use self::workload::Workload;

fn main() -> Result<()> {
    let workload = Workload::new()?;
    let parts: [(_, fn(&Workload) -> _); _] = [
        ("execution", execution::run),
        ("rate", campaign::rate),
        ("memory", campaign::memory),
        ("kills", campaign::kills),
    ];
    parts.into_iter().filter(|(name, _)| support::is_selected(name)).try_for_each(|(_, part)| part(&workload))
}
