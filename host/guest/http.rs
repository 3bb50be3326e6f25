//! `wasi:http`. Outgoing requests are denied, except a plugin's to the hosts that it is allowed.

use std::sync::Arc;
use std::time::Duration;

use http::uri::Authority;
use http_body_util::BodyExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::io::TokioIo;
use wasmtime_wasi_http::p2::bindings::LinkOptions;
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler::Host as _;
use wasmtime_wasi_http::p2::bindings::http::types::{
    self, ErrorCode, FutureIncomingResponse, OutgoingRequest, Scheme,
};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttp, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks,
};

use super::bind::Interface;
use super::{State, World};
use crate::scenario::HttpHost;

#[derive(Default)]
pub(crate) struct Outgoing {
    /// `None` where there is no way to allow any, as in a run.
    pub(crate) allowed: Option<Arc<[HttpHost]>>,
    settings: WasiHttpCtx,
    sender: Sender,
}

pub(crate) fn view<W: World>(State { context, world }: &mut State<W>) -> WasiHttpCtxView<'_> {
    WasiHttpCtxView { ctx: &mut context.http.settings, hooks: &mut context.http.sender, table: world.table() }
}

pub(super) fn add_to_linker<W: World>(linker: &mut Linker<State<W>>) -> Result<()> {
    types::add_to_linker::<_, WasiHttp>(linker, &(&LinkOptions::default()).into(), view)?;
    // Wasmtime's own handler would spawn a tokio task even to refuse, which the simulator cannot allow.
    Interface::wasi(linker, "http/outgoing-handler")?.function("handle", handle)
}

fn handle<W: World>(
    state: &mut State<W>,
    (request, options): (Resource<OutgoingRequest>, Option<Resource<RequestOptions>>),
) -> Result<Result<Resource<FutureIncomingResponse>, ErrorCode>> {
    let State { context, world } = state;
    let OutgoingRequest { scheme, authority, .. } = world.table().get(&request)?;
    let authority = authority.as_deref().unwrap_or_default();
    let (what, grant) = match (&context.http.allowed, scheme, authority.parse::<HttpHost>()) {
        (Some(allowed), Some(Scheme::Http), Ok(host)) if allowed.contains(&host) => {
            let given = options.as_ref().map(super::bind::borrow);
            let pending = view(state).handle(request, given);
            options.map(|options| state.world.table().delete(options)).transpose()?;
            return pending.map(Ok).or_else(|error| error.downcast().map(Err));
        }
        (Some(_), Some(Scheme::Http), Ok(host)) => (String::new(), Some(format!("--allow-http {host}"))),
        (Some(_), Some(Scheme::Https) | None, _) => (", as HTTPS is not supported yet".into(), None),
        _ => (String::new(), None),
    };
    context.deny_unless(&format!("a wasi:http request to {authority}{what}"), grant);
    world.table().delete(request)?;
    options.map(|options| world.table().delete(options)).transpose()?;
    Ok(Err(ErrorCode::HttpRequestDenied))
}

/// Sends what [`handle`] has allowed, each request on a connection of its own.
#[derive(Default)]
struct Sender;

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Sender {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Io,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Io), Error>> + Send> {
        Box::new(send(request, options.unwrap_or_default()))
    }
}

async fn send(
    mut request: http::Request<WasiBody>,
    options: RequestOptions,
) -> Result<(http::Response<WasiBody>, Io), Error> {
    let uri = std::mem::take(request.uri_mut());
    let host = uri.authority().map(Authority::as_str).and_then(|host| host.parse::<HttpHost>().ok());
    let host = host.ok_or(Error::HttpRequestUriInvalid)?;
    if let Some(path) = uri.path_and_query() {
        *request.uri_mut() = path.clone().into();
    }

    // The deadline of the guest's call bounds a wait that has no limit of its own.
    let limit = |limit: Option<Duration>| limit.unwrap_or(Duration::MAX);
    let stream = timeout(limit(options.connect_timeout), TcpStream::connect(host.to_string())).await;
    let stream = stream.map_err(|_| Error::ConnectionTimeout)?.map_err(Error::Connect)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let connection = wasmtime_wasi::runtime::spawn(async { Ok(connection.await?) });
    let response = timeout(limit(options.first_byte_timeout), sender.send_request(request)).await;
    let response = response.map_err(|_| Error::ConnectionReadTimeout)??;
    Ok((response.map(|body| body.map_err(Error::from).boxed_unsync()), Box::new(connection)))
}
