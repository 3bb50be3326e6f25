//! Real files, tracked by path.

use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::WasiView;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorStat, ErrorCode, HostDescriptor, MetadataHashValue, OpenFlags, PathFlags,
};

use super::{Real, answer, inline};
use crate::guest::bind::{Interface, borrow, delete};
use crate::guest::ledger::Blockers;
use crate::guest::limits::STREAM_BUFFER_BYTES;
use crate::guest::{Listing, State, Touch, World};
use crate::record::Thing;

type File = Resource<Descriptor>;
type Answer<T> = Result<T, ErrorCode>;

pub(super) fn define(linker: &mut Linker<State<Real>>) -> Result<()> {
    Interface::wasi(linker, "filesystem/preopens")?.function("get-directories", |state, ()| {
        let folders = state.filesystem().get_directories()?;
        for (folder, path) in &folders {
            state.context.provide(folder.rep(), Thing::File { path: path.as_str().into() });
        }
        Ok(folders)
    })?;

    let mut files = Interface::wasi(linker, "filesystem/types")?;
    files.resource::<Descriptor>("descriptor", delete)?;
    Listing::define(&mut files)?;
    files.blocking("[method]descriptor.read-directory", read_directory)?;
    files.blocking("[method]descriptor.open-at", open_at)?;
    files.blocking("[method]descriptor.stat-at", stat_at)?;
    files.blocking("[method]descriptor.metadata-hash-at", metadata_hash_at)?;
    files.blocking("[method]descriptor.create-directory-at", create_directory_at)?;
    files.blocking("[method]descriptor.link-at", link_at)?;
    files.blocking("[method]descriptor.symlink-at", symlink_at)?;
    files.blocking("[method]descriptor.rename-at", rename_at)?;
    files.blocking("[method]descriptor.remove-directory-at", remove_directory_at)?;
    files.blocking("[method]descriptor.unlink-file-at", unlink_file_at)?;
    files.blocking("[method]descriptor.write", write)?;
    files.blocking("[method]descriptor.sync", sync)?;
    files.blocking("[method]descriptor.sync-data", sync_data)?;
    files.function("[method]descriptor.read-via-stream", |state, (file, offset): (File, u64)| {
        let stream = state.filesystem().read_via_stream(borrow(&file), offset);
        stream_of(state, &file, stream, inline::input)
    })?;
    files.function("[method]descriptor.write-via-stream", |state, (file, offset): (File, u64)| {
        let stream = state.filesystem().write_via_stream(borrow(&file), offset);
        stream_of(state, &file, stream, inline::output)
    })?;
    files.function("[method]descriptor.append-via-stream", |state, (file,): (File,)| {
        let stream = state.filesystem().append_via_stream(borrow(&file));
        stream_of(state, &file, stream, inline::output)
    })
}

fn stream_of<S: Send + 'static>(
    State { context, world }: &mut State<Real>,
    file: &File,
    stream: FsResult<Resource<S>>,
    inline: fn(S) -> S,
) -> Result<Answer<Resource<S>>> {
    let (table, mut stream) = match answer(stream)? {
        Ok(stream) => (world.wasi.ctx().table, stream),
        Err(code) => return Ok(Err(code)),
    };
    if world.owns_thread {
        let own = inline(table.delete(stream)?);
        stream = table.push(own)?;
    }
    context.ledger().derive(stream.rep(), file.rep());
    if !world.owns_thread {
        context.buffer(stream.rep(), STREAM_BUFFER_BYTES);
        world.operations.watch(table.get(file)?);
    }
    Ok(Ok(stream))
}

async fn read_directory(state: &mut State<Real>, (folder,): (File,)) -> Result<(Answer<Resource<Listing>>,)> {
    let entries = match answer(state.filesystem().read_directory(folder).await)? {
        Ok(entries) => state.world.table().delete(entries)?.into_iter().map(answer).collect::<Result<_>>()?,
        Err(code) => return Ok((Err(code),)),
    };
    Ok((Ok(Listing::open(state, entries)?),))
}

async fn open_at(
    State { context, world }: &mut State<Real>,
    (base, lookup, relative, how, access): (File, PathFlags, String, OpenFlags, DescriptorFlags),
) -> Result<(Answer<File>,)> {
    if !context.may_open() {
        // WASI has no code for this, and Wasmtime gives the same one.
        return Ok((Err(ErrorCode::Io),));
    }
    let path = context.ledger().path(base.rep(), &relative);
    let mut files = world.wasi.filesystem();
    let file = context
        .wait(
            Blockers::Path(path.clone()),
            files.open_at(borrow(&base), lookup, relative.clone(), how, access),
        )
        .await;
    let touch = Touch::of_open(how.contains(OpenFlags::CREATE), how.contains(OpenFlags::EXCLUSIVE));
    context.touched(base.rep(), &relative, touch.if_it(file.is_ok()));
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

/// Defines calls that are Wasmtime's own, and that report the paths which they touch.
macro_rules! touch_paths {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $result:ty $(, $touch:ident($base:ident, $path:ident))*;)*) => {
        $(async fn $name(state: &mut State<Real>, ($($parameter,)*): ($($type,)*)) -> Result<(Answer<$result>,)> {
            let touches = [$(($base.rep(), $path.clone(), Touch::$touch)),*];
            let result = state.filesystem().$name($($parameter),*).await;
            for (base, path, touch) in touches {
                state.context.touched(base, &path, touch.if_it(result.is_ok()));
            }
            Ok((answer(result)?,))
        })*
    };
}

touch_paths! {
    stat_at(base: File, lookup: PathFlags, path: String) -> DescriptorStat, Checked(base, path);
    // wasi-libc's `stat` asks for this first, and goes no further if the path is missing.
    metadata_hash_at(base: File, lookup: PathFlags, path: String) -> MetadataHashValue, Checked(base, path);
    create_directory_at(base: File, path: String) -> (), Made(base, path);
    link_at(base: File, lookup: PathFlags, path: String, to: File, new_path: String) -> (), Made(to, new_path);
    symlink_at(base: File, target: String, path: String) -> (), Made(base, path);
    rename_at(base: File, path: String, to: File, new_path: String) -> (), Removed(base, path), Made(to, new_path);
    remove_directory_at(base: File, path: String) -> (), Removed(base, path);
    unlink_file_at(base: File, path: String) -> (), Removed(base, path);
}
