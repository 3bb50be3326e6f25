//! winddown's own messages, which never hold up a run.
//!
//! A guest shares standard error and can fill it, so messages are written from a thread of their own.

use std::io::{self, Write};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::{Context, Result};
use winddown::report::Plain;

/// Messages past this many are dropped while standard error is full.
const MAX_QUEUED: usize = 4096;
/// How long the exit waits for standard error to take the next message.
const PATIENCE: Duration = Duration::from_millis(500);

enum Message {
    Text(String),
    /// Answered once all before it are written.
    Flush(mpsc::Sender<()>),
}

static QUEUE: OnceLock<mpsc::SyncSender<Message>> = OnceLock::new();

pub fn print(text: String) {
    let queue = QUEUE.get_or_init(|| {
        let (queue, messages) = mpsc::sync_channel(MAX_QUEUED);
        // Without a thread nothing is said, and the status still tells.
        let _ = std::thread::Builder::new().name("console".into()).spawn(|| write_all(messages));
        queue
    });
    let _ = queue.try_send(Message::Text(text));
}

fn write_all(messages: mpsc::Receiver<Message>) {
    for message in messages {
        match message {
            Message::Text(text) => print_now(&text),
            Message::Flush(done) => drop(done.send(())),
        }
    }
}

/// Blocks while standard error is full, so it is not for use during a real run.
pub fn print_now(text: &str) {
    // Styled first and written whole, so that a guest's output cannot land inside a line.
    let mut styled = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&io::stderr()));
    let _ = styled.write_all(text.as_bytes()).and_then(|()| io::stderr().write_all(&styled.into_inner()));
}

/// Writes a command's result to standard output, and returns whether anyone is still reading it.
pub fn say(text: &str) -> Result<bool> {
    let mut stdout = anstream::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

/// Waits for the messages so far to be written, unless standard error is stuck.
pub fn flush() {
    let (done, written) = mpsc::channel();
    if QUEUE.get().is_some_and(|queue| queue.try_send(Message::Flush(done)).is_ok()) {
        let _ = written.recv_timeout(PATIENCE);
    }
}

/// An error with its causes, safe to print.
pub fn explain(error: &anyhow::Error) -> String {
    let lines: Vec<_> =
        format!("{error:#}").lines().map(|line| Plain(&line.replace('\t', " ")).to_string()).collect();
    lines.join("\n")
}

pub fn error(error: &anyhow::Error) {
    let style = AnsiColor::Red.on_default().bold();
    print(format!("{style}error:{style:#} {}\n", explain(error)));
}

/// Where `tracing` writes.
pub struct Log;

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        print(String::from_utf8_lossy(bytes).into());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn unsent(trigger: &winddown::scenario::Trigger) -> String {
    format!("{trigger} was never sent, as the run ended first")
}
