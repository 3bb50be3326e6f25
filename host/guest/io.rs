//! `wasi:io` for both worlds: Wasmtime's own streams and pollables, reporting what they wait for.

use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime_wasi_io::bindings::wasi::io::error::HostError;
use wasmtime_wasi_io::bindings::wasi::io::poll::{Host as _, HostPollable};
use wasmtime_wasi_io::bindings::wasi::io::streams::{self, Host as _, HostInputStream, HostOutputStream};
use wasmtime_wasi_io::poll::{DynPollable, Pollable, subscribe};
use wasmtime_wasi_io::streams::{DynInputStream, DynOutputStream, Error, StreamError, StreamResult};

use super::bind::{Interface, borrow, delete};
use super::ledger::{Blockers, Key};
use super::limits::{BYTES_PER_POLLABLE, STREAM_BUFFER_BYTES};
use super::{State, World};

type Input = Resource<DynInputStream>;
type Output = Resource<DynOutputStream>;
type Answer<T> = Result<T, streams::StreamError>;

pub(super) fn add_to_linker<W: World>(linker: &mut Linker<State<W>>) -> Result<()> {
    let mut errors = Interface::wasi(linker, "io/error")?;
    errors.resource::<Error>("error", delete)?;
    errors.function("[method]error.to-debug-string", |state, (error,)| {
        state.world.table().to_debug_string(error)
    })?;

    let mut polls = Interface::wasi(linker, "io/poll")?;
    polls.resource("pollable", |state, pollable| HostPollable::drop(state.world.table(), pollable))?;
    polls.blocking("[method]pollable.ready", ready)?;
    polls.blocking("[method]pollable.block", block)?;
    polls.blocking("poll", poll)?;

    let mut streams = Interface::wasi(linker, "io/streams")?;
    streams.blocking_resource("input-stream", drop_input)?;
    streams.function("[method]input-stream.subscribe", State::subscribe::<DynInputStream>)?;
    streams.function("[method]input-stream.read", |state, (input, length): (Input, u64)| {
        let key = input.rep();
        let bytes = state.world.table().read(input, length);
        state.moved(key, false, bytes, |bytes| !bytes.is_empty())
    })?;
    streams.function("[method]input-stream.skip", |state, (input, length): (Input, u64)| {
        let key = input.rep();
        let skipped = state.world.table().skip(input, length);
        state.moved(key, false, skipped, |skipped| *skipped > 0)
    })?;
    streams.blocking("[method]input-stream.blocking-read", blocking_read)?;
    streams.blocking("[method]input-stream.blocking-skip", blocking_skip)?;

    streams.blocking_resource("output-stream", drop_output)?;
    streams.function("[method]output-stream.subscribe", State::subscribe::<DynOutputStream>)?;
    streams.function("[method]output-stream.check-write", |state, (output,): (Output,)| {
        let permit = state.world.table().check_write(output);
        state.answer(permit)
    })?;
    streams.function("[method]output-stream.write", |state, (output, bytes): (Output, Vec<u8>)| {
        let key = output.rep();
        state.world.handled(bytes.len());
        let written = write_within_permit(state.world.table(), output, bytes);
        state.moved(key, true, written, |()| true)
    })?;
    streams.function("[method]output-stream.write-zeroes", |state, (output, length): (Output, u64)| {
        let key = output.rep();
        let written = state.world.table().write_zeroes(output, length);
        state.world.handled(written.as_ref().map_or(0, |()| length as usize));
        state.moved(key, true, written, |()| true)
    })?;
    streams.function("[method]output-stream.flush", |state, (output,): (Output,)| {
        let flushed = state.world.table().flush(output);
        state.answer(flushed)
    })?;
    streams.function(
        "[method]output-stream.splice",
        |state, (output, input, length): (Output, Input, u64)| {
            let key = output.rep();
            let spliced = state.world.table().splice(output, input, length);
            state.moved(key, true, spliced, |spliced| *spliced > 0)
        },
    )?;
    streams.blocking("[method]output-stream.blocking-write-and-flush", blocking_write)?;
    streams.blocking("[method]output-stream.blocking-write-zeroes-and-flush", blocking_write_zeroes)?;
    streams.blocking("[method]output-stream.blocking-flush", blocking_flush)?;
    streams.blocking("[method]output-stream.blocking-splice", blocking_splice)
}

impl<W: World> State<W> {
    /// Makes a pollable that the ledger traces back to its source.
    pub(crate) fn subscribe<R: Pollable>(
        &mut self,
        (source,): (Resource<R>,),
    ) -> Result<Resource<DynPollable>> {
        let key = source.rep();
        let pollable = subscribe(self.world.table(), source)?;
        self.context.ledger().derive(pollable.rep(), key);
        Ok(pollable)
    }

