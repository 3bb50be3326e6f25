//! Preview 1's descriptions of files, folders and strings.

use wasmtime_wasi::p1::types::{Errno, Error, Fdflags, Fdstat, Filestat, Filetype, Fstflags, Rights};
use wiggle::{GuestMemory, GuestPtr};

use super::{Entry, OpenFile};
use crate::sim::disk::{FileKind, Stat};
use crate::sim::wasi::descriptor::{Descriptor, NewTime};

pub(super) const NOT_ON_DISK: Filestat =
    Filestat { dev: 0, ino: 0, filetype: Filetype::Unknown, nlink: 0, size: 0, atim: 0, mtim: 0, ctim: 0 };

fn file_type(kind: FileKind) -> Filetype {
    match kind {
        FileKind::File => Filetype::RegularFile,
        FileKind::Directory => Filetype::Directory,
        FileKind::Symlink => Filetype::SymbolicLink,
    }
}

pub(super) fn filestat(stat: Stat) -> Filestat {
    Filestat {
        dev: 1,
        ino: stat.inode.number(),
        filetype: file_type(stat.kind),
        nlink: stat.links,
        size: stat.size,
        atim: stat.accessed,
        mtim: stat.modified,
        ctim: stat.changed,
    }
}

pub(super) fn fdstat(entry: &Entry) -> Fdstat {
    let stat = |fs_filetype, fs_flags, rights| Fdstat {
        fs_filetype,
        fs_flags,
        fs_rights_base: rights,
        fs_rights_inheriting: rights,
    };
    let rights = |file: &Descriptor| {
        let mut rights = Rights::all();
        rights.set(Rights::FD_READ | Rights::FD_READDIR, file.reads);
        rights.set(Rights::FD_WRITE, file.writes);
        rights
    };
    let resizing = Rights::FD_FILESTAT_SET_SIZE | Rights::PATH_FILESTAT_SET_SIZE;
    match entry {
        Entry::Stdin => stat(Filetype::Unknown, Fdflags::empty(), Rights::FD_READ),
        Entry::Output(_) => stat(Filetype::Unknown, Fdflags::empty(), Rights::FD_WRITE),
        Entry::File(OpenFile { file, append, nonblocking, .. }) => {
            let mut flags = Fdflags::empty();
            flags.set(Fdflags::APPEND, *append);
            flags.set(Fdflags::NONBLOCK, *nonblocking);
            stat(Filetype::RegularFile, flags, rights(file))
        }
        Entry::Folder { folder, granted: false } => {
            stat(Filetype::Directory, Fdflags::empty(), rights(folder) - resizing - Rights::FD_SEEK)
        }
        Entry::Folder { granted: true, .. } => {
            let inherited =
                Rights::all() - Rights::PATH_FILESTAT_SET_SIZE - Rights::SOCK_SHUTDOWN - Rights::SOCK_ACCEPT;
            let only_for_files = Rights::FD_DATASYNC
                | Rights::FD_READ
                | Rights::FD_SEEK
                | Rights::FD_FDSTAT_SET_FLAGS
                | Rights::FD_SYNC
                | Rights::FD_TELL
                | Rights::FD_WRITE
                | Rights::FD_ADVISE
                | Rights::FD_ALLOCATE
                | Rights::FD_FILESTAT_SET_SIZE
                | Rights::POLL_FD_READWRITE;
            Fdstat {
                fs_rights_inheriting: inherited,
                ..stat(Filetype::Directory, Fdflags::empty(), inherited - only_for_files)
            }
        }
    }
}

/// The new access and modification times.
pub(super) fn new_times(accessed: u64, modified: u64, flags: Fstflags) -> Result<(NewTime, NewTime), Error> {
    let time = |time, set, now| match (flags.contains(set), flags.contains(now)) {
        (true, true) => Err(Errno::Inval),
        (true, false) => Ok(NewTime::At(time)),
        (false, true) => Ok(NewTime::Now),
        (false, false) => Ok(NewTime::Keep),
    };
    Ok((
        time(accessed, Fstflags::ATIM, Fstflags::ATIM_NOW)?,
        time(modified, Fstflags::MTIM, Fstflags::MTIM_NOW)?,
    ))
}

/// A folder's entries after the first `skip`, in the layout of `fd_readdir`, cut to `capacity`.
pub(super) fn directory_entries(folder: &Descriptor, skip: u64, capacity: usize) -> Result<Vec<u8>, Error> {
    let dots = [".", ".."].map(|name| (name.to_string(), folder.inode, FileKind::Directory));
    let mut bytes = Vec::new();
    for ((name, inode, kind), next) in
        dots.into_iter().chain(folder.list()?).zip(1_u64..).skip(skip.try_into()?)
    {
        if bytes.len() >= capacity {
            break;
        }
        bytes.extend(next.to_le_bytes());
        bytes.extend(inode.number().to_le_bytes());
        bytes.extend(u32::try_from(name.len())?.to_le_bytes());
        bytes.extend([file_type(kind) as u8, 0, 0, 0]);
        bytes.extend(name.as_bytes());
    }
    bytes.truncate(capacity);
    Ok(bytes)
}

/// Copies `bytes` to the guest, and returns their length.
pub(super) fn put(memory: &mut GuestMemory<'_>, at: GuestPtr<u8>, bytes: &[u8]) -> Result<u32, Error> {
    let length = bytes.len().try_into()?;
    memory.copy_from_slice(bytes, at.as_array(length))?;
    Ok(length)
}

/// How many strings there are, and the bytes that they take as C strings.
pub(super) fn string_sizes(strings: &[String]) -> Result<(u32, u32), Error> {
    Ok((strings.len().try_into()?, strings.iter().map(|string| string.len() + 1).sum::<usize>().try_into()?))
}

pub(super) fn put_strings(
    memory: &mut GuestMemory<'_>,
    strings: &[String],
    mut pointers: GuestPtr<GuestPtr<u8>>,
    mut buffer: GuestPtr<u8>,
) -> Result<(), Error> {
    for string in strings {
        memory.write(pointers, buffer)?;
        pointers = pointers.add(1)?;
        buffer = buffer.add(put(memory, buffer, &[string.as_bytes(), b"\0"].concat())?)?;
    }
    Ok(())
}
