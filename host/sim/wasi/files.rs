//! `wasi:filesystem`.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::{ComponentNamedList, Lift, Linker, Lower, Resource};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, IoError};

use super::clocks::datetime;
use super::descriptor::{Answer, Descriptor, NewTime};
use super::streams::FileStream;
use super::{CHUNK_BYTES, Sim};
use crate::guest::bind::{Interface, delete};
use crate::guest::{Listing, State, Touch};
use crate::record::Thing;
use crate::sim::disk::{FileKind, Stat};

/// Shared with its streams, which may outlive it.
type File = Resource<Arc<Descriptor>>;

pub(super) fn define(linker: &mut Linker<State<Sim>>) -> Result<()> {
    Interface::wasi(linker, "filesystem/preopens")?.function(
        "get-directories",
        |State { context, world }, ()| {
            let mut folders = Vec::new();
            for grant in &world.guest.grants {
                let folder = world.table.push(Arc::new(Descriptor::granted(&world.process, grant)))?;
                context.provide(folder.rep(), Thing::File { path: grant.path.clone() });
                folders.push((folder, grant.path.to_string()));
            }
            Ok(folders)
        },
    )?;

    let mut types = Interface::wasi(linker, "filesystem/types")?;
    types.resource::<Arc<Descriptor>>("descriptor", delete)?;
    Listing::define(&mut types)?;
    types.function("filesystem-error-code", |state, (error,): (Resource<IoError>,)| {
        Ok(state.world.table.get(&error)?.downcast_ref::<ErrorCode>().copied())
    })?;
    define_handles(&mut types)?;
    define_contents(&mut types)?;
    define_names(&mut types)
}

fn method<P: ComponentNamedList + Lift + 'static, R: Lower + 'static>(
    types: &mut Interface<'_, Sim>,
    name: &str,
    call: impl Fn(&mut State<Sim>, P) -> Result<R> + Copy + Send + Sync + 'static,
) -> Result<()> {
    types.function(&format!("[method]descriptor.{name}"), call)
}

impl State<Sim> {
    fn file(&self, file: &File) -> Result<&Arc<Descriptor>> {
        Ok(self.world.table.get(file)?)
    }

    fn touched<R>(&mut self, base: &File, path: &str, touch: Touch, result: Answer<R>) -> Answer<R> {
        self.context.touched(base.rep(), path, touch.if_it(result.is_ok()));
        result
    }

    fn stream<S: Send + 'static>(&mut self, file: &File, stream: Answer<S>) -> Result<Answer<Resource<S>>> {
        let stream = self.push(stream)?;
        Ok(stream.inspect(|stream| self.context.ledger().derive(stream.rep(), file.rep())))
    }

    fn push<S: Send + 'static>(&mut self, made: Answer<S>) -> Result<Answer<Resource<S>>> {
        Ok(match made {
            Ok(made) => Ok(self.world.table.push(made)?),
            Err(code) => Err(code),
        })
    }

    fn output(&mut self, file: &File, offset: Option<u64>) -> Result<Answer<Resource<DynOutputStream>>> {
        let descriptor = self.file(file)?;
        let stream = descriptor.require_file(true).and(descriptor.require_writable());
        self.stream(
            file,
            stream.map(|()| Box::new(FileStream::new(descriptor.clone(), offset)) as DynOutputStream),
        )
    }
}

