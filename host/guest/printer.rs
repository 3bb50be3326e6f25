//! Standard output and error that become events.

use std::sync::Arc;

use bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use super::Run;
use crate::lifecycle::GuestId;
use crate::record::{Kind, Stream};

const WRITE_PERMIT: usize = 64 * 1024;

#[derive(Clone)]
pub(crate) struct Printer {
    pub(crate) run: Arc<dyn Run>,
    pub(crate) guest: GuestId,
    pub(crate) stream: Stream,
}

impl Printer {
    pub(crate) fn print(&self, bytes: Bytes) {
        if !bytes.is_empty() {
            self.run.with_life(self.guest, |_, turn| turn.emit(Kind::Output { stream: self.stream, bytes }));
        }
    }
}

#[async_trait::async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl OutputStream for Printer {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_PERMIT)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.print(bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.write(bytes)
    }
}

impl IsTerminal for Printer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printer {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and the loader refuses such guests.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
