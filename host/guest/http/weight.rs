//! How much of the host's memory a guest's HTTP objects take.
//!
//! Wasmtime limits some of them one by one, and nothing in all. They change and move between handles in
//! dozens of calls, so the table is weighed every so often instead of in each.

use std::any::Any;

use wasmtime::component::ResourceTable;
use wasmtime_wasi_http::FieldMap;
use wasmtime_wasi_http::p2::body::{HostIncomingBody, HostOutgoingBody};
use wasmtime_wasi_http::p2::types::{
    HostFutureIncomingResponse, HostIncomingResponse, HostOutgoingRequest, HostOutgoingResponse,
};
use wasmtime_wasi_http::p2::{DEFAULT_OUTGOING_BODY_BUFFER_CHUNKS, DEFAULT_OUTGOING_BODY_CHUNK_SIZE};

pub(super) const CALLS_BETWEEN_WEIGHINGS: u32 = 128;
/// What a call is taken to handle, for a world that keeps count.
pub(super) const CALL_BYTES: usize = 4096;
/// What a header map spends on a field, beside its text.
const FIELD_BYTES: usize = 128;
/// The chunks that can wait in an outgoing body, which are out of sight.
const BODY_BYTES: usize = (DEFAULT_OUTGOING_BODY_BUFFER_CHUNKS + 1) * DEFAULT_OUTGOING_BODY_CHUNK_SIZE;
/// An allowance for the buffers of a connection.
const CONNECTION_BYTES: usize = 256 << 10;

pub(super) fn of_all(table: &mut ResourceTable) -> usize {
    table.iter_mut().map(|object| of(object)).sum()
}

fn of(object: &dyn Any) -> usize {
    let body = |has_one: bool| if has_one { BODY_BYTES } else { 0 };
    if let Some(fields) = object.downcast_ref() {
        of_fields(fields)
    } else if let Some(request) = object.downcast_ref::<HostOutgoingRequest>() {
        let target: usize = request.path_with_query.iter().chain(&request.authority).map(String::len).sum();
        target + of_fields(&request.headers) + body(request.body.is_some())
    } else if let Some(response) = object.downcast_ref::<HostOutgoingResponse>() {
        of_fields(&response.headers) + body(response.body.is_some())
    } else if object.is::<HostFutureIncomingResponse>()
        || object.is::<HostIncomingResponse>()
        || object.is::<HostIncomingBody>()
    {
        CONNECTION_BYTES
    } else {
        body(object.is::<HostOutgoingBody>())
    }
}

fn of_fields(fields: &FieldMap) -> usize {
    let text: usize = fields.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    text + fields.capacity().max(fields.len()) * FIELD_BYTES
}
