//! A connection's socket, which notes what the client has begun. hyper does not say.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use crate::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Idle,
    /// Part of a request's head has been read.
    Arriving,
    Answering,
}

/// A connection's stage, and when it last got anywhere. A head that trickles in is getting nowhere.
pub(super) struct Activity {
    stage: Mutex<(Stage, Instant)>,
    /// The latest request has a body, which its handler need not have read.
    pub(super) has_upload: AtomicBool,
    /// The latest response has neither a length nor chunks, so an orderly close would pass for its end.
    pub(super) ends_at_close: AtomicBool,
}

impl Activity {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self {
            stage: Mutex::new((Stage::Idle, Instant::now())),
            has_upload: false.into(),
            ends_at_close: false.into(),
        })
    }

    pub(super) fn get(&self) -> (Stage, Instant) {
        *lock(&self.stage)
    }

    pub(super) fn enter(&self, stage: Stage) {
        *lock(&self.stage) = (stage, Instant::now());
    }
}

pub(super) struct Socket {
    stream: TcpStream,
    pub(super) activity: Arc<Activity>,
    /// hyper has ended the stream, which it does only after whole responses.
    is_shut: bool,
}

impl Socket {
    pub(super) fn new(stream: TcpStream) -> Self {
        // A streamed body's chunks would otherwise wait for each other's acknowledgements.
        let _ = stream.set_nodelay(true);
        Self { stream, activity: Activity::new(), is_shut: false }
    }

    /// Reads the rest of an upload until it pauses, as closing on unread bytes would reset its response away.
    pub(super) async fn discard_upload(&mut self, pause: Duration) {
        if self.is_shut && self.activity.has_upload.load(Ordering::Relaxed) {
            let mut scrap = vec![0; 16 << 10];
            while let Ok(Ok(1..)) = timeout(pause, self.stream.read(&mut scrap)).await {}
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if !self.is_shut && self.activity.ends_at_close.load(Ordering::Relaxed) {
            let _ = self.stream.set_zero_linger();
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        if buffer.filled().len() > before && self.activity.get().0 == Stage::Idle {
            self.activity.enter(Stage::Arriving);
        }
        poll
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        if poll.is_ready() {
            self.activity.enter(self.activity.get().0);
        }
        poll
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_shut = true;
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
