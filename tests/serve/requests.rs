//! Reuse, limits, failing handlers and outgoing requests.

use std::io::{BufReader, ErrorKind, Write};
use std::net::TcpListener;

use super::{Served, ok, read_through};
use crate::support::{assert_refused, guest, winddown};

#[test]
fn only_a_guest_with_hooks_keeps_its_instances() {
    for (line, counts) in [
        ("handler", ["1", "2", "3"]),
        ("plain-handler", ["1", "1", "1"]),
        ("plain-handler --max-instance-reuse-count 2", ["1", "2", "1"]),
    ] {
        let server = Served::start(&format!("{line} --max-concurrency 1"));
        let mut client = server.connect();
        assert_eq!(counts.map(|_| client.ask("/count").response()), counts.map(ok), "{line}");
    }
}

#[test]
fn bodies_stream_both_ways() {
    let server = Served::start("plain-handler");
    let mut client = server.connect();
    client.send("POST /echo HTTP/1.1\r\nhost: test\r\ncontent-length: 8\r\n\r\nping");
    read_through(&mut client.0, "ping");
    read_through(&mut client.send("pong").0, "pong\r\n0\r\n\r\n");
}

#[test]
fn a_spinning_handler_holds_up_no_other_and_is_killed_at_its_deadline() {
    let mut server = Served::start("handler --request-timeout none");
    let threads = std::thread::available_parallelism().unwrap().get().min(16);
    let _spinning: Vec<_> = (0..=threads).map(|_| server.begin("/before/spin")).collect();
    assert_eq!(server.get("/"), ok("hello"));

    let mut server = Served::start("handler --request-timeout 500ms");
    assert_eq!(server.get("/before/spin").0, 504);
    read_through(&mut server.stderr, "a call ran out of time");
}

#[test]
fn a_failing_handler_gives_an_error_or_a_body_that_is_visibly_cut() {
    let mut server = Served::start("handler");
    assert_eq!(["/before/trap", "/silent"].map(|path| server.get(path).0), [500, 500]);
    read_through(&mut server.stderr, "gave no response");
    assert_eq!(server.get("/"), ok("hello"));

    let mut server = Served::start("handler --grace 50ms");
    let mut client = server.begin("/during/sleep");
    read_through(&mut client.0, "first \r\n");
    server.stop();
    assert_eq!(client.rest(), "");
}

#[test]
fn under_http_1_0_only_a_whole_body_ends_in_an_orderly_close() {
    let server = Served::start("handler --request-timeout 1s");
    assert!(server.connect().send("GET / HTTP/1.0\r\nhost: test\r\n\r\n").rest().ends_with("hello"));
    let mut client = server.connect();
    client.send("GET /during/sleep HTTP/1.0\r\nhost: test\r\n\r\n");
    assert_eq!(std::io::read_to_string(client.0).unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[test]
fn a_response_reaches_a_client_whose_upload_was_not_read() {
    let server = Served::start("handler");
    let body = "x".repeat(32 << 20);
    let request = format!("POST / HTTP/1.1\r\nhost: test\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    assert_eq!(server.connect().send(&request).response(), ok("hello"));
}

#[test]
fn a_handler_that_meets_a_limit_fails_alone() {
    let mut server = Served::start("handler --max-memory 16MiB --max-handles 1000");
    let mut bystander = server.begin("/before/await-file=/data/go");
    for (hoard, flag) in [("memory", "--max-memory 16MiB"), ("fields", "--max-handles 1000")] {
        assert_eq!(server.get(&format!("/before/hoard={hoard}")).0, 500);
        read_through(&mut server.stderr, flag);
    }
    server.release();
    assert_eq!([bystander.response(), server.get("/")], [ok("done"), ok("hello")]);
}

#[test]
fn a_client_that_leaves_does_not_kill_its_instance() {
    let mut server = Served::start("handler --max-concurrency 1");
    assert_eq!(server.get("/count"), ok("1"));
    drop(server.begin("/during/await-file=/data/go"));
    server.release();
    assert_eq!(server.get("/count"), ok("2"));
}

#[test]
fn heads_concurrency_and_silence_are_limited() {
    let mut server = Served::start("handler --max-header-size 1KiB --max-concurrency 1 --max-queue 0");
    assert_eq!(
        server.connect().send(&format!("GET / HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(2000))).response().0,
        431
    );
    assert_eq!(server.connect().send("GET / HTTP/1.1\r\n\r\n").response().0, 400);
    let mut busy = server.begin("/before/await-file=/data/go");
    assert_eq!(server.get("/").0, 503);
    server.release();
    assert_eq!(busy.response(), ok("done"));

    assert_eq!(Served::start("handler --idle-timeout 50ms").connect().rest(), "");
}

#[test]
fn requests_go_out_only_to_allowed_hosts() {
    let [allowed, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [allowed_at, other_at] = [&allowed, &other].map(|listener| listener.local_addr().unwrap());
    let mut server = Served::start(&format!("plain-handler --allow-http {allowed_at}"));

    let mut client = server.connect();
    client.ask(&format!("/http/{allowed_at}"));
    let mut upstream = BufReader::new(allowed.accept().unwrap().0);
    assert!(read_through(&mut upstream, "\r\n\r\n").starts_with("GET /fetched HTTP/1.1\r\n"));
    upstream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi").unwrap();
    assert_eq!(client.response(), ok("hi"));

    for (path, message) in [
        (format!("/http/{other_at}"), format!("allow it with --allow-http {other_at}")),
        (format!("/http/{allowed_at}@{other_at}"), "was denied".into()),
        (format!("/https/{allowed_at}"), "HTTPS is not supported".into()),
    ] {
        assert_eq!(server.get(&path), ok("ErrorCode::HttpRequestDenied"));
        read_through(&mut server.stderr, &message);
    }
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
}

#[test]
fn an_empty_path_goes_out_as_a_slash() {
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = upstream.local_addr().unwrap();
    let server = Served::start(&format!("plain-handler --allow-http {address}"));
    let mut client = server.connect();
    client.ask(&format!("/pathless/{address}"));
    assert_eq!(read_through(&mut BufReader::new(upstream.accept().unwrap().0), "\n"), "GET / HTTP/1.1\r\n");
}

#[test]
fn a_body_that_stalls_meets_the_guests_between_bytes_timeout() {
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = upstream.local_addr().unwrap();
    let server = Served::start(&format!("plain-handler --allow-http {address}"));

    let mut client = server.connect();
    client.ask(&format!("/impatient/{address}"));
    let mut upstream = BufReader::new(upstream.accept().unwrap().0);
    read_through(&mut upstream, "\r\n\r\n");
    upstream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nsome ").unwrap();
    assert_eq!(client.response(), ok("some Some(ErrorCode::ConnectionReadTimeout)"));
}

#[test]
fn what_cannot_be_served_is_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let in_use = format!("--addr {}", taken.local_addr().unwrap());
    for (name, flags, words) in [
        ("plugin", "--addr 127.0.0.1:0", "exports no `wasi:http/incoming-handler`"),
        ("handler", "--addr 127.0.0.1:0 --watchdog 1s", "`watchdog` is for runs"),
        ("handler", "--addr 127.0.0.1:0 --ready-path ready", "such as /ready"),
        ("handler", "--addr 127.0.0.1:0 --allow-http http://example.test", "is not a host"),
        ("handler", &in_use, "choose another --addr"),
    ] {
        assert_refused(winddown().arg("serve").arg(guest(name)).args(flags.split(' ')), &[words]);
    }
}
