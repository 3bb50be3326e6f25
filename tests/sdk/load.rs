//! The example server under real load, stopped by real signals.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg32;
use rustix::process::{Pid, Signal, kill_process};
use winddown::record::Kind;

use crate::support::{Ran, command};

const STOPS: u64 = 100;
const CLIENTS: u32 = 6;

/// One request, as its client saw it.
#[derive(Debug)]
struct Attempt {
    label: String,
    /// Its first bytes were written before the signal, on a connection that the server had answered on.
    owed: bool,
    answered: bool,
}

struct Client<'a> {
    number: u32,
    random: Pcg32,
    signalled: &'a AtomicBool,
    attempts: Vec<Attempt>,
}

impl Client<'_> {
    /// Stops at the first sign of the drain, since another test may be given the port next.
    fn run(mut self, mut stream: TcpStream, address: SocketAddr) -> Vec<Attempt> {
        while self.converse(&stream).is_ok() && !self.signalled.load(Ordering::SeqCst) {
            let Ok(next) = TcpStream::connect(address) else { break };
            stream = next;
        }
        self.attempts
    }

    /// Makes a few requests, slow and fast, each in two parts with a pause between.
    fn converse(&mut self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut replies = BufReader::new(stream);
        for earlier in 0..1 + self.below(6) {
            let speed = ["slow", "fast", "fast"][self.below(3)];
            let label = format!("PUT /{speed}/{}/{}", self.number, self.attempts.len());
            let request = format!("{label} HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody");
            let (first, rest) = request.as_bytes().split_at(1 + self.below(request.len() - 1));

            stream.write_all(first)?;
            let owed = earlier > 0 && !self.signalled.load(Ordering::SeqCst);
            thread::sleep(Duration::from_micros(self.below(3000) as u64));
            let reply = stream.write_all(rest).and_then(|()| read_reply(&mut replies));
            let answered = reply.as_ref().is_ok_and(|(body, _)| *body == format!("{label} with 4 bytes\n"));
            self.attempts.push(Attempt { label, owed, answered });
            if let (_, true) = reply? {
                break;
            }
        }
        Ok(())
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }
}

/// The body of a reply, and whether the server is closing the connection.
fn read_reply(replies: &mut impl BufRead) -> io::Result<(String, bool)> {
    let head = replies.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = head.collect::<io::Result<Vec<_>>>()?;
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    replies.take(length.ok_or(io::ErrorKind::UnexpectedEof)?).read_to_string(&mut body)?;
    Ok((body, head.iter().any(|line| line == "connection: close")))
}

/// Returns how many requests were answered, and how many of them after the signal had arrived.
fn stop_under_load(seed: u64) -> (usize, usize) {
    let mut random = Pcg32::seed_from_u64(seed);
    let record = tempfile::NamedTempFile::new().unwrap();
    let mut server = command("http-server 127.0.0.1:0 --allow-net loopback --record");
    let mut server = server.arg(record.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut greeting = String::new();
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
    let address = greeting.trim().strip_prefix("listening on ").unwrap().parse().unwrap();

    let signalled = &AtomicBool::new(false);
    let attempts: Vec<_> = thread::scope(|scope| {
        let start = |number| {
            let client =
                Client { number, random: Pcg32::from_rng(&mut random), signalled, attempts: Vec::new() };
            let stream = TcpStream::connect(address).unwrap();
            scope.spawn(move || client.run(stream, address))
        };
        let clients: Vec<_> = (0..CLIENTS).map(start).collect();
        thread::sleep(Duration::from_micros(random.next_u64() % 80_000));
        signalled.store(true, Ordering::SeqCst);
        kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });

    let ran = Ran::new(server.wait_with_output().unwrap(), record.path());
    assert_eq!((ran.status(), ran.ending().lost_count), (0, 0), "seed {seed}: {}", ran.stderr);
    assert_eq!(ran.stdout, "stopped after SIGTERM\n");
    let read: HashSet<_> = (ran.events.iter())
        .filter_map(|event| match &event.kind {
            Kind::TaskStarted(task) => Some(&task.label),
            _ => None,
        })
        .collect();
    for attempt in &attempts {
        let is_due = attempt.owed || read.contains(&attempt.label);
        assert!(attempt.answered || !is_due, "seed {seed} lost {attempt:?}");
    }
    let in_drain = ran.events.iter().skip_while(|event| !matches!(event.kind, Kind::Draining { .. }));
    (
        attempts.iter().filter(|attempt| attempt.answered).count(),
        in_drain.filter(|event| matches!(event.kind, Kind::TaskFinished(_))).count(),
    )
}

#[test]
fn a_hundred_sigterms_lose_no_request() {
    const LANES: u64 = 4;
    // The first run fills the compile cache for the rest.
    let mut counts = vec![stop_under_load(0)];
    thread::scope(|scope| {
        let lane = |first| {
            scope.spawn(move || Vec::from_iter((first..STOPS).step_by(LANES as _).map(stop_under_load)))
        };
        let lanes: Vec<_> = (1..=LANES).map(lane).collect();
        counts.extend(lanes.into_iter().flat_map(|lane| lane.join().unwrap()));
    });
    let (answered, in_drain) = counts.iter().fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1));
    println!("{} stops, {answered} requests answered, {in_drain} of them in a drain", counts.len());
    assert!(in_drain >= counts.len(), "the signals found too little in flight: {in_drain} requests");
}
