//! Draining and replacing a server.

use std::fs::File;
use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;

use rustix::process::Signal;
use winddown::record::Kind;
use winddown::report::Timeline;

use super::{Served, ok, read_through};
use crate::support::{events, file, guest, outwait_echoes};

#[test]
fn a_stop_answers_all_that_had_begun_and_closes_the_rest() {
    let record = file("");
    let mut server = Served::start(&format!("handler --grace 1h --record {}", record.display()));
    let mut handling = server.begin("/before/await-file=/data/go");
    let mut streaming = server.begin("/during/await-file=/data/go");
    let (mut idle, mut silent, mut arriving) = (server.connect(), server.connect(), server.connect());
    assert_eq!(idle.ask("/").response(), ok("hello"));
    assert_eq!(arriving.ask("/").response(), ok("hello"));
    arriving.send("GET / HT");

    server.stop();
    assert_eq!((idle.rest(), silent.rest()), (String::new(), String::new()));
    assert!(TcpStream::connect(&server.address).is_err());
    let last = arriving.send("TP/1.1\r\nhost: test\r\n\r\n").rest();
    assert!(last.contains("connection: close") && last.contains("hello"), "{last}");
    server.release();
    assert_eq!((handling.response(), streaming.response()), (ok("done"), ok("first second")));

    let (status, stdout) = server.finish();
    let ended = events(&record).iter().filter(|event| matches!(event.kind, Kind::Ended(_))).count();
    assert!(status == 0 && ended >= 3, "{status}, {ended}");
    assert_eq!(stdout.matches("shutdown on Signal::Terminate").count(), ended);
}

#[test]
fn the_ready_path_fails_first_and_a_second_interrupt_kills() {
    let mut server = Served::start("handler --ready-path /ready --stop-delay 1h");
    assert_eq!(server.get("/ready").0, 200);
    server.signal(Signal::INT, "is stopping on INT\n");
    while server.get("/ready").0 != 503 {}
    assert_eq!(server.get("/"), ok("hello"));
    outwait_echoes();
    server.signal(Signal::INT, "");
    assert_eq!(server.finish().0, 137);
}

#[test]
fn a_handler_that_outlasts_the_grace_is_killed_and_the_other_instances_still_shut_down() {
    let mut server = Served::start("handler --grace 2s");
    let mut stuck = server.begin("/before/sleep");
    assert_eq!(server.get("/"), ok("hello"));
    server.stop();
    assert_eq!(stuck.response().0, 503);
    assert_eq!(server.finish(), (137, "shutdown on Signal::Terminate\n".into()));
}

#[test]
fn a_start_that_hangs_does_not_outlast_a_stop() {
    let mut server = Served::start("handler --env ON_START=sleep --start-timeout 1h --grace 20ms");
    server.signal(Signal::TERM, "");
    assert_eq!(server.finish().0, 137);
}

#[test]
fn hangup_replaces_the_guest_from_its_file_unless_that_is_broken() {
    let wasm = |name| std::fs::read(guest(name)).unwrap();
    let deployed = file(wasm("handler"));
    let mut server = Served::start_file(&deployed, "--grace 1h --max-concurrency 1");
    let mut client = server.connect();
    assert_eq!(client.ask("/count").response(), ok("1"));

    std::fs::write(&deployed, &wasm("plain-handler")[..1000]).unwrap();
    server.signal(Signal::HUP, "was not replaced");
    assert_eq!(client.ask("/count").response(), ok("2"));

    let mut in_flight = server.begin("/during/await-file=/data/go");
    std::fs::write(&deployed, wasm("plain-handler")).unwrap();
    server.signal(Signal::HUP, "was replaced");
    assert_eq!([(); 2].map(|()| client.ask("/count").response()), [ok("1"), ok("1")]);
    server.release();
    assert_eq!(in_flight.response(), ok("first second"));
    read_through(&mut server.stdout, "shutdown as replaced");
}

#[test]
fn a_first_interrupt_does_not_cut_short_a_stop_by_another_signal() {
    let mut server = Served::start("handler --stop-delay 500ms");
    server.signal(Signal::TERM, "is stopping on TERM\n");
    server.signal(Signal::INT, "");
    assert_eq!(server.finish().0, 0);
}

#[test]
fn a_record_tells_instances_apart_and_its_lane_runs_while_any_does() {
    let record = file("");
    let mut server = Served::start(&format!("handler --grace 1h --record {}", record.display()));
    let mut slow = server.begin("/before/await-file=/data/go");
    assert_eq!(server.get("/"), ok("hello"));
    server.signal(Signal::HUP, "was replaced");
    server.release();
    assert_eq!(slow.response(), ok("done"));
    server.stop();
    assert_eq!(server.finish().0, 0);

    let events = events(&record);
    assert!(events.iter().any(|event| event.kind == Kind::Replaced && event.instance == Some(1)));
    let lanes = anstream::adapter::strip_str(&Timeline::from_iter(&events).render_lanes()).to_string();
    let lane = lanes.lines().find(|line| line.ends_with(" exit 0")).expect(&lanes);
    assert_eq!(lane.split_whitespace().count(), ["name", "track", "exit", "0"].len(), "{lanes}");
}

#[test]
fn a_server_whose_stdout_is_closed_stops() {
    let mut server = Served::start("handler");
    server.stdout = BufReader::new(OwnedFd::from(File::open("/dev/null").unwrap()).into());
    assert_eq!(server.get("/before/words").0, 500);
    assert_eq!(server.finish().0, 141);
}

#[test]
fn an_upload_that_was_answered_and_goes_on_does_not_fail_the_drain() {
    let mut server = Served::start("plain-handler --grace 500ms");
    let mut client = server.connect();
    client.send("POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 1000000\r\n\r\n");
    assert_eq!(client.response(), ok("hello"));
    server.stop();
    while client.0.get_mut().write_all(b"x").is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert_eq!(server.finish().0, 0);
}
