//! A handler whose paths say what to do.

use std::io::{self, Write};

use wasip2::exports::http::incoming_handler::Guest;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, IncomingRequest, OutgoingBody, OutgoingRequest, OutgoingResponse,
    RequestOptions, ResponseOutparam, Scheme, http_error_code,
};
use wasip2::io::streams::StreamError;

/// Carries out the order in a path. It is a parameter so that a handler can do without winddown's imports.
pub trait Obedient {
    fn obey(order: &str);
}

pub struct Handler<O>(O);

impl<O: Obedient> Guest for Handler<O> {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let path = request.path_with_query().unwrap_or_default();
        match path[1..].split_once('/').unwrap_or((&path[1..], "")) {
            ("count", _) => respond(out, |body| body.write_all(crate::count().to_string().as_bytes())),
            ("echo", _) => respond(out, |body| pour(request.consume().unwrap(), body)),
            ("before", order) => {
                O::obey(order);
                respond(out, |body| body.write_all(b"done"));
            }
            ("during", order) => respond(out, |body| {
                body.write_all(b"first ")?;
                O::obey(order);
                body.write_all(b"second")
            }),
            ("http", authority) => {
                respond(out, |body| fetch(&Scheme::Http, authority, "/fetched", None, body))
            }
            ("pathless", authority) => respond(out, |body| fetch(&Scheme::Http, authority, "", None, body)),
            ("impatient", authority) => respond(out, |body| {
                let options = RequestOptions::new();
                options.set_between_bytes_timeout(Some(50_000_000)).unwrap();
                fetch(&Scheme::Http, authority, "/fetched", Some(options), body)
            }),
            ("https", authority) => {
                respond(out, |body| fetch(&Scheme::Https, authority, "/fetched", None, body))
            }
            ("silent", _) => {}
            _ => respond(out, |body| body.write_all(b"hello")),
        }
    }
}

fn respond(out: ResponseOutparam, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let response = OutgoingResponse::new(Fields::new());
    let body = response.body().unwrap();
    ResponseOutparam::set(out, Ok(response));
    let written = write(&mut body.write().unwrap());
    // Otherwise the client has gone.
    if written.is_ok() {
        OutgoingBody::finish(body, None).unwrap();
    }
}

fn pour(from: IncomingBody, to: &mut dyn Write) -> io::Result<()> {
    let stream = from.stream().unwrap();
    loop {
        match stream.blocking_read(4096) {
            Ok(bytes) => to.write_all(&bytes)?,
            Err(StreamError::Closed) => return Ok(()),
            Err(StreamError::LastOperationFailed(error)) => {
                return to.write_all(format!("{:?}", http_error_code(&error)).as_bytes());
            }
        }
    }
}

fn fetch(
    scheme: &Scheme,
    authority: &str,
    path: &str,
    options: Option<RequestOptions>,
    to: &mut dyn Write,
) -> io::Result<()> {
    let request = OutgoingRequest::new(Fields::new());
    request.set_scheme(Some(scheme)).unwrap();
    request.set_authority(Some(authority)).unwrap();
    request.set_path_with_query(Some(path)).unwrap();
    let response: Result<_, ErrorCode> = outgoing_handler::handle(request, options).and_then(|pending| {
        pending.subscribe().block();
        pending.get().unwrap().unwrap()
    });
    match response {
        Ok(response) => pour(response.consume().unwrap(), to),
        Err(error) => to.write_all(format!("{error:?}").as_bytes()),
    }
}
