//! A socket's end of the simulated network, and the streams onto it.

use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use wasmtime_wasi::p2::bindings::sockets::network::ErrorCode;
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, InputStream, OutputStream, Pollable, StreamError, StreamResult,
};

use super::{CHUNK_BYTES, Process};
use crate::sim::net::{self, Network, SocketId};

pub(super) type Answer<T> = Result<T, ErrorCode>;

/// What a socket shares with its streams.
pub(super) struct End {
    pub(super) process: Process,
    pub(super) id: SocketId,
    reading: AtomicBool,
    writing: AtomicBool,
}

impl End {
    pub(super) fn new(process: &Process, id: SocketId) -> Arc<Self> {
        Arc::new(Self { process: process.clone(), id, reading: true.into(), writing: true.into() })
    }

    pub(super) fn streams(self: &Arc<Self>) -> (DynInputStream, DynOutputStream) {
        (Box::new(Receiver(self.clone())), Box::new(Sender { end: self.clone(), permit: 0, failure: None }))
    }

    pub(super) fn shutdown(&self, how: Shutdown) {
        self.reading.fetch_and(how == Shutdown::Write, Relaxed);
        self.writing.fetch_and(how == Shutdown::Read, Relaxed);
        // As in `wasmtime-wasi`, a connection that is already over is no error.
        let _ = self.with(|net, id| net.shutdown(id, how));
    }

    pub(super) fn with<T>(
        &self,
        call: impl FnOnce(&mut Network, SocketId) -> Result<T, net::Error>,
    ) -> Answer<T> {
        call(&mut self.process.machine().net, self.id).map_err(code)
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.process.machine().net.close(self.id);
    }
}

struct Receiver(Arc<End>);

#[async_trait::async_trait]
impl Pollable for Receiver {
    async fn ready(&mut self) {
        let End { process, id, reading, .. } = &*self.0;
        process.until(|machine| !reading.load(Relaxed) || machine.net.is_readable(*id)).await;
    }
}

#[async_trait::async_trait]
impl InputStream for Receiver {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if !self.0.reading.load(Relaxed) {
            return Err(StreamError::Closed);
        } else if size == 0 {
            return Ok(Bytes::new());
        }
        let mut buffer = vec![0; size.min(CHUNK_BYTES)];
        let end = match self.0.with(|net, id| net.read(id, &mut buffer)) {
            Err(ErrorCode::WouldBlock) => return Ok(Bytes::new()),
            Ok(read @ 1..) => return Ok(Bytes::from(buffer).split_to(read)),
            Ok(0) => StreamError::Closed,
            Err(code) => StreamError::LastOperationFailed(code.into()),
        };
        self.0.shutdown(Shutdown::Read);
        Err(end)
    }
}

struct Sender {
    end: Arc<End>,
    permit: usize,
    /// Why the stream closed, unless that was in order.
    failure: Option<ErrorCode>,
}

#[async_trait::async_trait]
impl Pollable for Sender {
    async fn ready(&mut self) {
        let End { process, id, writing, .. } = &*self.end;
        process.until(|machine| !writing.load(Relaxed) || machine.net.is_writable(*id)).await;
    }
}

#[async_trait::async_trait]
impl OutputStream for Sender {
    fn check_write(&mut self) -> StreamResult<usize> {
        self.flush()?;
        self.permit = self.end.process.machine().net.capacity(self.end.id).min(CHUNK_BYTES);
        Ok(self.permit)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.flush()?;
        if bytes.len() > self.permit {
            return Err(StreamError::trap("wrote more than check-write permitted"));
        } else if bytes.is_empty() {
            return Ok(());
        }
        let written = self.end.process.machine().net.write(self.end.id, &bytes);
        if let Err(error) = written {
            self.end.writing.store(false, Relaxed);
            self.failure = (error != net::Error::BrokenPipe).then(|| code(error));
        }
        self.check_write().map(drop)
    }

    fn flush(&mut self) -> StreamResult<()> {
        match self.failure {
            _ if self.end.writing.load(Relaxed) => Ok(()),
            Some(code) => Err(StreamError::LastOperationFailed(code.into())),
            None => Err(StreamError::Closed),
        }
    }
}

pub(super) fn code(error: net::Error) -> ErrorCode {
    match error {
        net::Error::WouldBlock => ErrorCode::WouldBlock,
        net::Error::InvalidState => ErrorCode::InvalidState,
        net::Error::InvalidArgument => ErrorCode::InvalidArgument,
        net::Error::AddressInUse => ErrorCode::AddressInUse,
        net::Error::AddressNotAvailable => ErrorCode::AddressNotBindable,
        net::Error::Refused => ErrorCode::ConnectionRefused,
        net::Error::Reset | net::Error::BrokenPipe => ErrorCode::ConnectionReset,
        net::Error::TooManySockets => ErrorCode::NewSocketLimit,
    }
}
