//! The functions of preview 1.

use bytes::Bytes;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p1::types::{
    Advice, CiovecArray, Clockid, Errno, Error, Event, Fd, Fdflags, Fdstat, Filestat, Fstflags, IovecArray,
    Lookupflags, Oflags, Prestat, PrestatDir, Riflags, Rights, Roflags, Sdflags, Signal, Subscription,
    Whence,
};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::p2::InputStream;
use wasmtime_wasi::p2::bindings::filesystem::types::DescriptorFlags;
use wiggle::{GuestMemory, GuestPtr, GuestType};

use super::metadata::{self, filestat, new_times, put, put_strings, string_sizes};
use super::{Entry, OpenFile, Sim};
use crate::sim::wasi::CHUNK_BYTES;

type Memory<'a, 'b> = &'a mut GuestMemory<'b>;
type Path = GuestPtr<str>;
type Result<T> = std::result::Result<T, Error>;

/// One write to a standard stream takes no more, so that its event fits a line of the record.
const MAX_PRINTED_BYTES: usize = 4 << 20;
/// As `IOV_MAX`. Only empty ones count, since the search ends at any other.
const MAX_VECTORS: usize = 1024;

/// As in Wasmtime, a call moves only the first buffer that is not empty.
fn first_buffer<V: GuestType>(
    memory: Memory,
    vectors: GuestPtr<[V]>,
    buffer: fn(V) -> GuestPtr<[u8]>,
) -> Result<GuestPtr<[u8]>> {
    for (index, vector) in vectors.iter().enumerate() {
        if index == MAX_VECTORS {
            return Err(Errno::Inval.into());
        }
        let buffer = buffer(memory.read(vector?)?);
        if buffer.len() > 0 {
            return Ok(buffer);
        }
    }
    Ok(GuestPtr::new((0, 0)))
}

fn to_read<'a>(memory: Memory<'a, '_>, vectors: IovecArray) -> Result<&'a mut [u8]> {
    let buffer = first_buffer(memory, vectors, |vector| vector.buf.as_array(vector.buf_len))?;
    Ok(memory.as_slice_mut(buffer)?.unwrap_or_default())
}

fn to_write<'a>(memory: Memory<'a, '_>, vectors: CiovecArray) -> Result<&'a [u8]> {
    let buffer = first_buffer(memory, vectors, |vector| vector.buf.as_array(vector.buf_len))?;
    Ok(memory.as_slice(buffer)?.unwrap_or_default())
}

fn follows(lookup: Lookupflags) -> bool {
    lookup.contains(Lookupflags::SYMLINK_FOLLOW)
}

impl Sim {
    fn variables(&self) -> Vec<String> {
        self.guest.provisions.environment.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    /// Preview 1 has no way to make a socket.
    fn not_a_socket<T>(&mut self, fd: Fd) -> Result<T> {
        self.descriptors().get(fd).and(Err(Errno::Notsock.into()))
    }
}

impl WasiSnapshotPreview1 for Sim {
    fn args_get(
        &mut self,
        memory: Memory,
        pointers: GuestPtr<GuestPtr<u8>>,
        buffer: GuestPtr<u8>,
    ) -> Result<()> {
        put_strings(memory, &self.guest.provisions.arguments, pointers, buffer)
    }

    fn args_sizes_get(&mut self, _: Memory) -> Result<(u32, u32)> {
        string_sizes(&self.guest.provisions.arguments)
    }

    fn environ_get(
        &mut self,
        memory: Memory,
        pointers: GuestPtr<GuestPtr<u8>>,
        buffer: GuestPtr<u8>,
    ) -> Result<()> {
        put_strings(memory, &self.variables(), pointers, buffer)
    }

    fn environ_sizes_get(&mut self, _: Memory) -> Result<(u32, u32)> {
        string_sizes(&self.variables())
    }

    fn clock_res_get(&mut self, _: Memory, clock: Clockid) -> Result<u64> {
        Ok(self.time(clock).map(|_| 1).ok_or(Errno::Badf)?)
    }

    fn clock_time_get(&mut self, _: Memory, clock: Clockid, _: u64) -> Result<u64> {
        Ok(self.time(clock).ok_or(Errno::Badf)?)
    }

    async fn fd_advise(&mut self, _: Memory<'_, '_>, fd: Fd, _: u64, length: u64, _: Advice) -> Result<()> {
        Ok(self.descriptors().file(fd)?.file.advise(length)?)
    }

