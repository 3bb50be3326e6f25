//! Finds where a request or reply ends, keeping only what the record needs of it.

use httparse::{EMPTY_HEADER, Header, Status};

use crate::scenario::Size;
use crate::scenario::peer::{Client, Dialogue, MAX_MESSAGE, Server};

/// The longest HTTP head, chunk header or trailer line.
const MAX_HEAD: Size = Size(16 << 10);
const MAX_HEADERS: usize = 100;
const EXCERPT_BYTES: usize = 1024;

/// Why some bytes are not a message.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Malformed {
    #[error("not HTTP/1.1: {0}")]
    Head(httparse::Error),
    #[error("a head or chunk header is longer than {MAX_HEAD}")]
    HeadTooLong,
    #[error("longer than {MAX_MESSAGE}")]
    TooLong,
    #[error("the length of the body is unclear")]
    Length,
    #[error("a chunk is badly framed")]
    Chunk,
}

/// Reads one message, from pieces of any size.
#[derive(Debug)]
pub(super) struct Reader {
    next: Part,
    /// The method and path of an HTTP request.
    pub(super) request_line: Option<(String, String)>,
    /// The status of an HTTP response.
    pub(super) status: Option<u16>,
    /// Whether another message may follow on the same connection.
    pub(super) keep_alive: bool,
    /// How many bytes of the message have been consumed, framing included.
    pub(super) consumed: u64,
    excerpt: Vec<u8>,
}

#[derive(Debug)]
enum Part {
    RequestHead,
    ResponseHead { head_only: bool },
    Bytes(u64),
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailer,
    Until(Box<[u8]>),
    UntilClose,
    Done,
}

impl Reader {
    /// A reader for the reply to one of a client's requests.
    pub(super) fn of_reply(client: &Client) -> Self {
        let http = client.http.as_ref().map(|line| Part::ResponseHead { head_only: line.method == "HEAD" });
        Self::new(http, &client.dialogue())
    }

    /// A reader for a request to a server.
    pub(super) fn of_request(server: &Server) -> Self {
        Self::new(server.http.map(|_| Part::RequestHead), &server.dialogue())
    }

    fn new(http: Option<Part>, dialogue: &Dialogue<'_>) -> Self {
        let next = http.unwrap_or_else(|| match dialogue.until_bytes {
            Some(size) => Part::Bytes(size.0.max(1)),
            None if dialogue.until_close => Part::UntilClose,
            None => {
                Part::Until(dialogue.until.filter(|text| !text.is_empty()).unwrap_or("\n").as_bytes().into())
            }
        });
        Self { next, request_line: None, status: None, keep_alive: true, consumed: 0, excerpt: Vec::new() }
    }

    /// Takes what it can from the front of `input`, and says whether the message is now whole.
    pub(super) fn feed(&mut self, input: &mut Vec<u8>) -> Result<bool, Malformed> {
        let mut used = 0;
        while let count @ 1.. = self.step(&input[used..])? {
            used += count;
        }
        input.drain(..used);
        self.consumed += used as u64;
        if self.consumed > MAX_MESSAGE.0 {
            return Err(Malformed::TooLong);
        }
        Ok(matches!(self.next, Part::Done))
    }

    /// Whether the end of the stream is where this message should end.
    pub(super) fn ends_at_close(&self) -> bool {
        matches!(self.next, Part::UntilClose)
    }

