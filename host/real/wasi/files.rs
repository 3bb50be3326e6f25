//! Real files, tracked by path.

use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};

use super::{Real, answer};
use crate::guest::bind::{Interface, borrow, delete};
use crate::guest::ledger::Blockers;
use crate::guest::{State, View};
use crate::record::Thing;

type File = Resource<Descriptor>;
type Answer<T> = Result<T, ErrorCode>;

pub(super) fn define<T: View<World = Real>>(linker: &mut Linker<T>) -> Result<()> {
    Interface::wasi(linker, "filesystem/preopens")?.function("get-directories", |state, ()| {
        let folders = state.filesystem().get_directories()?;
        for (folder, path) in &folders {
            state.context.provide(folder.rep(), Thing::File { path: path.as_str().into() });
        }
        Ok(folders)
    })?;

    let mut files = Interface::wasi(linker, "filesystem/types")?;
    files.resource::<Descriptor>("descriptor", delete)?;
    files.blocking("[method]descriptor.open-at", open_at)?;
    files.blocking("[method]descriptor.write", write)?;
    files.blocking("[method]descriptor.sync", sync)?;
    files.blocking("[method]descriptor.sync-data", sync_data)?;
    files.function("[method]descriptor.read-via-stream", |state, (file, offset): (File, u64)| {
        let stream = state.filesystem().read_via_stream(borrow(&file), offset);
        stream_of(state, &file, stream)
    })?;
    files.function("[method]descriptor.write-via-stream", |state, (file, offset): (File, u64)| {
        let stream = state.filesystem().write_via_stream(borrow(&file), offset);
        stream_of(state, &file, stream)
    })?;
    files.function("[method]descriptor.append-via-stream", |state, (file,): (File,)| {
        let stream = state.filesystem().append_via_stream(borrow(&file));
        stream_of(state, &file, stream)
    })
}

fn stream_of<S: 'static>(
    state: &State<Real>,
    file: &File,
    stream: FsResult<Resource<S>>,
) -> Result<Answer<Resource<S>>> {
    answer(stream.inspect(|stream| state.context.ledger().derive(stream.rep(), file.rep())))
}

async fn open_at(
    State { context, world }: &mut State<Real>,
    (base, lookup, relative, how, access): (File, PathFlags, String, OpenFlags, DescriptorFlags),
) -> Result<(Answer<File>,)> {
    let path = context.ledger().path(base.rep(), &relative);
    let mut files = world.wasi.filesystem();
    let file =
        context.wait(Blockers::Path(path.clone()), files.open_at(base, lookup, relative, how, access)).await;
    Ok((answer(file.inspect(|file| context.open(file.rep(), Thing::File { path })))?,))
}

async fn write(
    State { context, world }: &mut State<Real>,
    (file, bytes, offset): (File, Vec<u8>, u64),
) -> Result<(Answer<u64>,)> {
    context.progress();
    Ok((answer(
        context.wait(Blockers::One(file.rep()), world.wasi.filesystem().write(file, bytes, offset)).await,
    )?,))
}

async fn sync(State { context, world }: &mut State<Real>, (file,): (File,)) -> Result<(Answer<()>,)> {
    Ok((answer(context.wait(Blockers::One(file.rep()), world.wasi.filesystem().sync(file)).await)?,))
}

async fn sync_data(State { context, world }: &mut State<Real>, (file,): (File,)) -> Result<(Answer<()>,)> {
    Ok((answer(context.wait(Blockers::One(file.rep()), world.wasi.filesystem().sync_data(file)).await)?,))
}
