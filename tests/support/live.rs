//! A run that a test talks to while it lasts.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempPath;
use winddown::record::Kind;

use super::{Ran, events, file};

/// Only a hang takes this long, however busy the machine is.
const PATIENCE: Duration = Duration::from_secs(120);

/// Its standard input is open and silent, and its output is read only on request.
pub struct Live {
    pub child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    record: TempPath,
}

impl Live {
    pub fn start(mut command: Command) -> Self {
        let record = file("");
        command.arg("--record").arg(&record);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: child.stdout.take().map(BufReader::new), child, record }
    }

    /// The next line of standard output, which [`Self::finish`] then leaves out.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let line = self.stdout.as_mut().unwrap().lines().next();
        line.unwrap_or_else(|| panic!("stdout ended: {:#?}", self.finish())).unwrap()
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    /// Waits until the record has such an event.
    #[track_caller]
    pub fn await_event(&mut self, wanted: impl Fn(&Kind) -> bool) {
        self.await_that(|live| {
            let exited = live.child.try_wait().unwrap().is_some();
            let found = events(&live.record).iter().any(|event| wanted(&event.kind));
            assert!(found || !exited, "the event never came: {:#?}", live.finish());
            found
        });
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the exit, and only then reads what the pipes hold.
    #[track_caller]
    pub fn finish(&mut self) -> Ran {
        self.await_that(|live| live.child.try_wait().unwrap().is_some());
        let (stdout, stderr) = (rest_of(self.stdout.take()), rest_of(self.child.stderr.take()));
        Ran::new(Output { status: self.child.wait().unwrap(), stdout, stderr }, &self.record)
    }

    #[track_caller]
    fn await_that(&mut self, done: impl Fn(&mut Self) -> bool) {
        let began = Instant::now();
        while !done(self) {
            assert!(began.elapsed() < PATIENCE, "winddown hangs after {:#?}", events(&self.record));
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn rest_of(pipe: Option<impl Read>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes).unwrap();
    }
    bytes
}