    fn fd_allocate(&mut self, _: Memory, fd: Fd, _: u64, _: u64) -> Result<()> {
        self.descriptors().file(fd).and(Err(Errno::Notsup.into()))
    }

    async fn fd_close(&mut self, _: Memory<'_, '_>, fd: Fd) -> Result<()> {
        self.descriptors().remove(fd).map(drop)
    }

    async fn fd_datasync(&mut self, memory: Memory<'_, '_>, fd: Fd) -> Result<()> {
        self.fd_sync(memory, fd).await
    }

    /// A folder cannot be synced here, because Wasmtime's preview 1 refuses to.
    async fn fd_sync(&mut self, _: Memory<'_, '_>, fd: Fd) -> Result<()> {
        Ok(self.descriptors().file(fd)?.file.sync()?)
    }

    async fn fd_fdstat_get(&mut self, _: Memory<'_, '_>, fd: Fd) -> Result<Fdstat> {
        self.descriptors().get(fd).map(metadata::fdstat)
    }

    fn fd_fdstat_set_flags(&mut self, _: Memory, fd: Fd, flags: Fdflags) -> Result<()> {
        let open = self.descriptors().file(fd)?;
        if flags.intersects(Fdflags::SYNC | Fdflags::DSYNC | Fdflags::RSYNC) {
            return Err(Errno::Inval.into());
        }
        (open.append, open.nonblocking) =
            (flags.contains(Fdflags::APPEND), flags.contains(Fdflags::NONBLOCK));
        Ok(())
    }

    fn fd_fdstat_set_rights(&mut self, _: Memory, fd: Fd, _: Rights, _: Rights) -> Result<()> {
        self.descriptors().on_disk(fd).and(Err(Errno::Notsup.into()))
    }

    async fn fd_filestat_get(&mut self, _: Memory<'_, '_>, fd: Fd) -> Result<Filestat> {
        match self.descriptors().get(fd)? {
            Entry::Stdin | Entry::Output(_) => Ok(metadata::NOT_ON_DISK),
            Entry::Folder { folder: file, .. } | Entry::File(OpenFile { file, .. }) => {
                Ok(filestat(file.stat()?))
            }
        }
    }

    async fn fd_filestat_set_size(&mut self, _: Memory<'_, '_>, fd: Fd, size: u64) -> Result<()> {
        Ok(self.descriptors().file(fd)?.file.set_size(size)?)
    }

    async fn fd_filestat_set_times(
        &mut self,
        _: Memory<'_, '_>,
        fd: Fd,
        accessed: u64,
        modified: u64,
        flags: Fstflags,
    ) -> Result<()> {
        let (accessed, modified) = new_times(accessed, modified, flags)?;
        Ok(self.descriptors().on_disk(fd)?.set_times(None, accessed, modified)?)
    }

    async fn fd_read(&mut self, memory: Memory<'_, '_>, fd: Fd, vectors: IovecArray) -> Result<u32> {
        let buffer = to_read(memory, vectors)?;
        if let Entry::Stdin = self.descriptors().get(fd)? {
            let bytes = match self.stdin().read(buffer.len()) {
                Ok(bytes) if bytes.is_empty() => return Err(Errno::Intr.into()),
                read => read.unwrap_or_default(),
            };
            buffer[..bytes.len()].copy_from_slice(&bytes);
            return Ok(bytes.len().try_into()?);
        }
        let open = self.descriptors().file(fd)?;
        let read = open.file.read_at(open.position, buffer)?;
        open.position += read as u64;
        Ok(read.try_into()?)
    }

    async fn fd_pread(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        vectors: IovecArray,
        offset: u64,
    ) -> Result<u32> {
        let buffer = to_read(memory, vectors)?;
        let most = buffer.len().min(CHUNK_BYTES);
        match self.descriptors().get(fd)? {
            Entry::File(open) => Ok(open.file.read_at(offset, &mut buffer[..most])?.try_into()?),
            Entry::Stdin => Err(Errno::Spipe.into()),
            Entry::Output(_) | Entry::Folder { .. } => Err(Errno::Badf.into()),
        }
    }

    async fn fd_write(&mut self, memory: Memory<'_, '_>, fd: Fd, vectors: CiovecArray) -> Result<u32> {
        let bytes = to_write(memory, vectors)?;
        if let &Entry::Output(stream) = self.descriptors().get(fd)? {
            let bytes = &bytes[..bytes.len().min(MAX_PRINTED_BYTES)];
            self.process.handle(bytes.len());
            self.process.printer(stream).print(Bytes::copy_from_slice(bytes));
            return Ok(bytes.len().try_into()?);
        }
        let open = self.descriptors().file(fd)?;
        let written = open.file.write_at((!open.append).then_some(open.position), bytes)?;
        open.position = if open.append { open.file.stat()?.size } else { open.position + written as u64 };
        Ok(written.try_into()?)
    }

