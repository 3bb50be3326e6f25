//! `wasi:http`, linked so that guests that merely import it can start. Every request is denied.

use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::LinkOptions;
use wasmtime_wasi_http::p2::bindings::http::types::{
    self, ErrorCode, FutureIncomingResponse, OutgoingRequest,
};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttp, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks,
};

use super::bind::Interface;
use super::{State, View, World};

#[derive(Default)]
pub(super) struct Denied {
    settings: WasiHttpCtx,
    hooks: NoRequests,
}

#[derive(Default)]
struct NoRequests;

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for NoRequests {
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Io,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Io), Error>> + Send> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}

pub(super) fn add_to_linker<T: View>(linker: &mut Linker<T>) -> Result<()> {
    types::add_to_linker::<T, WasiHttp>(linker, &(&LinkOptions::default()).into(), |data| {
        let State { context, world } = data.state();
        WasiHttpCtxView {
            ctx: &mut context.http.settings,
            hooks: &mut context.http.hooks,
            table: world.table(),
        }
    })?;
    // Wasmtime's own handler would spawn a tokio task even to refuse, which the simulator cannot allow.
    Interface::wasi(linker, "http/outgoing-handler")?.function("handle", refuse)
}

fn refuse<W: World>(
    State { context, world }: &mut State<W>,
    (request, options): (Resource<OutgoingRequest>, Option<Resource<RequestOptions>>),
) -> Result<Result<Resource<FutureIncomingResponse>, ErrorCode>> {
    let host = world.table().delete(request)?.authority.unwrap_or_default();
    options.map(|options| world.table().delete(options)).transpose()?;
    context.deny(&format!("a wasi:http request to {host}"), None);
    Ok(Err(ErrorCode::HttpRequestDenied))
}