/// The methods that make another handle.
fn define_handles(types: &mut Interface<'_, Sim>) -> Result<()> {
    method(
        types,
        "open-at",
        |state, (base, lookup, path, how, access): (File, PathFlags, String, OpenFlags, DescriptorFlags)| {
            let opened = state.file(&base)?.open(&path, follows(lookup), how, access);
            state.context.touched(
                base.rep(),
                &path,
                Touch::of_open(how.contains(OpenFlags::CREATE), how.contains(OpenFlags::EXCLUSIVE))
                    .if_it(opened.is_ok()),
            );
            let path = opened.as_ref().ok().map(|opened| opened.path.clone());
            let file = state.push(opened.map(Arc::new))?;
            if let (Ok(file), Some(path)) = (&file, path) {
                state.context.open(file.rep(), Thing::File { path });
            }
            Ok(file)
        },
    )?;
    method(types, "read-via-stream", |state, (file, offset): (File, u64)| {
        let stream = match state.file(&file)? {
            folder if folder.is_directory => Err(ErrorCode::IsDirectory),
            descriptor => Ok(Box::new(FileStream::new(descriptor.clone(), Some(offset))) as DynInputStream),
        };
        state.stream(&file, stream)
    })?;
    method(types, "write-via-stream", |state, (file, offset): (File, u64)| {
        state.output(&file, Some(offset))
    })?;
    method(types, "append-via-stream", |state, (file,): (File,)| state.output(&file, None))?;
    method(types, "read-directory", |state, (folder,): (File,)| {
        let entry = |(name, _, kind)| Ok(DirectoryEntry { type_: file_type(kind), name });
        match state.file(&folder)?.list() {
            Ok(entries) => Listing::open(state, entries.into_iter().map(entry).collect()).map(Ok),
            Err(code) => Ok(Err(code)),
        }
    })
}

/// The methods on an open file itself.
fn define_contents(types: &mut Interface<'_, Sim>) -> Result<()> {
    method(types, "read", |state, (file, length, offset): (File, u64, u64)| {
        let mut buffer = vec![0; length.min(CHUNK_BYTES as u64) as usize];
        Ok(state.file(&file)?.read_at(offset, &mut buffer).map(|read| {
            buffer.truncate(read);
            (buffer, read == 0)
        }))
    })?;
    method(types, "write", |state, (file, bytes, offset): (File, Vec<u8>, u64)| {
        state.context.progress();
        let file = state.file(&file)?;
        let permitted = file.require_file(true).and(file.require_writable());
        Ok(permitted.and_then(|()| file.write_at(Some(offset), &bytes)).map(|written| written as u64))
    })?;
    method(types, "sync", |state, (file,): (File,)| Ok(state.file(&file)?.sync()))?;
    method(types, "sync-data", |state, (file,): (File,)| Ok(state.file(&file)?.sync()))?;
    method(types, "advise", |state, (file, _, length, _): (File, u64, u64, Advice)| {
        Ok(state.file(&file)?.advise(length))
    })?;
    method(types, "set-size", |state, (file, size): (File, u64)| Ok(state.file(&file)?.set_size(size)))?;
    method(types, "set-times", |state, (file, accessed, modified): (File, NewTimestamp, NewTimestamp)| {
        Ok(set_times(state.file(&file)?, None, accessed, modified))
    })?;
    method(types, "stat", |state, (file,): (File,)| Ok(state.file(&file)?.stat().map(metadata)))?;
    method(types, "metadata-hash", |state, (file,): (File,)| Ok(state.file(&file)?.stat().map(identity)))?;
    method(types, "get-type", |state, (file,): (File,)| {
        Ok(state.file(&file)?.stat().map(|stat| file_type(stat.kind)))
    })?;
    method(types, "is-same-object", |state, (a, b): (File, File)| {
        Ok(state.file(&a)?.inode == state.file(&b)?.inode)
    })?;
    method(types, "get-flags", |state, (file,): (File,)| {
        let file = state.file(&file)?;
        let write =
            if file.is_directory { DescriptorFlags::MUTATE_DIRECTORY } else { DescriptorFlags::WRITE };
        let flag = |is_set, flag| if is_set { flag } else { DescriptorFlags::empty() };
        Ok(Answer::Ok(flag(file.reads, DescriptorFlags::READ) | flag(file.writes, write)))
    })
}