    /// Splits a stream's result into what the guest sees and what traps it.
    fn answer<T>(&mut self, result: StreamResult<T>) -> Result<Answer<T>> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(error) => self.world.table().convert_stream_error(error).map(Err),
        }
    }

    fn moved<T>(
        &mut self,
        key: Key,
        writing: bool,
        result: StreamResult<T>,
        any: fn(&T) -> bool,
    ) -> Result<Answer<T>> {
        if result.as_ref().is_ok_and(any) {
            self.context.transferred(key, writing);
        }
        self.answer(result)
    }
}

/// The specification has a write past its permit trap, but Wasmtime's files would queue one of any length.
fn write_within_permit(table: &mut ResourceTable, output: Output, bytes: Vec<u8>) -> StreamResult<()> {
    if bytes.len() > STREAM_BUFFER_BYTES && bytes.len() as u64 > table.check_write(borrow(&output))? {
        return Err(StreamError::trap("wrote more than check-write permitted"));
    }
    table.write(output, bytes)
}

async fn ready<W: World>(state: &mut State<W>, (pollable,): (Resource<DynPollable>,)) -> Result<(bool,)> {
    Ok((state.world.table().ready(pollable).await?,))
}

async fn block<W: World>(state: &mut State<W>, (pollable,): (Resource<DynPollable>,)) -> Result<()> {
    state.context.wait(Blockers::One(pollable.rep()), state.world.table().block(pollable)).await
}

async fn poll<W: World>(
    state: &mut State<W>,
    (pollables,): (Vec<Resource<DynPollable>>,),
) -> Result<(Vec<u32>,)> {
    state.world.handled(pollables.len() * BYTES_PER_POLLABLE);
    let on = Blockers::Any { keys: pollables.iter().map(Resource::rep).collect(), timers: Vec::new() };
    Ok((state.context.wait(on, state.world.table().poll(pollables)).await?,))
}

async fn drop_input<W: World>(state: &mut State<W>, input: Input) -> Result<()> {
    state.context.finish_io(input.rep(), HostInputStream::drop(state.world.table(), input)).await
}

async fn drop_output<W: World>(state: &mut State<W>, output: Output) -> Result<()> {
    state.context.finish_io(output.rep(), HostOutputStream::drop(state.world.table(), output)).await
}

async fn blocking_read<W: World>(
    state: &mut State<W>,
    (input, length): (Input, u64),
) -> Result<(Answer<Vec<u8>>,)> {
    let key = input.rep();
    let bytes =
        state.context.wait(Blockers::One(key), state.world.table().blocking_read(input, length)).await;
    Ok((state.moved(key, false, bytes, |bytes| !bytes.is_empty())?,))
}

async fn blocking_skip<W: World>(
    state: &mut State<W>,
    (input, length): (Input, u64),
) -> Result<(Answer<u64>,)> {
    let key = input.rep();
    let skipped =
        state.context.wait(Blockers::One(key), state.world.table().blocking_skip(input, length)).await;
    Ok((state.moved(key, false, skipped, |skipped| *skipped > 0)?,))
}

async fn blocking_write<W: World>(
    state: &mut State<W>,
    (output, bytes): (Output, Vec<u8>),
) -> Result<(Answer<()>,)> {
    let key = output.rep();
    state.world.handled(bytes.len());
    let write = state.world.table().blocking_write_and_flush(output, bytes);
    let written = state.context.wait(Blockers::One(key), write).await;
    Ok((state.moved(key, true, written, |()| true)?,))
}

async fn blocking_write_zeroes<W: World>(
    state: &mut State<W>,
    (output, length): (Output, u64),
) -> Result<(Answer<()>,)> {
    let key = output.rep();
    let write = state.world.table().blocking_write_zeroes_and_flush(output, length);
    let written = state.context.wait(Blockers::One(key), write).await;
    Ok((state.moved(key, true, written, |()| true)?,))
}

async fn blocking_flush<W: World>(state: &mut State<W>, (output,): (Output,)) -> Result<(Answer<()>,)> {
    let flushed =
        state.context.wait(Blockers::One(output.rep()), state.world.table().blocking_flush(output)).await;
    Ok((state.answer(flushed)?,))
}

async fn blocking_splice<W: World>(
    state: &mut State<W>,
    (output, input, length): (Output, Input, u64),
) -> Result<(Answer<u64>,)> {
    let key = output.rep();
    let on = Blockers::Any { keys: vec![key, input.rep()], timers: Vec::new() };
    let spliced = state.context.wait(on, state.world.table().blocking_splice(output, input, length)).await;
    Ok((state.moved(key, true, spliced, |spliced| *spliced > 0)?,))
}
