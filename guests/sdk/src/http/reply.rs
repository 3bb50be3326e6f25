//! Responses as bytes.

use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{Method, StatusCode};

use super::{Response, text};

pub(super) const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

/// A response that says only what its status means.
pub(super) fn of_status(status: StatusCode) -> Response {
    text(status, format!("{status}\n"))
}

/// One buffer for head and body, since a second small write would wait for the first to be acknowledged.
pub(super) fn encode(response: &Response, method: &Method, is_last: bool) -> Vec<u8> {
    let status = response.status();
    let reason = status.canonical_reason().unwrap_or_default();
    let mut bytes = format!("HTTP/1.1 {} {reason}\r\n", status.as_str()).into_bytes();

    let is_the_servers = |name| [CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].contains(name);
    for (name, value) in response.headers().iter().filter(|(name, _)| !is_the_servers(*name)) {
        bytes.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    let has_body =
        !status.is_informational() && ![StatusCode::NO_CONTENT, StatusCode::NOT_MODIFIED].contains(&status);
    if has_body {
        bytes.extend(format!("content-length: {}\r\n", response.body().len()).bytes());
    }
    if is_last {
        bytes.extend(b"connection: close\r\n");
    }
    bytes.extend(b"\r\n");
    if has_body && method != Method::HEAD {
        bytes.extend(response.body());
    }
    bytes
}