/// The methods on a path under a folder.
fn define_names(types: &mut Interface<'_, Sim>) -> Result<()> {
    method(types, "stat-at", |state, (base, lookup, path): (File, PathFlags, String)| {
        let stat = state.file(&base)?.stat_at(&path, follows(lookup));
        Ok(state.touched(&base, &path, Touch::Checked, stat).map(metadata))
    })?;
    method(types, "metadata-hash-at", |state, (base, lookup, path): (File, PathFlags, String)| {
        let stat = state.file(&base)?.stat_at(&path, follows(lookup));
        Ok(state.touched(&base, &path, Touch::Checked, stat).map(identity))
    })?;
    method(types, "set-times-at", |state, (base, lookup, path, accessed, modified): (File, PathFlags, String, NewTimestamp, NewTimestamp)| {
        Ok(set_times(state.file(&base)?, Some((&path, follows(lookup))), accessed, modified))
    })?;
    method(types, "readlink-at", |state, (base, path): (File, String)| {
        Ok(state.file(&base)?.read_link(&path))
    })?;
    method(types, "create-directory-at", |state, (base, path): (File, String)| {
        Ok(state.touched(&base, &path, Touch::Made, state.file(&base)?.create_directory(&path)))
    })?;
    method(types, "remove-directory-at", |state, (base, path): (File, String)| {
        Ok(state.touched(&base, &path, Touch::Removed, state.file(&base)?.remove_directory(&path)))
    })?;
    method(types, "unlink-file-at", |state, (base, path): (File, String)| {
        Ok(state.touched(&base, &path, Touch::Removed, state.file(&base)?.unlink(&path)))
    })?;
    method(types, "symlink-at", |state, (base, target, path): (File, String, String)| {
        Ok(state.touched(&base, &path, Touch::Made, state.file(&base)?.symlink(&target, &path)))
    })?;
    method(types, "rename-at", |state, (base, path, to, new_path): (File, String, File, String)| {
        let renamed = state.touched(
            &base,
            &path,
            Touch::Removed,
            state.file(&base)?.rename(&path, state.file(&to)?, &new_path),
        );
        Ok(state.touched(&to, &new_path, Touch::Made, renamed))
    })?;
    method(
        types,
        "link-at",
        |state, (base, lookup, path, to, new_path): (File, PathFlags, String, File, String)| {
            Ok(state.touched(
                &to,
                &new_path,
                Touch::Made,
                state.file(&base)?.link(&path, follows(lookup), state.file(&to)?, &new_path),
            ))
        },
    )
}

fn follows(lookup: PathFlags) -> bool {
    lookup.contains(PathFlags::SYMLINK_FOLLOW)
}

fn set_times(
    file: &Descriptor,
    at: Option<(&str, bool)>,
    accessed: NewTimestamp,
    modified: NewTimestamp,
) -> Answer<()> {
    let new_time = |time| match time {
        NewTimestamp::NoChange => Ok(NewTime::Keep),
        NewTimestamp::Now => Ok(NewTime::Now),
        NewTimestamp::Timestamp(time) => {
            u64::try_from(time).map(NewTime::At).map_err(|_| ErrorCode::Overflow)
        }
    };
    file.set_times(at, new_time(accessed)?, new_time(modified)?)
}

fn file_type(kind: FileKind) -> DescriptorType {
    match kind {
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Directory => DescriptorType::Directory,
        FileKind::Symlink => DescriptorType::SymbolicLink,
    }
}

fn metadata(stat: Stat) -> DescriptorStat {
    DescriptorStat {
        type_: file_type(stat.kind),
        link_count: stat.links,
        size: stat.size,
        data_access_timestamp: Some(datetime(stat.accessed)),
        data_modification_timestamp: Some(datetime(stat.modified)),
        status_change_timestamp: Some(datetime(stat.changed)),
    }
}

fn identity(stat: Stat) -> MetadataHashValue {
    MetadataHashValue { lower: stat.inode.number(), upper: 0 }
}
