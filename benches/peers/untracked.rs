//! A stock Wasmtime embedding with winddown's engine and WASI settings, and none of its bindings.
//!
//! It is this same executable, so that it runs in a process of its own as winddown does.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use wasmtime::component::{Component, Linker};
use wasmtime::{Config, Engine, Result, Store, UpdateDeadline, ensure};
use wasmtime_wasi::p2::bindings::Command as Guest;
use wasmtime_wasi::{FsPerms, WasiCtx};

use super::State;
use crate::support::build_folder;

const FLAG: &str = "--stock-embedding";
/// As in winddown, where it lets a guest be killed.
const TICK: Duration = Duration::from_millis(2);

fn engine() -> Result<Engine> {
    Engine::new(Config::new().concurrency_support(false).epoch_interruption(true))
}

/// Runs the component `guest` with `folder` as its root. Further arguments go to the guest.
pub fn command(guest: &Path, folder: &Path) -> Command {
    let compiled = build_folder().join("stock.compiled");
    let compile =
        || -> Result<()> { Ok(fs::write(&compiled, engine()?.precompile_component(&fs::read(guest)?)?)?) };
    compile().expect("the guest compiles");
    let mut command = Command::new(env::current_exe().expect("the benchmark has a path"));
    command.arg(FLAG).arg(folder).arg(compiled).stdin(Stdio::null());
    command
}

pub fn is_requested() -> bool {
    env::args().nth(1).is_some_and(|argument| argument == FLAG)
}

pub fn run() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(2).collect();
    let (folder, guest_arguments) = (&arguments[0], &arguments[1..]);
    let engine = engine()?;
    #[expect(unsafe_code, reason = "compiling before each sample would make the benchmark take minutes")]
    // SAFETY: `command` wrote this file, with Wasmtime's own output.
    let component = unsafe { Component::deserialize_file(&engine, &guest_arguments[0])? };
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;

    let mut wasi = WasiCtx::builder();
    wasi.args(guest_arguments).inherit_stdio().inherit_network().allow_tcp(true);
    wasi.allow_blocking_current_thread(true).preopened_dir(folder, "/", FsPerms::ReadWrite)?;
    let mut store = Store::new(&engine, State::from(wasi.build()));
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
    thread::spawn(move || {
        loop {
            thread::sleep(TICK);
            engine.increment_epoch();
        }
    });

    // On a thread of its own, as in winddown, since glibc gives the first thread a different heap.
    let live = move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let guest = Guest::instantiate_async(&mut store, &component, &linker).await?;
            ensure!(guest.wasi_cli_run().call_run(&mut store).await?.is_ok(), "the guest failed");
            Ok(())
        })
    };
    thread::spawn(live).join().expect("the guest's thread does not panic")
}
