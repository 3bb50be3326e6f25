//! Where replies end, however they are split.

use super::client;
use crate::peer::reader::{Malformed, Reader};

/// The status, text and keep-alive of a whole reply, and what followed it.
type Reply = (Option<u16>, String, bool, String);

fn read(lines: &str, input: &str) -> Result<Option<Reply>, Malformed> {
    let in_pieces_of = |size| {
        let (mut reader, mut inbox, mut whole) = (Reader::of_reply(&client(lines)), Vec::new(), false);
        for piece in input.as_bytes().chunks(size) {
            inbox.extend(piece);
            whole = reader.feed(&mut inbox)? || reader.ends_at_close();
        }
        Ok(whole
            .then(|| (reader.status, reader.text(), reader.keep_alive, String::from_utf8(inbox).unwrap())))
    };
    let at_once = in_pieces_of(input.len());
    for size in [1, 2, 7] {
        assert_eq!(in_pieces_of(size.max(input.len() / 200)), at_once);
    }
    at_once
}

fn http(input: &str) -> Result<Option<Reply>, Malformed> {
    read("http = '/'", &input.replace('|', "\r\n"))
}

#[test]
fn http_bodies_end_where_their_framing_says() {
    for (input, status, text, keep_alive, rest) in [
        ("HTTP/1.1 200 OK|Content-Length: 2||hi!", 200, "hi", true, "!"),
        ("HTTP/1.1 200 OK|transfer-encoding: Chunked||2;x=y|hi|1|!|0|A: b||?", 200, "hi!", true, "?"),
        ("HTTP/1.0 200 OK||to the end", 200, "to the end", false, ""),
        ("HTTP/1.0 200 OK|Connection: keep-alive|Content-Length: 0||", 200, "", true, ""),
        ("HTTP/1.1 100 Continue||HTTP/1.1 204 No Content|Connection: x, close||", 204, "", false, ""),
        ("HTTP/1.1 304 Not Modified|Content-Length: 9||", 304, "", true, ""),
        ("HTTP/1.1 101 Switching Protocols||?", 101, "", false, "?"),
    ] {
        assert_eq!(http(input), Ok(Some((Some(status), text.into(), keep_alive, rest.into()))), "{input}");
    }
    assert_eq!(http("HTTP/1.1 200 OK|Content-Length: 3||hi"), Ok(None));
    assert_eq!(http("HTTP/1.1 200 OK|Transfer-Encoding: chunked||2|hi|0|"), Ok(None));
}

#[test]
fn bad_framing_is_malformed() {
    for (rest, expected) in [
        ("Content-Length: +1||x", Malformed::Length),
        ("Content-Length: 1|Content-Length: 2||xy", Malformed::Length),
        ("Content-Length: 99999999999999999999||", Malformed::Length),
        ("Transfer-Encoding: chunked|||", Malformed::Chunk),
        ("Transfer-Encoding: chunked||1|xy|", Malformed::Chunk),
        (&format!("A: {}||", "a".repeat(20_000)), Malformed::HeadTooLong),
    ] {
        assert_eq!(http(&format!("HTTP/1.1 200 OK|{rest}")), Err(expected));
    }
}

#[test]
fn a_delimiter_is_found_across_pieces() {
    let reply = read("raw = 'x'; until = 'END'", "an EN, then END.");
    assert_eq!(reply, Ok(Some((None, "an EN, then ".into(), true, ".".into()))));
}

#[test]
fn an_endless_reply_is_cut_off_and_little_of_it_is_kept() {
    let mut reader = Reader::of_reply(&client("raw = 'x'; until-close = true"));
    let failure = (0..100).find_map(|_| reader.feed(&mut vec![b'x'; 1 << 20]).err());
    assert_eq!((failure, reader.text().len()), (Some(Malformed::TooLong), 1024));
}
