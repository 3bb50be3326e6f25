//! A file's bytes, as sectors that clones share.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use imbl::OrdMap;

use super::digest::{self, Digest};

const SECTOR_BYTES: usize = 512;

/// The start of a sector. The rest of it is zeros.
type Sector = Arc<[u8]>;

/// The part of a read or write that falls in one sector.
pub(super) struct Piece {
    pub sector: u64,
    pub in_sector: Range<usize>,
    pub in_buffer: Range<usize>,
}

/// Splits `len` bytes from `offset` at sector boundaries.
pub(super) fn pieces(offset: u64, len: usize) -> impl Iterator<Item = Piece> {
    let mut done = 0;
    iter::from_fn(move || {
        (done < len).then(|| {
            let (sector, start) = locate(offset + done as u64);
            let count = (len - done).min(SECTOR_BYTES - start);
            done += count;
            Piece { sector, in_sector: start..start + count, in_buffer: done - count..done }
        })
    })
}

fn locate(offset: u64) -> (u64, usize) {
    (offset / SECTOR_BYTES as u64, (offset % SECTOR_BYTES as u64) as usize)
}

/// How many of `wanted` bytes from `offset` lie before `end`.
pub(super) fn count_before(end: u64, offset: u64, wanted: usize) -> usize {
    end.saturating_sub(offset).min(wanted as u64) as usize
}

/// A sparse file. No stored byte lies beyond its length.
#[derive(Clone, Debug, Default)]
pub(super) struct Contents {
    len: u64,
    /// Kept out of the map, so that a small file needs none.
    first: Option<Sector>,
    later: OrdMap<u64, Sector>,
    sum_of_sectors: Digest,
}

impl Contents {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn digest(&self) -> Digest {
        digest::file(self.len, self.sum_of_sectors)
    }

    /// The stored runs of bytes with their offsets, in order. All else is zeros.
    pub fn runs(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let first = self.first.iter().map(|bytes| (&0, bytes));
        first.chain(&self.later).map(|(index, bytes)| (index * SECTOR_BYTES as u64, &**bytes))
    }

    /// Fills `buffer` from `offset`, with zeros for holes and for what lies past the end.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) {
        for piece in pieces(offset, buffer.len()) {
            let stored = self.sector(piece.sector).get(piece.in_sector.start..).unwrap_or_default();
            let target = &mut buffer[piece.in_buffer];
            let (data, hole) = target.split_at_mut(stored.len().min(target.len()));
            data.copy_from_slice(&stored[..data.len()]);
            hole.fill(0);
        }
    }

    /// Whether reading from `offset` gives `data`, which is at most a sector long.
    pub fn holds(&self, offset: u64, data: &[u8]) -> bool {
        let stored = &mut [0; SECTOR_BYTES][..data.len()];
        self.read(offset, stored);
        stored == data
    }

    pub fn write(&mut self, offset: u64, data: &Arc<[u8]>) {
        for Piece { sector, in_sector, in_buffer } in pieces(offset, data.len()) {
            let old = self.sector(sector);
            let new = if in_sector.start > 0 || in_sector.end < old.len() {
                let mut merged = [0; SECTOR_BYTES];
                let len = old.len().max(in_sector.end);
                merged[..old.len()].copy_from_slice(old);
                merged[in_sector].copy_from_slice(&data[in_buffer]);
                merged[..len].into()
            } else if in_buffer.len() == data.len() {
                Arc::clone(data)
            } else {
                data[in_buffer].into()
            };
            self.replace(sector, Some(new));
        }
        self.len = self.len.max(offset + data.len() as u64);
    }

    pub fn set_len(&mut self, len: u64) {
        let (last, kept) = locate(len);
        while let Some(&(index, _)) = self.later.get_max().filter(|(index, _)| *index > last) {
            self.replace(index, None);
        }
        if self.sector(last).len() > kept {
            let shortened = (kept > 0).then(|| self.sector(last)[..kept].into());
            self.replace(last, shortened);
        }
        self.len = len;
    }

    fn sector(&self, index: u64) -> &[u8] {
        let stored = if index == 0 { self.first.as_ref() } else { self.later.get(&index) };
        stored.map_or(&[], |bytes| bytes)
    }

    fn replace(&mut self, index: u64, new: Option<Sector>) {
        self.sum_of_sectors += digest::sector(index, new.as_deref().unwrap_or_default());
        let old = match (index, new) {
            (0, new) => std::mem::replace(&mut self.first, new),
            (_, Some(new)) => self.later.insert(index, new),
            (_, None) => self.later.remove(&index),
        };
        self.sum_of_sectors -= digest::sector(index, old.as_deref().unwrap_or_default());
    }
}
