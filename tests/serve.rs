//! `winddown serve`.

mod requests;
mod stops;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdout, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{guest, winddown};

/// A server on a free port, with a folder at `/data`.
struct Served {
    child: Child,
    address: String,
    stdout: BufReader<ChildStdout>,
    stderr: BufReader<ChildStderr>,
    data: tempfile::TempDir,
}

impl Served {
    /// From a guest's name and then flags, split at spaces.
    fn start(line: &str) -> Self {
        let (name, flags) = line.split_once(' ').unwrap_or((line, ""));
        Self::start_file(&guest(name), flags)
    }

    fn start_file(file: &Path, flags: &str) -> Self {
        let data = tempfile::tempdir().unwrap();
        let mut command = winddown();
        command.arg("serve").arg(file).args(["--addr", "localhost:0"]).args(flags.split_whitespace());
        command.arg("--dir").arg(format!("{}::/data", data.path().display()));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, mut stderr) =
            (BufReader::new(child.stdout.take().unwrap()), BufReader::new(child.stderr.take().unwrap()));
        let url = read_through(&mut stderr, "\n");
        let address =
            url.strip_prefix("http://").and_then(|rest| rest.strip_suffix("/\n")).expect(&url).into();
        Self { child, address, stdout, stderr, data }
    }

    fn connect(&self) -> Client {
        let stream = TcpStream::connect(&self.address).unwrap();
        // Only a hang takes this long.
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Client(BufReader::new(stream))
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.connect().ask(path).response()
    }

    /// Returns once the handler is carrying out the order at the end of `path`.
    fn begin(&mut self, path: &str) -> Client {
        let mut client = self.connect();
        client.ask(path);
        read_through(&mut self.stdout, &format!("{}\n", path.splitn(3, '/').last().unwrap()));
        client
    }

    fn signal(&mut self, signal: Signal, acknowledgement: &str) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        read_through(&mut self.stderr, acknowledgement);
    }

    fn stop(&mut self) {
        self.signal(Signal::TERM, "is stopping on TERM\n");
    }

    fn release(&self) {
        std::fs::write(self.data.path().join("go"), "").unwrap();
    }

    /// Its status, and the rest of its standard output.
    fn finish(&mut self) -> (i32, String) {
        let stdout = std::io::read_to_string(&mut self.stdout).unwrap();
        (self.child.wait().unwrap().code().unwrap(), stdout)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// All up to the end of the next `text`.
#[track_caller]
fn read_through(from: &mut impl BufRead, text: &str) -> String {
    let mut read = Vec::new();
    while !read.ends_with(text.as_bytes()) {
        let byte = from.bytes().next().and_then(Result::ok);
        read.push(byte.unwrap_or_else(|| panic!("{text:?} never came: {}", String::from_utf8_lossy(&read))));
    }
    String::from_utf8(read).unwrap()
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn send(&mut self, text: &str) -> &mut Self {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        self
    }

    fn ask(&mut self, path: &str) -> &mut Self {
        self.send(&format!("GET {path} HTTP/1.1\r\nhost: test\r\n\r\n"))
    }

    /// The status and body of a response that must be whole.
    #[track_caller]
    fn response(&mut self) -> (u16, String) {
        let head = read_through(&mut self.0, "\r\n\r\n");
        let mut body = String::new();
        let mut read = |from: &mut BufReader<_>, length| from.take(length).read_to_string(&mut body).unwrap();
        match head.lines().find_map(|line| line.strip_prefix("content-length: ")) {
            Some(length) => drop(read(&mut self.0, length.parse().unwrap())),
            None => loop {
                let length = u64::from_str_radix(read_through(&mut self.0, "\r\n").trim(), 16).unwrap();
                read(&mut self.0, length);
                read_through(&mut self.0, "\r\n");
                if length == 0 {
                    break;
                }
            },
        }
        (head[9..12].parse().unwrap(), body)
    }

    /// What comes before the server closes the connection.
    fn rest(&mut self) -> String {
        std::io::read_to_string(&mut self.0).unwrap()
    }
}

fn ok(body: &str) -> (u16, String) {
    (200, body.into())
}
