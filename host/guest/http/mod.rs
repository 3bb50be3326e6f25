//! `wasi:http`. Outgoing requests are denied, except a plugin's to the hosts that it is allowed.

mod sender;
mod weight;

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::LinkOptions;
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler::Host as _;
use wasmtime_wasi_http::p2::bindings::http::types::{
    self, ErrorCode, FutureIncomingResponse, HostOutgoingRequest, Method, OutgoingRequest, Scheme,
};
use wasmtime_wasi_http::{RequestOptions, WasiHttp, WasiHttpCtx, WasiHttpCtxView};

use self::sender::Sender;
use super::bind::Interface;
use super::descriptors::Share;
use super::{State, World};
use crate::scenario::HttpHost;

/// Wasmtime would keep a method or an authority of any length.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct Outgoing {
    /// `None` where there is no way to allow any, as in a run.
    pub(crate) allowed: Option<Arc<[HttpHost]>>,
    settings: WasiHttpCtx,
    sender: Sender,
    /// What its HTTP objects took when they were last weighed, and its calls since.
    pub(super) weight: usize,
    calls: u32,
}

impl Outgoing {
    pub(super) fn count_connections_in(&mut self, descriptors: Share) {
        self.sender.descriptors = Some(descriptors);
    }
}

/// Every call of `wasi:http` passes through here.
pub(crate) fn view<W: World>(State { context, world }: &mut State<W>) -> WasiHttpCtxView<'_> {
    context.http.calls += 1;
    if context.http.calls == weight::CALLS_BETWEEN_WEIGHINGS {
        (context.http.calls, context.http.weight) = (0, weight::of_all(world.table()));
        context.check_buffers();
        world.handled(weight::CALLS_BETWEEN_WEIGHINGS as usize * weight::CALL_BYTES + context.http.weight);
    }
    WasiHttpCtxView { ctx: &mut context.http.settings, hooks: &mut context.http.sender, table: world.table() }
}

pub(super) fn add_to_linker<W: World>(linker: &mut Linker<State<W>>) -> Result<()> {
    types::add_to_linker::<_, WasiHttp>(linker, &(&LinkOptions::default()).into(), view)?;
    let mut types = Interface::wasi(linker, "http/types")?;
    types.untyped().func_wrap("[method]outgoing-request.set-method", |mut store, (request, method)| {
        let fits = !matches!(&method, Method::Other(name) if name.len() > MAX_NAME_BYTES);
        Ok((if fits { view(store.data_mut()).set_method(request, method)? } else { Err(()) },))
    })?;
    types.untyped().func_wrap(
        "[method]outgoing-request.set-authority",
        |mut store, (request, authority): (_, Option<String>)| {
            let fits = authority.as_ref().is_none_or(|name| name.len() <= MAX_NAME_BYTES);
            Ok((if fits { view(store.data_mut()).set_authority(request, authority)? } else { Err(()) },))
        },
    )?;
    // Wasmtime's own handler would spawn a tokio task even to refuse, which the simulator cannot allow.
    Interface::wasi(linker, "http/outgoing-handler")?.function("handle", handle)
}

fn handle<W: World>(
    state: &mut State<W>,
    (request, options): (Resource<OutgoingRequest>, Option<Resource<RequestOptions>>),
) -> Result<Result<Resource<FutureIncomingResponse>, ErrorCode>> {
    let answer = match is_allowed(state, &request)? {
        false => Err(ErrorCode::HttpRequestDenied),
        true if !state.context.may_open() => Err(ErrorCode::ConnectionLimitReached),
        true => {
            let pending = view(state).handle(request, options.as_ref().map(super::bind::borrow));
            options.map(|options| state.world.table().delete(options)).transpose()?;
            return pending.map(Ok).or_else(|error| error.downcast().map(Err));
        }
    };
    state.world.table().delete(request)?;
    options.map(|options| state.world.table().delete(options)).transpose()?;
    Ok(answer)
}

/// If it is not, that is recorded with the grant that it needs.
fn is_allowed<W: World>(
    State { context, world }: &mut State<W>,
    request: &Resource<OutgoingRequest>,
) -> Result<bool> {
    let OutgoingRequest { scheme, authority, .. } = world.table().get(request)?;
    let authority = authority.as_deref().unwrap_or_default();
    let (what, grant) = match (&context.http.allowed, scheme, authority.parse::<HttpHost>()) {
        (Some(allowed), Some(Scheme::Http), Ok(host)) if allowed.contains(&host) => return Ok(true),
        (Some(_), Some(Scheme::Http), Ok(host)) => (String::new(), Some(format!("--allow-http {host}"))),
        (Some(_), Some(Scheme::Https) | None, _) => (", as HTTPS is not supported yet".into(), None),
        _ => (String::new(), None),
    };
    context.deny_unless(&format!("a wasi:http request to {authority}{what}"), grant);
    Ok(false)
}