    async fn fd_pwrite(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        vectors: CiovecArray,
        offset: u64,
    ) -> Result<u32> {
        let bytes = to_write(memory, vectors)?;
        match self.descriptors().get(fd)? {
            Entry::File(open) => {
                Ok(open.file.write_at((!open.append).then_some(offset), bytes)?.try_into()?)
            }
            Entry::Output(_) => Err(Errno::Spipe.into()),
            Entry::Stdin | Entry::Folder { .. } => Err(Errno::Badf.into()),
        }
    }

    fn fd_prestat_get(&mut self, _: Memory, fd: Fd) -> Result<Prestat> {
        let path = self.descriptors().granted_path(fd)?.ok_or(Errno::Badf)?;
        Ok(Prestat::Dir(PrestatDir { pr_name_len: path.len().try_into()? }))
    }

    fn fd_prestat_dir_name(
        &mut self,
        memory: Memory,
        fd: Fd,
        buffer: GuestPtr<u8>,
        capacity: u32,
    ) -> Result<()> {
        match self.descriptors().granted_path(fd)?.ok_or(Errno::Notdir)? {
            path if path.len() > capacity as usize => Err(Errno::Nametoolong.into()),
            path => put(memory, buffer, path.as_bytes()).map(drop),
        }
    }

    async fn fd_readdir(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        buffer: GuestPtr<u8>,
        capacity: u32,
        cookie: u64,
    ) -> Result<u32> {
        put(
            memory,
            buffer,
            &metadata::directory_entries(self.descriptors().folder(fd)?, cookie, capacity as usize)?,
        )
    }

    async fn fd_renumber(&mut self, _: Memory<'_, '_>, from: Fd, to: Fd) -> Result<()> {
        self.descriptors().renumber(from, to)
    }

    async fn fd_seek(&mut self, _: Memory<'_, '_>, fd: Fd, offset: i64, whence: Whence) -> Result<u64> {
        let open = self.descriptors().seekable(fd)?;
        let from = match whence {
            Whence::Set => 0,
            Whence::Cur => open.position,
            Whence::End => open.file.stat()?.size,
        };
        open.position = from.checked_add_signed(offset).ok_or(Errno::Inval)?;
        Ok(open.position)
    }

    fn fd_tell(&mut self, _: Memory, fd: Fd) -> Result<u64> {
        Ok(self.descriptors().seekable(fd)?.position)
    }

    async fn path_open(
        &mut self,
        memory: Memory<'_, '_>,
        base: Fd,
        lookup: Lookupflags,
        path: Path,
        how: Oflags,
        rights: Rights,
        _: Rights,
        flags: Fdflags,
    ) -> Result<Fd> {
        let wanted = [
            (rights.contains(Rights::FD_READ), DescriptorFlags::READ),
            (rights.contains(Rights::FD_WRITE), DescriptorFlags::WRITE),
            (
                flags.intersects(Fdflags::SYNC | Fdflags::DSYNC | Fdflags::RSYNC),
                DescriptorFlags::FILE_INTEGRITY_SYNC,
            ),
        ];
        let access = wanted
            .into_iter()
            .filter(|(is_wanted, _)| *is_wanted)
            .fold(DescriptorFlags::empty(), |all, (_, flag)| all | flag);
        let path = memory.as_cow_str(path)?;
        let entry =
            match self.descriptors().on_disk(base)?.open(&path, follows(lookup), how.into(), access)? {
                folder if folder.is_directory => Entry::Folder { folder, granted: false },
                file => {
                    let (append, nonblocking) =
                        (flags.contains(Fdflags::APPEND), flags.contains(Fdflags::NONBLOCK));
                    Entry::File(OpenFile { file, position: 0, append, nonblocking })
                }
            };
        self.descriptors.insert(entry, self.guest.settings.max_handles)
    }

    async fn path_create_directory(&mut self, memory: Memory<'_, '_>, base: Fd, path: Path) -> Result<()> {
        Ok(self.descriptors().folder(base)?.create_directory(&memory.as_cow_str(path)?)?)
    }

