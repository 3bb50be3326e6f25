//! `wasi:cli` and `wasi:random`.

use rand_core::Rng;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream};

use super::Sim;
use crate::guest::State;
use crate::guest::bind::{Interface, delete};
use crate::record::{Stream, Thing};

struct TerminalInput;
struct TerminalOutput;

pub(super) fn define(linker: &mut Linker<State<Sim>>) -> Result<()> {
    let mut environment = Interface::wasi(linker, "cli/environment")?;
    environment
        .function("get-environment", |state, ()| Ok(state.world.guest.provisions.environment.clone()))?;
    environment.function("get-arguments", |state, ()| Ok(state.world.guest.provisions.arguments.clone()))?;
    environment.function("initial-cwd", |_, ()| Ok(None::<String>))?;

    let mut exit = Interface::wasi(linker, "cli/exit")?;
    exit.procedure("exit", |_, (result,): (Result<(), ()>,)| Err(I32Exit(result.is_err().into()).into()))?;
    exit.procedure("exit-with-code", |_, (code,): (u8,)| Err(I32Exit(code.into()).into()))?;

    Interface::wasi(linker, "cli/stdin")?.function("get-stdin", |State { context, world }, ()| {
        let stream: DynInputStream = Box::new(world.stdin().clone());
        Ok(world.table.push(stream).inspect(|stream| context.provide(stream.rep(), Thing::Stdin))?)
    })?;
    Interface::wasi(linker, "cli/stdout")?
        .function("get-stdout", |state, ()| printer(state, Stream::Stdout, Thing::Stdout))?;
    Interface::wasi(linker, "cli/stderr")?
        .function("get-stderr", |state, ()| printer(state, Stream::Stderr, Thing::Stderr))?;

    // Whether the host has a terminal must not change an execution.
    Interface::wasi(linker, "cli/terminal-input")?.resource::<TerminalInput>("terminal-input", delete)?;
    Interface::wasi(linker, "cli/terminal-output")?.resource::<TerminalOutput>("terminal-output", delete)?;
    Interface::wasi(linker, "cli/terminal-stdin")?
        .function("get-terminal-stdin", |_, ()| Ok(None::<Resource<TerminalInput>>))?;
    for stream in ["stdout", "stderr"] {
        let mut terminal = Interface::wasi(linker, &format!("cli/terminal-{stream}"))?;
        terminal.function(&format!("get-terminal-{stream}"), |_, ()| Ok(None::<Resource<TerminalOutput>>))?;
    }

    for (interface, kind) in [("random/random", "random"), ("random/insecure", "insecure-random")] {
        let mut random = Interface::wasi(linker, interface)?;
        random.function(&format!("get-{kind}-bytes"), |state, (length,)| state.world.random_bytes(length))?;
        random.function(&format!("get-{kind}-u64"), |state, ()| Ok(state.world.random.next_u64()))?;
    }
    Interface::wasi(linker, "random/insecure-seed")?.function("insecure-seed", |state, ()| {
        Ok((state.world.random.next_u64(), state.world.random.next_u64()))
    })
}

fn printer(
    State { context, world }: &mut State<Sim>,
    stream: Stream,
    thing: Thing,
) -> Result<Resource<DynOutputStream>> {
    let printer: DynOutputStream = Box::new(world.process.printer(stream));
    Ok(world.table.push(printer).inspect(|printer| context.provide(printer.rep(), thing))?)
}
