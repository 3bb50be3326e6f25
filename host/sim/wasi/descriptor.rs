//! An open file or folder, for both versions of WASI: its permissions, and the faults that strike it.

use std::sync::Arc;

use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, ErrorCode, OpenFlags};

use super::Process;
use crate::guest::ledger::join;
use crate::record::Kind;
use crate::scenario::IoError;
use crate::sim::advice;
use crate::sim::disk::{Disk, Errno, FileKind, InodeId, OpenOptions, Stat, Timestamp};
use crate::sim::folders::Grant;
use crate::sim::machine::Machine;
use crate::sim::trace::{FileAction, Needs};

pub(super) type Answer<T> = Result<T, ErrorCode>;

/// What to do with one of a file's times.
#[derive(Clone, Copy)]
pub(super) enum NewTime {
    Keep,
    Now,
    At(Timestamp),
}

pub(super) struct Descriptor {
    process: Process,
    pub(super) path: Arc<str>,
    pub(super) inode: InodeId,
    pub(super) is_directory: bool,
    pub(super) reads: bool,
    pub(super) writes: bool,
    /// Whether its folder was granted for writing.
    writable: bool,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Granted,
    Decoy,
    Opened,
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.origin == Origin::Opened {
            let machine = &mut *self.process.machine();
            self.trace(machine, "", |disk| {
                self.writes.then(|| FileAction::Closed {
                    inode: self.inode,
                    contents: disk.file_fingerprint(self.inode),
                })
            });
            machine.disk.close(self.inode);
        }
    }
}

impl Descriptor {
    pub(super) fn granted(process: &Process, grant: &Grant) -> Self {
        Self {
            process: process.clone(),
            path: grant.path.clone(),
            inode: grant.root,
            is_directory: true,
            reads: true,
            writes: grant.writable,
            writable: grant.writable,
            origin: if grant.is_decoy { Origin::Decoy } else { Origin::Granted },
        }
    }

