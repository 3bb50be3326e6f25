//! The calls that take an open file or directory.

use std::collections::btree_map;

use super::contents::count_before;
use super::{Change, Disk, Errno, FileKind, InodeId, Stat, Timestamp};

/// ext4's limit, with blocks of 4 KiB.
const MAX_FILE_BYTES: u64 = (1 << 44) - 4096;
/// ext4's last second, in the year 2446.
const MAX_TIME: Timestamp = 15_032_385_535_000_000_000;

/// The kernel's offsets are signed.
fn check_range(offset: u64, len: usize) -> Result<(), Errno> {
    i64::try_from(offset.saturating_add(len as u64)).map(drop).map_err(|_| Errno::Invalid)
}

impl Disk {
    /// Undoes one [`open`](Self::open). The last close frees an inode that has no name left.
    ///
    /// A root needs no opening, and closing one does it no harm.
    pub(crate) fn close(&mut self, inode: InodeId) {
        if let btree_map::Entry::Occupied(mut count) = self.open_counts.entry(inode) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
                self.tree.free_if_unlinked(inode);
            }
        }
    }

    /// An inode's attributes.
    pub(crate) fn stat(&self, inode: InodeId) -> Result<Stat, Errno> {
        self.tree.stat(inode)
    }

    /// A directory's entries in byte order of their names, without `.` and `..`.
    pub(crate) fn read_dir(
        &self,
        directory: InodeId,
    ) -> Result<impl Iterator<Item = (&str, InodeId, FileKind)>, Errno> {
        let entries = self.tree.directory(directory)?.entries.iter();
        Ok(entries.filter_map(|(name, &inode)| Some((&**name, inode, self.tree.inode(inode).ok()?.kind()))))
    }

    /// Reads into `buffer` and returns the count, which is short only at the end of the file.
    pub(crate) fn read_at(&self, file: InodeId, offset: u64, buffer: &mut [u8]) -> Result<usize, Errno> {
        let contents = self.tree.contents(file)?;
        check_range(offset, buffer.len())?;
        let count = count_before(contents.len(), offset, buffer.len());
        contents.read(offset, &mut buffer[..count]);
        Ok(count)
    }

    /// Writes as much of `data` as fits and returns the count. It is an error if nothing fits.
    pub(crate) fn write_at(
        &mut self,
        file: InodeId,
        offset: u64,
        data: &[u8],
        now: Timestamp,
    ) -> Result<usize, Errno> {
        let old_len = self.tree.contents(file)?.len();
        check_range(offset, data.len())?;
        if data.is_empty() {
            return Ok(0);
        }
        if offset >= MAX_FILE_BYTES {
            return Err(Errno::FileTooLarge);
        }
        let max_len = old_len.saturating_add(self.free_bytes()).min(MAX_FILE_BYTES);
        let count = count_before(max_len, offset, data.len());
        if count == 0 {
            return Err(Errno::NoSpace);
        }
        self.commit(Change::Written { inode: file, offset, data: data[..count].into(), old_len }, now);
        Ok(count)
    }

    /// [Writes](Self::write_at) at the end of a file.
    pub(crate) fn append(&mut self, file: InodeId, data: &[u8], now: Timestamp) -> Result<usize, Errno> {
        self.write_at(file, self.tree.contents(file)?.len(), data, now)
    }

    /// Truncates a file, or extends it with zeros.
    pub(crate) fn set_len(&mut self, file: InodeId, new_len: u64, now: Timestamp) -> Result<(), Errno> {
        let old_len = self.tree.contents(file)?.len();
        check_range(new_len, 0)?;
        if new_len > MAX_FILE_BYTES {
            return Err(Errno::FileTooLarge);
        }
        self.require_space(new_len.saturating_sub(old_len))?;
        self.commit(Change::Resized { inode: file, old_len, new_len }, now);
        Ok(())
    }

    /// Sets the times that are given, and leaves the others.
    pub(crate) fn set_times(
        &mut self,
        inode: InodeId,
        accessed: Option<Timestamp>,
        modified: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<(), Errno> {
        self.tree.inode(inode)?;
        if accessed.is_some() || modified.is_some() {
            let [accessed, modified] = [accessed, modified].map(|time| time.map(|time| time.min(MAX_TIME)));
            self.commit(Change::TimesSet { inode, accessed, modified }, now);
        }
        Ok(())
    }

    /// Lands a file's data and length, or a directory's entries. It serves for `fdatasync` too.
    pub(crate) fn sync(&mut self, inode: InodeId, now: Timestamp) -> Result<(), Errno> {
        self.tree.inode(inode)?;
        self.commit(Change::Synced { inode }, now);
        Ok(())
    }

    /// Stands in for a [`sync`](Self::sync) that the caller is about to answer with an injected error.
    ///
    /// A file's unsynced data stays readable but will never land. A directory loses nothing.
    pub(crate) fn fail_sync(&mut self, inode: InodeId, now: Timestamp) -> Result<(), Errno> {
        self.tree.inode(inode)?;
        self.commit(Change::SyncFailed { inode }, now);
        Ok(())
    }
}
