//! A request's head, and what it says about the body and the connection.

use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HeaderName, TRANSFER_ENCODING};
use http::{HeaderMap, StatusCode, Version};

use super::Request;

pub(super) const MAX_HEADERS: usize = 100;

/// How a request's body ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    Length(usize),
    Chunked,
}

/// A request with no body yet, and the length of its head, if `bytes` hold all of that.
pub(super) fn parse(bytes: &[u8]) -> Result<Option<(Request, usize)>, StatusCode> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let length = match head.parse(bytes) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) => return Ok(None),
        Err(httparse::Error::TooManyHeaders) => return Err(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE),
        Err(_) => return Err(StatusCode::BAD_REQUEST),
    };
    let line = http::Request::builder()
        .method(head.method.unwrap_or_default())
        .uri(head.path.unwrap_or_default())
        .version(if head.version == Some(0) { Version::HTTP_10 } else { Version::HTTP_11 });
    let request = head.headers.iter().fold(line, |request, header| request.header(header.name, header.value));
    request.body(Vec::new()).map(|request| Some((request, length))).map_err(|_| StatusCode::BAD_REQUEST)
}

/// Refuses every head that a proxy in front could frame differently.
pub(super) fn framing(request: &Request) -> Result<Framing, StatusCode> {
    let values =
        |name| request.headers().get_all(name).iter().map(|value| value.as_bytes()).collect::<Vec<_>>();
    match (&values(TRANSFER_ENCODING)[..], &values(CONTENT_LENGTH)[..]) {
        ([], []) => Ok(Framing::Length(0)),
        ([], [digits]) if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => {
            let length = String::from_utf8_lossy(digits).parse();
            length.map(Framing::Length).map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)
        }
        ([coding], []) if request.version() == Version::HTTP_11 => {
            match coding.eq_ignore_ascii_case(b"chunked") {
                true => Ok(Framing::Chunked),
                false => Err(StatusCode::NOT_IMPLEMENTED),
            }
        }
        _ => Err(StatusCode::BAD_REQUEST),
    }
}

pub(super) fn expects_continue(request: &Request) -> bool {
    request.version() == Version::HTTP_11 && has_token(request.headers(), EXPECT, "100-continue")
}

pub(super) fn allows_reuse(request: &Request) -> bool {
    request.version() == Version::HTTP_11 && !asks_to_close(request.headers())
}

pub(super) fn asks_to_close(headers: &HeaderMap) -> bool {
    has_token(headers, CONNECTION, "close")
}

fn has_token(headers: &HeaderMap, name: HeaderName, token: &str) -> bool {
    let mut tokens =
        headers.get_all(name).iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    tokens.any(|found| found.trim_ascii().eq_ignore_ascii_case(token.as_bytes()))
}
