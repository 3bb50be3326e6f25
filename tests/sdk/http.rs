//! The SDK's HTTP server, byte for byte. The fixture echoes bodies of up to 16 bytes.

use super::{cases, drain_time, replies, simulate_with};

/// A client that sends `text` as it is, and reads until the server closes.
fn raw(text: &str) -> String {
    format!("raw = {text:?}; until-close = true")
}

/// What a server that is stopped after 100 ms says to each of `requests`, each on its own connection.
#[track_caller]
fn exchange(requests: &[&str]) -> Vec<String> {
    let clients: Vec<_> = requests.iter().map(|request| raw(request)).collect();
    let clients: Vec<_> = clients.iter().map(String::as_str).collect();
    let ran = simulate_with(&clients, "drain serve --send TERM@100ms");
    assert_eq!((ran.status(), ran.ending().lost_count), (0, 0), "{}", ran.stderr);
    replies(&ran)
}

fn ok(length: usize, closes: bool, body: &str) -> String {
    let close = if closes { "connection: close\r\n" } else { "" };
    let kind = "content-type: text/plain; charset=utf-8";
    format!("HTTP/1.1 200 OK\r\n{kind}\r\ncontent-length: {length}\r\n{close}\r\n{body}")
}

#[test]
fn requests_are_framed() {
    let (requests, expected): (Vec<_>, Vec<_>) = [
        ("PUT / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi\r\n", ok(2, false, "hi")),
        ("HEAD / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", ok(2, false, "")),
        ("GET / HTTP/1.0\r\n\r\n", ok(0, true, "")),
        ("GET / HTTP/1.1\r\nConnection: TE,Close\r\n\r\n", ok(0, true, "")),
        (
            "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n1\r\nc\r\n0\r\nT: v\r\n\r\n",
            ok(3, false, "abc"),
        ),
        (
            "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\nx",
            format!("HTTP/1.1 100 Continue\r\n\r\n{}", ok(1, false, "x")),
        ),
    ]
    .into_iter()
    .unzip();
    assert_eq!(exchange(&requests), expected);
}

#[test]
fn a_drain_answers_pipelined_requests_and_closes_after_the_last() {
    let replies = exchange(&["GET /slow HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n"]);
    assert_eq!(replies, [ok(0, false, "") + &ok(0, true, "")]);
}

#[test]
fn bad_requests_are_refused_and_are_no_fault() {
    let put = |rest: &str| format!("PUT / HTTP/1.1\r\n{rest}");
    let chunked = |body: &str| put(&format!("Transfer-Encoding: chunked\r\n\r\n{body}"));
    for (request, status) in [
        ("not HTTP at all\r\n\r\n".into(), 400),
        (put("Content-Length: +1\r\n\r\nx"), 400),
        (put("Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx"), 400),
        (put("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), 400),
        (put("Transfer-Encoding: gzip\r\n\r\n"), 501),
        (put("Content-Length: 17\r\nExpect: 100-continue\r\n\r\n"), 413),
        (put("Content-Length: 99999999999999999999999\r\n\r\n"), 413),
        (put("Content-Length: 5\r\n\r\nab"), 408),
        (put(&"A: b\r\n".repeat(101)), 431),
        (put(&format!("A: {}\r\n\r\n", "b".repeat(20_000))), 431),
        (chunked("\r\n\r\n"), 400),
        (chunked("1\r\nxyz"), 400),
        (chunked("1\r\nx\r\nffffffffffffffff\r\n"), 413),
    ] {
        let replies = exchange(&[&request]);
        assert!(replies[0].starts_with(&format!("HTTP/1.1 {status} ")), "{request:.80}: {replies:?}");
    }
}

/// The guest's own client asks for more than the network buffers, and sends again before it reads.
#[test]
fn late_bytes_do_not_make_a_drain_spin() {
    for requests in ["/slow?300000", "/slow?300000,/", "/slow,/slow?300000"] {
        let [quiet, noisy] = ["", "crlf,"].map(|late| {
            let line = format!("drain serve call={requests},600,{late}900 --send TERM@100ms");
            let ran = simulate_with(&[], &line);
            assert_eq!(ran.status(), 0, "{}", ran.stderr);
            ran.ending().drain.unwrap().fuel.unwrap()
        });
        assert!(noisy < quiet * 2, "{requests}: {quiet} fuel, but {noisy} with late bytes");
    }
}

/// A real reset destroys the unsent part of a reply. A simulated one only fails the client's next write.
#[test]
fn late_requests_do_not_reset_a_reply_on_its_way() {
    for (actions, statuses) in
        [("/slow?100000,600", "200\n"), ("/?100000,200", "200\n"), ("/slow,/,600", "200\n200\n")]
    {
        let ran = simulate_with(&[], &format!("drain serve call={actions},/,10,/ --send TERM@100ms"));
        assert_eq!(ran.status(), 0, "{actions}: {}", ran.stderr);
        assert!(ran.stdout.ends_with(&format!("request-done\n{statuses}")), "{actions}: {}", ran.stdout);
    }
}

/// The client starts at 10 ms in a wstd task, which no drain waits for. With a long pause it never closes.
#[test]
fn a_close_waits_only_for_a_reply_at_risk_and_not_for_long() {
    for (actions, signal, milliseconds) in [
        ("/slow,60000", "110ms", 400..410),
        ("/slow?100000,60000", "110ms", 1400..1410),
        ("/slow?100000", "110ms", 400..450),
        ("/?100000,60000", "2s", 20..25),
    ] {
        let ran = simulate_with(&[], &format!("drain serve in-wstd call={actions} --send TERM@{signal}"));
        assert_eq!(ran.status(), 0, "{actions}: {}", ran.stderr);
        let time = drain_time(&ran);
        assert!(milliseconds.contains(&time.as_millis()), "{actions}: {time:?}");
    }
}

cases! {
    an_aborted_request_does_not_hold_up_a_drain: ["http = '/slow'; reset-after = 0"] "drain serve --send TERM@1s"
        => "request-start → request-done → [TERM] → draining(SIGTERM) → 0" ["aborted"];
    a_stalled_request_times_out: ["http = '/'; stall-after = 5"] "drain serve --send TERM@31s"
        => "[TERM] → draining(SIGTERM) → 0" ["408"];
    a_late_line_break_is_no_request: "drain serve call=/,10,crlf,10,crlf --send TERM@100ms"
        => "request-start → request-done → [TERM] → draining(SIGTERM) → 200 → 0";
    a_handled_error_is_only_a_500: ["http = '/throw'"] "drain on-error serve --send TERM@1s"
        => "request-start → swallowed → [TERM] → draining(SIGTERM) → 0" ["500"];
    callers_that_were_waiting_are_served: ["http = '/slow'", "http = '/'; start = '50ms'"]
        "drain serve=1 --send TERM@100ms"
        => "request-start → [TERM] → draining(SIGTERM) → request-start → request-done → request-done → 0"
        ["200", "200"];
}

#[test]
fn the_example_server_fits_in_40_lines() {
    assert!(include_str!("../../guests/examples/src/bin/http-server.rs").lines().count() <= 40);
}
