//! File streams for a guest that has a thread to itself.
//!
//! Wasmtime sends each `read` and `write` to another thread and back, even where it may block this one,
//! and those are the calls that wasi-libc makes. Its blocking calls do run inline, so these use them for all.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, InputStream, OutputStream, Pollable, StreamError, StreamResult,
};

pub(super) fn input(stream: DynInputStream) -> DynInputStream {
    Box::new(Input(stream))
}

pub(super) fn output(stream: DynOutputStream) -> DynOutputStream {
    Box::new(Output { stream, failure: None })
}

fn at_once<T>(call: impl Future<Output = StreamResult<T>>) -> StreamResult<T> {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => Err(StreamError::trap("a file operation left the guest's thread")),
    }
}

struct Input(DynInputStream);

#[async_trait::async_trait]
impl Pollable for Input {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl InputStream for Input {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        // A blocking read of nothing would be taken for the end of the file.
        if size == 0 { self.0.read(0) } else { at_once(self.0.blocking_read(size)) }
    }

    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.0.blocking_read(size).await
    }
}

struct Output {
    stream: DynOutputStream,
    /// That of a `write`, which Wasmtime's own stream reports only on the next call.
    failure: Option<StreamError>,
}

impl Output {
    fn stream(&mut self) -> StreamResult<&mut DynOutputStream> {
        self.failure.take().map_or(Ok(&mut self.stream), Err)
    }
}

#[async_trait::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl OutputStream for Output {
    fn check_write(&mut self) -> StreamResult<usize> {
        self.stream()?.check_write()
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        match at_once(self.stream()?.blocking_write_and_flush(bytes)) {
            Err(failure @ StreamError::LastOperationFailed(_)) => self.failure = Some(failure),
            written => written?,
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.stream()?.flush()
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.stream()?.blocking_write_and_flush(bytes).await
    }
}