    async fn path_filestat_get(
        &mut self,
        memory: Memory<'_, '_>,
        base: Fd,
        lookup: Lookupflags,
        path: Path,
    ) -> Result<Filestat> {
        Ok(filestat(self.descriptors().folder(base)?.stat_at(&memory.as_cow_str(path)?, follows(lookup))?))
    }

    async fn path_filestat_set_times(
        &mut self,
        memory: Memory<'_, '_>,
        base: Fd,
        lookup: Lookupflags,
        path: Path,
        accessed: u64,
        modified: u64,
        flags: Fstflags,
    ) -> Result<()> {
        let (accessed, modified) = new_times(accessed, modified, flags)?;
        Ok(self.descriptors().folder(base)?.set_times(
            Some((&memory.as_cow_str(path)?, follows(lookup))),
            accessed,
            modified,
        )?)
    }

    async fn path_link(
        &mut self,
        memory: Memory<'_, '_>,
        base: Fd,
        lookup: Lookupflags,
        path: Path,
        to: Fd,
        new_path: Path,
    ) -> Result<()> {
        let descriptors = self.descriptors();
        let (base, to) = (descriptors.folder(base)?, descriptors.folder(to)?);
        Ok(base.link(&memory.as_cow_str(path)?, follows(lookup), to, &memory.as_cow_str(new_path)?)?)
    }

    async fn path_readlink(
        &mut self,
        memory: Memory<'_, '_>,
        base: Fd,
        path: Path,
        buffer: GuestPtr<u8>,
        capacity: u32,
    ) -> Result<u32> {
        let target = self.descriptors().folder(base)?.read_link(&memory.as_cow_str(path)?)?;
        put(memory, buffer, &target.as_bytes()[..target.len().min(capacity as usize)])
    }

    async fn path_remove_directory(&mut self, memory: Memory<'_, '_>, base: Fd, path: Path) -> Result<()> {
        Ok(self.descriptors().folder(base)?.remove_directory(&memory.as_cow_str(path)?)?)
    }

    async fn path_rename(
        &mut self,
        memory: Memory<'_, '_>,
        base: Fd,
        path: Path,
        to: Fd,
        new_path: Path,
    ) -> Result<()> {
        let descriptors = self.descriptors();
        let (base, to) = (descriptors.folder(base)?, descriptors.folder(to)?);
        Ok(base.rename(&memory.as_cow_str(path)?, to, &memory.as_cow_str(new_path)?)?)
    }

    async fn path_symlink(
        &mut self,
        memory: Memory<'_, '_>,
        target: Path,
        base: Fd,
        path: Path,
    ) -> Result<()> {
        Ok(self
            .descriptors()
            .folder(base)?
            .symlink(&memory.as_cow_str(target)?, &memory.as_cow_str(path)?)?)
    }

    async fn path_unlink_file(&mut self, memory: Memory<'_, '_>, base: Fd, path: Path) -> Result<()> {
        Ok(self.descriptors().folder(base)?.unlink(&memory.as_cow_str(path)?)?)
    }

    async fn poll_oneoff(
        &mut self,
        memory: Memory<'_, '_>,
        subscriptions: GuestPtr<Subscription>,
        events: GuestPtr<Event>,
        count: u32,
    ) -> Result<u32> {
        self.poll(memory, subscriptions.as_array(count), events).await
    }

    fn proc_exit(&mut self, _: Memory, code: u32) -> wasmtime::Error {
        I32Exit(code.cast_signed()).into()
    }

    fn proc_raise(&mut self, _: Memory, _: Signal) -> Result<()> {
        Err(Errno::Notsup.into())
    }

    fn sched_yield(&mut self, _: Memory) -> Result<()> {
        Ok(())
    }

    fn random_get(&mut self, memory: Memory, buffer: GuestPtr<u8>, length: u32) -> Result<()> {
        put(memory, buffer, &self.random_bytes(length.into()).map_err(Error::trap)?).map(drop)
    }

    fn sock_accept(&mut self, _: Memory, fd: Fd, _: Fdflags) -> Result<Fd> {
        self.not_a_socket(fd)
    }

    fn sock_recv(&mut self, _: Memory, fd: Fd, _: IovecArray, _: Riflags) -> Result<(u32, Roflags)> {
        self.not_a_socket(fd)
    }

    fn sock_send(&mut self, _: Memory, fd: Fd, _: CiovecArray, _: u16) -> Result<u32> {
        self.not_a_socket(fd)
    }

    fn sock_shutdown(&mut self, _: Memory, fd: Fd, _: Sdflags) -> Result<()> {
        self.not_a_socket(fd)
    }
}
