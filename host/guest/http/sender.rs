//! Sends the requests that have been allowed, each on a connection of its own.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::uri::Authority;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};
use wasmtime_wasi_http::io::TokioIo;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::guest::descriptors::{Held, Share};
use crate::scenario::HttpHost;

#[derive(Default)]
pub(super) struct Sender {
    pub(super) descriptors: Option<Share>,
}

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Sender {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Io,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Io), Error>> + Send> {
        Box::new(send(request, options.unwrap_or_default(), self.descriptors.as_ref().map(Share::take)))
    }
}

async fn send(
    mut request: http::Request<WasiBody>,
    options: RequestOptions,
    descriptor: Option<Held>,
) -> Result<(http::Response<WasiBody>, Io), Error> {
    let uri = std::mem::take(request.uri_mut());
    let host = uri.authority().map(Authority::as_str).and_then(|host| host.parse::<HttpHost>().ok());
    let host = host.ok_or(Error::HttpRequestUriInvalid)?;
    if let Some(path) = uri.path_and_query() {
        // Only as text is an empty path `/`.
        *request.uri_mut() = path.to_string().parse().map_err(|_| Error::HttpRequestUriInvalid)?;
    }

    // The deadline of the guest's call bounds a wait that has no limit of its own.
    let limit = |limit: Option<Duration>| limit.unwrap_or(Duration::MAX);
    let stream = timeout(limit(options.connect_timeout), TcpStream::connect(host.to_string())).await;
    let stream = stream.map_err(|_| Error::ConnectionTimeout)?.map_err(Error::Connect)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let connection = wasmtime_wasi::runtime::spawn(async move {
        let _until_it_closes = descriptor;
        Ok(connection.await?)
    });
    let response = timeout(limit(options.first_byte_timeout), sender.send_request(request)).await;
    let response = response.map_err(|_| Error::ConnectionReadTimeout)??;
    let patience = options.between_bytes_timeout;
    Ok((response.map(|body| Impatient { body, patience, wait: None }.boxed_unsync()), Box::new(connection)))
}

/// A body that fails once its reader has waited too long for the next part.
struct Impatient {
    body: Incoming,
    patience: Option<Duration>,
    /// It begins only when the guest finds nothing, so a guest that reads slowly does not time itself out.
    wait: Option<Pin<Box<Sleep>>>,
}

impl Body for Impatient {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) {
            self.wait = None;
            return Poll::Ready(frame.map(|frame| frame.map_err(Error::from)));
        }
        let Some(patience) = self.patience else { return Poll::Pending };
        ready!(self.wait.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(context));
        Poll::Ready(Some(Err(Error::ConnectionReadTimeout)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
