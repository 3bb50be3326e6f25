//! The bytes that peers send, and the labels that records give them.

use crate::scenario::Size;
use crate::scenario::peer::{Client, Dialogue, Server};

const MAX_LABEL_CHARS: usize = 60;

/// A client's request with this number, and its label.
pub(super) fn request(client: &Client, number: u64) -> (Vec<u8>, String) {
    let dialogue = client.dialogue();
    let Some(line) = &client.http else {
        let text = numbered(dialogue.raw, number);
        let label = label(&text);
        return (text.into_bytes(), label);
    };

    let start = numbered(Some(&line.to_string()), number);
    let mut head = format!("{start} HTTP/1.1\r\n");
    if !client.headers.keys().any(|name| name.eq_ignore_ascii_case("host")) {
        head += &format!("Host: {}\r\n", client.connect);
    }
    let body = numbered(dialogue.body, number);
    let has_body = dialogue.body.is_some() || matches!(&*line.method, "POST" | "PUT" | "PATCH");
    head += &headers(&dialogue, number, has_body.then_some(body.len()), client.keep_alive);
    ((head + &body).into_bytes(), label(&start))
}

/// A server's reply to the request with this number.
pub(super) fn reply(server: &Server, number: u64, head_only: bool, keep_alive: bool) -> Vec<u8> {
    let dialogue = server.dialogue();
    let Some(status) = server.http else { return numbered(dialogue.raw, number).into_bytes() };

    let reason = if status == 200 { "OK" } else { "Scripted" };
    let body = numbered(dialogue.body, number);
    let length = (!matches!(status, 204 | 304)).then_some(body.len());
    let headers = headers(&dialogue, number, length, keep_alive);
    format!("HTTP/1.1 {status} {reason}\r\n{headers}{}", if head_only { "" } else { &body }).into_bytes()
}

/// Cuts a message down to `limit`, and says whether that left anything out.
pub(super) fn cut(message: &mut Vec<u8>, limit: Option<Size>) -> bool {
    let length = message.len();
    message.truncate(limit.and_then(|limit| limit.0.try_into().ok()).unwrap_or(length));
    message.len() < length
}

/// The start of a message's first line, with nothing in it that a terminal would act on.
pub(super) fn label(text: &str) -> String {
    let letters = text.lines().next().unwrap_or_default().chars().take(MAX_LABEL_CHARS);
    letters.map(|letter| if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter }).collect()
}

/// The header lines, and the blank line after them.
fn headers(dialogue: &Dialogue<'_>, number: u64, length: Option<usize>, keep_alive: bool) -> String {
    let mut lines = String::new();
    for (name, value) in dialogue.headers {
        lines += &format!("{name}: {}\r\n", numbered(Some(value), number));
    }
    if let Some(length) = length {
        lines += &format!("Content-Length: {length}\r\n");
    }
    if !keep_alive {
        lines += "Connection: close\r\n";
    }
    lines + "\r\n"
}

fn numbered(template: Option<&str>, number: u64) -> String {
    template.unwrap_or_default().replace("{n}", &number.to_string())
}
