//! What winddown is compared with. Those that are not compiled in come from `benches/run.sh`.

pub mod extism;
pub mod native;
pub mod pooled;
pub mod untracked;

use std::process::{Command, Stdio};

use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

use crate::support::not_measured;

/// `wasmtime SUBCOMMAND` at its best for WASI 0.2 guests, if the 48 CLI is on the `PATH`.
pub fn wasmtime_cli(subcommand: &str) -> Option<Command> {
    let version = Command::new("wasmtime").arg("--version").output();
    if !version.is_ok_and(|version| version.stdout.starts_with(b"wasmtime 48.")) {
        not_measured(&format!("wasmtime {subcommand}"), "the Wasmtime 48 CLI is not on the PATH");
        return None;
    }
    let mut command = Command::new("wasmtime");
    command.args([subcommand, "-Ccache=y", "-Sp3=n"]).stdin(Stdio::null());
    // Host calls are quicker without this support, but `serve` needs it.
    command.args((subcommand != "serve").then_some("-Wconcurrency-support=n"));
    Some(command)
}

/// All that a stock embedding keeps in its store.
pub struct State {
    wasi: WasiCtx,
    table: ResourceTable,
}

impl From<WasiCtx> for State {
    fn from(wasi: WasiCtx) -> Self {
        Self { wasi, table: ResourceTable::new() }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        unreachable!("guests import wasi:http, but the measured steps do not call it")
    }
}