    pub(super) fn open(
        &self,
        path: &str,
        follow: bool,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> Answer<Self> {
        let options = OpenOptions {
            follow,
            create: how.contains(OpenFlags::CREATE),
            exclusive: how.contains(OpenFlags::EXCLUSIVE),
            truncate: how.contains(OpenFlags::TRUNCATE),
            directory: how.contains(OpenFlags::DIRECTORY),
            write: how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
                || access.contains(DescriptorFlags::WRITE),
        };
        let synchronous = DescriptorFlags::FILE_INTEGRITY_SYNC
            | DescriptorFlags::DATA_INTEGRITY_SYNC
            | DescriptorFlags::REQUESTED_WRITE_SYNC;
        self.as_base(path)?;
        if access.intersects(synchronous) {
            return Err(ErrorCode::Unsupported);
        } else if options.directory && (options.create || options.exclusive || options.truncate) {
            return Err(ErrorCode::Invalid);
        } else if options.write {
            self.require_writable()?;
        }

        let machine = &mut *self.process.machine();
        let creates = options.create && machine.disk.stat_at(self.inode, path, follow).is_err();
        let reads = access.contains(DescriptorFlags::READ) || !access.contains(DescriptorFlags::WRITE);
        self.strike(machine, if creates { Needs::Space } else { Needs::Device }, "open", path)?;
        self.trace(machine, path, |_| {
            (reads && !options.truncate && !options.exclusive).then_some(FileAction::Sought)
        });
        let inode = machine.disk.open(self.inode, path, options, machine.date()).map_err(code)?;
        let Stat { kind, size, .. } = machine.disk.stat(inode).map_err(code)?;
        self.trace(machine, path, |_| {
            options.write.then_some(FileAction::OpenedToWrite { inode, created: creates, size })
        });
        Ok(Self {
            is_directory: kind == FileKind::Directory,
            process: self.process.clone(),
            path: join(&self.path, path),
            inode,
            reads,
            writes: options.write,
            writable: self.writable,
            origin: Origin::Opened,
        })
    }

    pub(super) fn stat(&self) -> Answer<Stat> {
        self.process.machine().disk.stat(self.inode).map_err(code)
    }

    pub(super) fn stat_at(&self, path: &str, follow: bool) -> Answer<Stat> {
        let base = self.as_base(path)?;
        self.process.machine().disk.stat_at(base, path, follow).map_err(code)
    }

    pub(super) fn read_link(&self, path: &str) -> Answer<String> {
        let base = self.as_base(path)?;
        self.process.machine().disk.read_link(base, path).map(String::from).map_err(code)
    }

    pub(super) fn list(&self) -> Answer<Vec<(String, InodeId, FileKind)>> {
        self.operate(Needs::Device, "list", "", |disk, _| {
            Ok(disk.read_dir(self.inode)?.map(|(name, inode, kind)| (name.into(), inode, kind)).collect())
        })
        .inspect(|entries: &Vec<_>| self.process.handle(size_of_val(&entries[..])))
    }

    pub(super) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Answer<usize> {
        self.require_file(true).and(signed(offset)).and(self.require_file(self.reads))?;
        self.operate(Needs::Device, "read", "", |disk, _| disk.read_at(self.inode, offset, buffer))
            .inspect(|read| self.process.handle(*read))
    }

    /// Writes at `offset`, or with none at the end. Returns how much was written.
    pub(super) fn write_at(&self, offset: Option<u64>, mut bytes: &[u8]) -> Answer<usize> {
        self.require_file(true).and(offset.map_or(Ok(()), signed)).and(self.require_file(self.writes))?;
        let (machine, inode) = (&mut *self.process.machine(), self.inode);
        machine.handle(bytes.len());
        match &mut machine.cores[self.process.guest].io_fault {
            // A disk that fills up takes what it can, and refuses the rest.
            Some(fault) if fault.error == IoError::NoSpace && !fault.full && bytes.len() > 1 => {
                fault.full = true;
                bytes = &bytes[..bytes.len() / 2];
            }
            _ if bytes.is_empty() => {}
            _ => self
                .strike(machine, Needs::Space, "write", "")
                .inspect_err(|_| self.trace(machine, "", |_| Some(FileAction::WriteFailed { inode })))?,
        }
        let old_size =
            |disk: &Disk| disk.stat(inode).ok().filter(|_| !bytes.is_empty()).map(|stat| stat.size);
        self.trace(machine, "", |disk| {
            old_size(disk).map(|old_size| FileAction::Wrote { inode, offset, old_size })
        });
        let date = machine.date();
        let written = match offset {
            Some(offset) => machine.disk.write_at(self.inode, offset, bytes, date),
            None => machine.disk.append(self.inode, bytes, date),
        };
        written.map_err(code)
    }

    pub(super) fn advise(&self, length: u64) -> Answer<()> {
        self.require_file(true).and(signed(length))
    }

    pub(super) fn set_size(&self, size: u64) -> Answer<()> {
        self.require_file(true)?;
        self.require_writable()?;
        if !self.writes {
            return Err(ErrorCode::Invalid);
        }
        self.operate(Needs::Device, "resize", "", |disk, date| disk.set_len(self.inode, size, date))?;
        self.did("", FileAction::Resized { inode: self.inode, size })
    }

    /// Sets this file's own times, or those of a path and whether to follow it.
    pub(super) fn set_times(
        &self,
        at: Option<(&str, bool)>,
        accessed: NewTime,
        modified: NewTime,
    ) -> Answer<()> {
        at.map(|(path, _)| self.as_base(path)).transpose()?;
        self.require_writable()?;
        let machine = &mut *self.process.machine();
        let date = machine.date();
        let [accessed, modified] = [accessed, modified].map(|time| match time {
            NewTime::Keep => None,
            NewTime::Now => Some(date),
            NewTime::At(time) => Some(time),
        });
        let set = match at {
            // On Linux, Wasmtime holds a granted folder by a descriptor that can only name it.
            None if self.origin != Origin::Opened && accessed.or(modified).is_some() => {
                Err(Errno::BadDescriptor)
            }
            Some((path, follow)) => {
                machine.disk.set_times_at(self.inode, path, follow, accessed, modified, date)
            }
            None => machine.disk.set_times(self.inode, accessed, modified, date),
        };
        set.map_err(code)
    }

    pub(super) fn sync(&self) -> Answer<()> {
        let machine = &mut *self.process.machine();
        let date = machine.date();
        // Space is found for data only as it lands, so a full disk can first show here.
        let needs = if self.writes && !self.is_directory { Needs::Space } else { Needs::Device };
        match self.strike(machine, needs, "sync", "") {
            Ok(()) => {
                self.trace(machine, "", |_| self.writes.then_some(FileAction::Synced { inode: self.inode }));
                machine.disk.sync(self.inode, date).map_err(code)
            }
            Err(error) => machine.disk.fail_sync(self.inode, date).map_err(code).and(Err(error)),
        }
    }

    pub(super) fn create_directory(&self, path: &str) -> Answer<()> {
        self.change(Needs::Space, "create", path, |disk, date| disk.create_dir(self.inode, path, date))?;
        self.did(path, FileAction::Made)
    }

    pub(super) fn remove_directory(&self, path: &str) -> Answer<()> {
        self.change(Needs::Device, "remove", path, |disk, date| disk.remove_dir(self.inode, path, date))?;
        self.did(path, FileAction::Removed)
    }

    pub(super) fn unlink(&self, path: &str) -> Answer<()> {
        self.change(Needs::Device, "remove", path, |disk, date| disk.unlink(self.inode, path, date))?;
        self.did(path, FileAction::Removed)
    }

    pub(super) fn symlink(&self, target: &str, path: &str) -> Answer<()> {
        self.change(Needs::Space, "link", path, |disk, date| disk.symlink(target, self.inode, path, date))?;
        self.did(path, FileAction::Made)
    }

    pub(super) fn link(&self, path: &str, follow: bool, to: &Self, new_path: &str) -> Answer<()> {
        self.as_base(path)
            .and(to.as_base(new_path))
            .and(self.require_writable())
            .and(to.require_writable())?;
        if follow {
            return Err(ErrorCode::Invalid);
        }
        to.operate(Needs::Space, "link", new_path, |disk, date| {
            disk.link(self.inode, path, to.inode, new_path, date)
        })?;
        to.did(new_path, FileAction::Made)
    }

    pub(super) fn rename(&self, path: &str, to: &Self, new_path: &str) -> Answer<()> {
        self.as_base(path)
            .and(to.as_base(new_path))
            .and(self.require_writable())
            .and(to.require_writable())?;
        self.operate(Needs::Device, "rename", path, |disk, date| {
            disk.rename(self.inode, path, to.inode, new_path, date)
        })?;
        self.trace(&mut self.process.machine(), path, |disk| {
            let inode = disk.stat_at(to.inode, new_path, false).ok()?.inode;
            Some(FileAction::Renamed {
                to: join(&to.path, new_path),
                inode,
                contents: disk.file_fingerprint(inode),
            })
        });
        Ok(())
    }

    pub(super) fn require_file(&self, is_open_for_it: bool) -> Answer<()> {
        if is_open_for_it && !self.is_directory { Ok(()) } else { Err(ErrorCode::BadDescriptor) }
    }

    pub(super) fn require_writable(&self) -> Answer<()> {
        if self.writable { Ok(()) } else { Err(ErrorCode::NotPermitted) }
    }

    /// This folder, as the start of `path`.
    fn as_base(&self, path: &str) -> Answer<InodeId> {
        self.process.handle(path.len());
        if self.origin == Origin::Decoy {
            self.process.machine().emit(self.process.guest, advice::denial(&join(&self.path, path)));
            return Err(ErrorCode::NoEntry);
        }
        if self.is_directory { Ok(self.inode) } else { Err(ErrorCode::NotDirectory) }
    }

    /// Changes a name in this folder.
    fn change(
        &self,
        needs: Needs,
        verb: &str,
        path: &str,
        change: impl FnOnce(&mut Disk, Timestamp) -> Result<(), Errno>,
    ) -> Answer<()> {
        self.as_base(path).and(self.require_writable())?;
        self.operate(needs, verb, path, change)
    }

    fn operate<T>(
        &self,
        needs: Needs,
        verb: &str,
        path: &str,
        operation: impl FnOnce(&mut Disk, Timestamp) -> Result<T, Errno>,
    ) -> Answer<T> {
        let machine = &mut *self.process.machine();
        self.strike(machine, needs, verb, path)?;
        let date = machine.date();
        operation(&mut machine.disk, date).map_err(code)
    }

    /// Traces something done to `path` under this folder, or with none to this file.
    fn trace(&self, machine: &mut Machine, path: &str, action: impl FnOnce(&Disk) -> Option<FileAction>) {
        let path = || if path.is_empty() { self.path.clone() } else { join(&self.path, path) };
        machine.trace_file(self.process.guest, |disk| action(disk).map(|action| (path(), action)));
    }

    fn did(&self, path: &str, action: FileAction) -> Answer<()> {
        self.trace(&mut self.process.machine(), path, |_| Some(action));
        Ok(())
    }

    /// Fails the operation if an injected error is waiting for one like it.
    fn strike(&self, machine: &mut Machine, needs: Needs, verb: &str, path: &str) -> Answer<()> {
        machine.trace_needs(self.process.guest, needs);
        let waiting = &mut machine.cores[self.process.guest].io_fault;
        let Some(fault) = waiting.filter(|fault| fault.error == IoError::Io || needs == Needs::Space) else {
            return Ok(());
        };
        *waiting = fault.lasting.then_some(fault);
        machine.emit(
            self.process.guest,
            Kind::IoFailed { error: fault.error, operation: verb.into(), path: join(&self.path, path) },
        );
        Err(match fault.error {
            IoError::Io => ErrorCode::Io,
            IoError::NoSpace => ErrorCode::InsufficientSpace,
        })
    }
}

/// The kernel's offsets are signed, and it checks that before it looks at the file.
fn signed(offset: u64) -> Answer<()> {
    i64::try_from(offset).map(drop).map_err(|_| ErrorCode::Invalid)
}

fn code(errno: Errno) -> ErrorCode {
    match errno {
        Errno::BadDescriptor => ErrorCode::BadDescriptor,
        Errno::Busy => ErrorCode::Busy,
        Errno::Exists => ErrorCode::Exist,
        Errno::FileTooLarge => ErrorCode::FileTooLarge,
        Errno::Invalid => ErrorCode::Invalid,
        Errno::IsDirectory => ErrorCode::IsDirectory,
        Errno::Loop => ErrorCode::Loop,
        Errno::NameTooLong => ErrorCode::NameTooLong,
        Errno::NoEntry => ErrorCode::NoEntry,
        Errno::NoSpace => ErrorCode::InsufficientSpace,
        Errno::NotDirectory => ErrorCode::NotDirectory,
        Errno::NotEmpty => ErrorCode::NotEmpty,
        Errno::NotPermitted => ErrorCode::NotPermitted,
        Errno::TooManyLinks => ErrorCode::TooManyLinks,
    }
}
