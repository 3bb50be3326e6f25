//! A small HTTP/1.1 server that loses no request in a drain.
//!
//! Once a shutdown begins it stops accepting, closes idle and silent connections, answers every request
//! that has begun to arrive, and marks each connection's last reply `Connection: close`. Bodies are held
//! whole in memory. There is no TLS, HTTP/2 or upgrade.

mod connection;
mod head;
mod reader;
mod reply;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

pub use ::http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use crate::errors::{self, Failure};
use crate::origin::Origin;
use crate::{Result, net};

/// A request with its whole body.
pub type Request = ::http::Request<Vec<u8>>;

/// A response with its whole body. The server sets `Content-Length` and `Connection`.
pub type Response = ::http::Response<Vec<u8>>;

/// A plain text response.
pub fn text(status: StatusCode, body: impl Into<String>) -> Response {
    let mut response = Response::new(body.into().into_bytes());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}

/// What a server allows its clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Callers wait while this many connections are open. The default is 1024.
    pub connections: usize,
    /// A longer head gets 431, as does one with over 100 headers. The default is 16 KiB.
    pub head_bytes: usize,
    /// A longer body gets 413. The default is 1 MiB.
    pub body_bytes: usize,
    /// A connection is closed after this long without a request. The default is 60 s.
    pub idle: Duration,
    /// The time to send a request, after which it gets 408, and again to take a reply. The default is 30 s.
    pub transfer: Duration,
    /// In a drain, a request that stops arriving for this long gets 408. The default is 1 s.
    pub stall_in_drain: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: net::DEFAULT_MAX_CONNECTIONS,
            head_bytes: 16 << 10,
            body_bytes: 1 << 20,
            idle: Duration::from_secs(60),
            transfer: Duration::from_secs(30),
            stall_in_drain: Duration::from_secs(1),
        }
    }
}

/// A listening HTTP server.
///
/// ```no_run
/// use winddown_sdk::http::{Server, StatusCode, text};
///
/// winddown_sdk::run(async {
///     winddown_sdk::drain();
///     let server = Server::bind("127.0.0.1:8080").await?;
///     server.serve(async |_request| Ok(text(StatusCode::OK, "hello\n"))).await;
///     Ok(())
/// })
/// ```
#[derive(Debug)]
pub struct Server {
    socket: net::Server,
    limits: Limits,
}

impl Server {
    /// Listens on `address`, which is `IP:PORT`.
    pub async fn bind(address: &str) -> io::Result<Self> {
        Ok(Self { socket: net::Server::bind(address).await?, limits: Limits::default() })
    }

    /// The address that it listens on, with the port filled in.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Answers requests until a shutdown begins, and resolves when the last connection has ended.
    ///
    /// Each request is [`Work`](crate::Work), labelled with its method and path. An error from `handler`
    /// is answered with 500 and goes to [`on_error`](crate::on_error), so with no handler it is a fault.
    /// Answer a client's mistakes with a 4xx response instead.
    #[track_caller]
    pub fn serve(
        self,
        handler: impl AsyncFn(Request) -> Result<Response> + 'static,
    ) -> impl Future<Output = ()> {
        let Self { socket, limits } = self;
        let origin = Origin::new("request handler");
        let respond = async move |request| {
            handler(request).await.unwrap_or_else(|error| {
                errors::raise(Failure::new(origin.clone(), error));
                reply::of_status(StatusCode::INTERNAL_SERVER_ERROR)
            })
        };
        socket
            .max_connections(limits.connections)
            .serve(async move |stream| connection::converse(&stream, limits, &respond).await)
    }
}
