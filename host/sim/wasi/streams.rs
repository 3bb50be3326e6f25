//! Streams onto simulated files. They never block.

use std::sync::Arc;

use bytes::Bytes;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::CHUNK_BYTES;
use super::descriptor::{Answer, Descriptor};

pub(super) struct FileStream {
    /// `None` once the stream has ended or failed.
    file: Option<Arc<Descriptor>>,
    /// `None` to append.
    offset: Option<u64>,
    /// The failure of a `write`, which a real file reports only on the next call.
    failure: Option<ErrorCode>,
}

impl FileStream {
    pub(super) fn new(file: Arc<Descriptor>, offset: Option<u64>) -> Self {
        Self { file: Some(file), offset, failure: None }
    }

    fn file(&mut self) -> StreamResult<&Descriptor> {
        if let Some(failure) = self.failure.take() {
            self.file = None;
            return Err(StreamError::LastOperationFailed(failure.into()));
        }
        self.file.as_deref().ok_or(StreamError::Closed)
    }

    fn take(&mut self, size: usize) -> StreamResult<Bytes> {
        let offset = self.offset.unwrap_or_default();
        let file = self.file()?;
        let left = file.stat().map_or(0, |stat| stat.size.saturating_sub(offset));
        let mut buffer = vec![0; size.min(CHUNK_BYTES).min(left.try_into().unwrap_or(usize::MAX))];
        let read = file.read_at(offset, &mut buffer);
        if self.advance(read) == 0 {
            self.file()?;
            self.file = None;
            return Err(StreamError::Closed);
        }
        Ok(buffer.into())
    }

    fn advance(&mut self, count: Answer<usize>) -> usize {
        self.failure = count.err();
        let count = count.unwrap_or(0);
        self.offset = self.offset.map(|offset| offset.saturating_add(count as u64));
        count
    }
}

#[async_trait::async_trait]
impl Pollable for FileStream {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl InputStream for FileStream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if size == 0 { self.file().map(|_| Bytes::new()) } else { self.take(size) }
    }

    /// Wasmtime mistakes a blocking read of nothing for the end of the file, so this does too.
    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.take(size)
    }
}

#[async_trait::async_trait]
impl OutputStream for FileStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        self.file().map(|_| CHUNK_BYTES)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut rest = &bytes[..];
        loop {
            let offset = self.offset;
            let written = self.file()?.write_at(offset, rest);
            rest = &rest[self.advance(written)..];
            if rest.is_empty() || self.failure.is_some() {
                return Ok(());
            }
        }
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.file().map(drop)
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.write(bytes).and_then(|()| self.flush())
    }
}
