//! Standard output and error that cannot make a guest unkillable.
//!
//! Wasmtime's own streams block the guest's thread on a full pipe. Here a write that could block
//! goes to another thread, and the guest waits for it as for anything else. Nothing is buffered:
//! once a guest's flush returns, the system has the bytes.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};

use bytes::Bytes;
use tokio::sync::oneshot;
use wasmtime_wasi::cli::StdoutStream;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::Signal;
use crate::guest::DiedBy;

const WRITE_PERMIT: usize = 64 * 1024;
/// A life that ends leaves its waiting writes behind, so a reader that is stuck could collect them for ever.
const MAX_QUEUED_BYTES: usize = 256 << 20;
/// What a write takes in the queue, beside its bytes.
const JOB_BYTES: usize = 256;

#[derive(Clone)]
pub(crate) struct Outlets {
    pub(super) stdout: Outlet,
    pub(super) stderr: Outlet,
}

impl Outlets {
    pub(crate) fn open() -> io::Result<Self> {
        Ok(Self {
            stdout: Outlet::new(duplicate(io::stdout())?, true),
            stderr: Outlet::new(duplicate(io::stderr())?, false),
        })
    }

    /// Waits for every write that has been accepted so far.
    pub(crate) async fn drained(&self) {
        for outlet in [&self.stdout, &self.stderr] {
            if let Ok(Some(done)) = outlet.write(Bytes::new()) {
                let _ = done.await;
            }
        }
    }
}

type Job = (Bytes, oneshot::Sender<io::Result<()>>);

#[derive(Clone)]
pub(super) struct Outlet {
    target: Arc<Target>,
    /// Each stream has at most one job here.
    writer: Arc<OnceLock<io::Result<mpsc::Sender<Job>>>>,
}

struct Target {
    /// Our own descriptor, since std's comes with a lock that a blocked write would hold.
    file: File,
    never_blocks: bool,
    /// Whether a guest dies when the reader goes away, as a process does of SIGPIPE.
    needs_reader: bool,
    /// The size of the jobs that are not yet done.
    queued: AtomicUsize,
}

impl Outlet {
    fn new(file: File, needs_reader: bool) -> Self {
        let never_blocks = file.metadata().is_ok_and(|metadata| metadata.is_file());
        let target = Target { file, never_blocks, needs_reader, queued: AtomicUsize::new(0) };
        Self { target: Arc::new(target), writer: Arc::default() }
    }

    /// Writes what it can at once. If any is left, returns what will say when that is written too.
    fn write(&self, mut bytes: Bytes) -> io::Result<Option<oneshot::Receiver<io::Result<()>>>> {
        let Target { file, never_blocks, queued, .. } = &*self.target;
        if queued.load(Ordering::Acquire) == 0 {
            if *never_blocks || bytes.is_empty() {
                return (&*file).write_all(&bytes).map(|()| None);
            }
            match write_without_blocking(file, &bytes) {
                written if written == bytes.len() => return Ok(None),
                written => bytes = bytes.slice(written..),
            }
        }
        if queued.load(Ordering::Acquire) > MAX_QUEUED_BYTES && !bytes.is_empty() {
            return Err(io::Error::other("too much output is waiting for its reader"));
        }
        let writer = self.writer.get_or_init(|| start_writer(self.target.clone()));
        let writer = writer.as_ref().map_err(io::Error::kind)?;
        let (done, receiver) = oneshot::channel();
        queued.fetch_add(JOB_BYTES + bytes.len(), Ordering::AcqRel);
        writer.send((bytes, done)).map_err(io::Error::other)?;
        Ok(Some(receiver))
    }
}

fn start_writer(target: Arc<Target>) -> io::Result<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    std::thread::Builder::new().name("output".into()).spawn(move || {
        for (bytes, done) in jobs {
            let result = Patient(&target.file).write_all(&bytes);
            target.queued.fetch_sub(JOB_BYTES + bytes.len(), Ordering::AcqRel);
            let _ = done.send(result);
        }
    })?;
    Ok(sender)
}

/// Waits for room even if another process has made the shared descriptor non-blocking.
struct Patient<'a>(&'a File);

impl Write for Patient<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            #[cfg(unix)]
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                use rustix::event::{PollFd, PollFlags, poll};
                poll(&mut [PollFd::new(self.0, PollFlags::OUT)], None)?;
                Err(io::ErrorKind::Interrupted.into())
            }
            result => result,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Any error is left for the blocking write to meet again and report.
#[cfg(target_os = "linux")]
fn write_without_blocking(file: &File, bytes: &[u8]) -> usize {
    const AT_CURSOR: u64 = u64::MAX;
    rustix::io::pwritev2(file, &[io::IoSlice::new(bytes)], AT_CURSOR, rustix::io::ReadWriteFlags::NOWAIT)
        .unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
fn write_without_blocking(_: &File, _: &[u8]) -> usize {
    0
}

#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
fn duplicate(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

impl wasmtime_wasi::cli::IsTerminal for Outlet {
    fn is_terminal(&self) -> bool {
        self.target.file.is_terminal()
    }
}

impl StdoutStream for Outlet {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(Stream { outlet: self.clone(), pending: None, error: None })
    }

    /// Only WASI 0.3 asks for this, and the loader refuses such guests.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

struct Stream {
    outlet: Outlet,
    pending: Option<oneshot::Receiver<io::Result<()>>>,
    error: Option<io::Error>,
}

impl Stream {
    fn failure(&self, error: io::Error) -> StreamError {
        match error.kind() {
            io::ErrorKind::BrokenPipe if self.outlet.target.needs_reader => {
                StreamError::Trap(DiedBy(Signal::Pipe).into())
            }
            _ => StreamError::LastOperationFailed(error.into()),
        }
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {
        if let Some(pending) = &mut self.pending {
            self.error = pending.await.ok().and_then(Result::err);
            self.pending = None;
        }
    }
}

#[async_trait::async_trait]
impl OutputStream for Stream {
    fn check_write(&mut self) -> StreamResult<usize> {
        if let Some(Ok(result)) = self.pending.as_mut().map(oneshot::Receiver::try_recv) {
            (self.pending, self.error) = (None, result.err());
        }
        match self.error.take() {
            Some(error) => Err(self.failure(error)),
            None => Ok(if self.pending.is_some() { 0 } else { WRITE_PERMIT }),
        }
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > self.check_write()? {
            return Err(StreamError::trap("wrote more than check-write permitted"));
        }
        if !bytes.is_empty() {
            self.pending = self.outlet.write(bytes).map_err(|error| self.failure(error))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    async fn cancel(&mut self) {
        self.ready().await;
    }
}