    /// The start of the body, or of a raw message without its delimiter.
    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.excerpt).into_owned()
    }

    /// Consumes some of the next part and returns how much, which is 0 if more input is needed.
    fn step(&mut self, input: &[u8]) -> Result<usize, Malformed> {
        match self.next {
            _ if input.is_empty() => Ok(0),
            Part::Done => Ok(0),
            Part::RequestHead => self.whole_part(input, Self::request_head),
            Part::ResponseHead { head_only } => {
                self.whole_part(input, |this, input| this.response_head(input, head_only))
            }
            Part::ChunkSize => self.whole_part(input, Self::chunk_size),
            Part::ChunkEnd | Part::Trailer => self.whole_part(input, Self::line_after_chunk),
            Part::Bytes(left) => Ok(self.counted(input, left, Part::Bytes, Part::Done)),
            Part::Chunk(left) => Ok(self.counted(input, left, Part::Chunk, Part::ChunkEnd)),
            Part::UntilClose => Ok(self.keep(input)),
            Part::Until(ref delimiter) => {
                let length = delimiter.len();
                Ok(match input.windows(length).position(|window| window == &**delimiter) {
                    Some(end) => {
                        self.next = Part::Done;
                        self.keep(&input[..end]) + length
                    }
                    // The last few bytes may turn out to be the start of the delimiter.
                    None => self.keep(&input[..input.len().saturating_sub(length - 1)]),
                })
            }
        }
    }

    /// Parses a part that has to be buffered whole, and so has to be short.
    fn whole_part(
        &mut self,
        input: &[u8],
        parse: impl FnOnce(&mut Self, &[u8]) -> Result<usize, Malformed>,
    ) -> Result<usize, Malformed> {
        let limit = MAX_HEAD.0 as usize;
        match parse(self, &input[..input.len().min(limit)])? {
            0 if input.len() >= limit => Err(Malformed::HeadTooLong),
            used => Ok(used),
        }
    }

    fn request_head(&mut self, input: &[u8]) -> Result<usize, Malformed> {
        let mut headers = [EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let Status::Complete(used) = request.parse(input).map_err(Malformed::Head)? else { return Ok(0) };
        self.request_line = request.method.map(Into::into).zip(request.path.map(Into::into));
        self.keep_alive = keeps_alive(request.version, request.headers);
        self.next = match body(request.headers)? {
            Some(Part::UntilClose) => return Err(Malformed::Length),
            body => body.unwrap_or(Part::Done),
        };
        Ok(used)
    }

    fn response_head(&mut self, input: &[u8], head_only: bool) -> Result<usize, Malformed> {
        let mut headers = [EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        let Status::Complete(used) = response.parse(input).map_err(Malformed::Head)? else { return Ok(0) };
        self.next = match response.code {
            // Only an interim response: the real one follows.
            Some(100 | 102..200) => return Ok(used),
            Some(101 | 204 | 304) => Part::Done,
            _ if head_only => Part::Done,
            _ => body(response.headers)?.unwrap_or(Part::UntilClose),
        };
        self.status = response.code;
        self.keep_alive = response.code != Some(101) && keeps_alive(response.version, response.headers);
        Ok(used)
    }

    fn chunk_size(&mut self, input: &[u8]) -> Result<usize, Malformed> {
        // The parser would take a line with no digits for the last chunk.
        if !input.first().is_some_and(u8::is_ascii_hexdigit) {
            return Err(Malformed::Chunk);
        }
        let Status::Complete((used, size)) =
            httparse::parse_chunk_size(input).map_err(|_| Malformed::Chunk)?
        else {
            return Ok(0);
        };
        self.next = if size == 0 { Part::Trailer } else { Part::Chunk(size) };
        Ok(used)
    }

    fn line_after_chunk(&mut self, input: &[u8]) -> Result<usize, Malformed> {
        let Some(length) = input.windows(2).position(|window| window == b"\r\n") else { return Ok(0) };
        self.next = match (&self.next, length) {
            (Part::ChunkEnd, 0) => Part::ChunkSize,
            (Part::ChunkEnd, _) => return Err(Malformed::Chunk),
            (_, 0) => Part::Done,
            _ => Part::Trailer,
        };
        Ok(length + 2)
    }

    fn counted(&mut self, input: &[u8], left: u64, unfinished: fn(u64) -> Part, finished: Part) -> usize {
        let count = left.min(input.len() as u64);
        self.next = if count == left { finished } else { unfinished(left - count) };
        self.keep(&input[..count as usize])
    }

    /// Consumes content, and returns its length.
    fn keep(&mut self, content: &[u8]) -> usize {
        self.excerpt.extend(content.iter().take(EXCERPT_BYTES - self.excerpt.len()));
        content.len()
    }
}

/// How the headers frame the body, if they do. The rules are those of RFC 9112, section 6.3.
fn body(headers: &[Header<'_>]) -> Result<Option<Part>, Malformed> {
    if let Some(coding) = values(headers, "transfer-encoding").last() {
        return Ok(Some(if coding.eq_ignore_ascii_case(b"chunked") {
            Part::ChunkSize
        } else {
            Part::UntilClose
        }));
    }
    let mut lengths = values(headers, "content-length");
    let Some(first) = lengths.next() else { return Ok(None) };
    if !first.iter().all(u8::is_ascii_digit) || lengths.any(|other| other != first) {
        return Err(Malformed::Length);
    }
    match String::from_utf8_lossy(first).parse().map_err(|_| Malformed::Length)? {
        0 => Ok(Some(Part::Done)),
        length => Ok(Some(Part::Bytes(length))),
    }
}

fn keeps_alive(minor_version: Option<u8>, headers: &[Header<'_>]) -> bool {
    let says = |word: &[u8]| values(headers, "connection").any(|value| value.eq_ignore_ascii_case(word));
    !says(b"close") && (minor_version == Some(1) || says(b"keep-alive"))
}

/// The comma-separated values of every header with this name.
fn values<'a>(headers: &'a [Header<'_>], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let named = headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
    named.flat_map(|header| header.value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}
