//! One request and its response.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::{HeaderValue, Request, Response, StatusCode, Version};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::sync::oneshot;
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::{Error, WasiBody};

use super::Shared;
use super::socket::{Activity, Stage};
use crate::guest::http::view;
use crate::guest::label;
use crate::plugin::{CallError, Host};
use crate::record::Kind;

pub(super) async fn answer<H: Host>(
    server: Arc<Shared<H>>,
    activity: Arc<Activity>,
    request: Request<Incoming>,
) -> Response<Reply> {
    activity.enter(Stage::Answering);
    activity.has_upload.store(!request.body().is_end_stream(), Ordering::Relaxed);
    let can_chunk = request.version() != Version::HTTP_10;
    let names_host = request.uri().authority().is_some()
        || request.headers().get(HOST).is_some_and(|host| host.to_str().is_ok());
    let cut = Arc::new(AtomicBool::new(false));
    let response = if server.settings.ready_path.as_deref() == Some(request.uri().path()) {
        Err(if server.is_stopping.load(Ordering::Relaxed) {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::OK
        })
    } else if names_host {
        ask_guest(server.clone(), request, cut.clone()).await
    } else {
        Err(StatusCode::BAD_REQUEST)
    };
    let lacks_length =
        response.as_ref().is_ok_and(|response| !response.headers().contains_key(CONTENT_LENGTH));
    activity.ends_at_close.store(lacks_length && !can_chunk, Ordering::Relaxed);
    let cut = response.is_ok().then_some(cut);
    let mut response = response.unwrap_or_else(plain).map(|body| Reply { body, cut, activity });
    if server.drain_began.initialized() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// A response of the server's own. What went wrong is for the operator, so it says only its status.
fn plain(status: StatusCode) -> Response<WasiBody> {
    let mut response = Response::new(Full::from(format!("{status}\n")).map_err(Error::from).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}

/// Runs the handler on the connection's own task until it responds, which most often is to its end.
async fn ask_guest<H: Host>(
    server: Arc<Shared<H>>,
    request: Request<Incoming>,
    cut: Arc<AtomicBool>,
) -> Result<Response<WasiBody>, StatusCode> {
    let (respond, mut responded) = oneshot::channel();
    let mut handler = Handler(Some(Box::pin(handle(server.clone(), request, respond, cut))));
    let response = tokio::select! {
        biased;
        result = &mut handler => {
            result.map_err(|error| status_of(&error))?;
            responded.try_recv().ok()
        }
        Ok(response) = &mut responded => Some(response),
    };
    let error = match response {
        Some(Ok(response)) => return Ok(response),
        Some(Err(error)) => Some(label(&error.to_string())),
        None => None,
    };
    server.plugin.pool.site.report(Kind::NoResponse { error });
    Err(StatusCode::INTERNAL_SERVER_ERROR)
}

fn status_of(error: &CallError) -> StatusCode {
    match error {
        CallError::Busy | CallError::Closed | CallError::Unavailable(_) | CallError::Killed(_) => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        CallError::TimedOut => StatusCode::GATEWAY_TIMEOUT,
        CallError::OutOfFuel | CallError::Unmetered | CallError::Trapped { .. } => {
            StatusCode::INTERNAL_SERVER_ERROR
        }
    }
}

async fn handle<H: Host>(
    server: Arc<Shared<H>>,
    request: Request<Incoming>,
    respond: oneshot::Sender<Result<Response<WasiBody>, ErrorCode>>,
    cut: Arc<AtomicBool>,
) -> Result<(), CallError> {
    let call = server.plugin.call(async move |store, proxy| {
        let mut unfinished = Unfinished(Some(cut));
        let mut http = view(store.inner.data_mut());
        let request = http.new_incoming_request(Scheme::Http, request)?;
        let respond = http.new_response_outparam(respond)?;
        proxy.wasi_http_incoming_handler().call_handle(&mut store.inner, request, respond).await?;
        unfinished.0 = None;
        Ok(())
    });
    call.await
}

/// Marks the response as cut if its handler does not return. This is dropped before the store is.
struct Unfinished(Option<Arc<AtomicBool>>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        self.0.iter().for_each(|cut| cut.store(true, Ordering::Release));
    }
}

type Call = Pin<Box<dyn Future<Output = Result<(), CallError>> + Send>>;

/// A handler that carries on as a task of its own when this is dropped: it may have a body to
/// stream, and a client that leaves must not be able to kill an instance.
struct Handler(Option<Call>);

impl Future for Handler {
    type Output = Result<(), CallError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let result = self.0.as_mut().map_or(Poll::Pending, |call| call.as_mut().poll(context));
        self.0.take_if(|_| result.is_ready());
        result
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        if let (Some(call), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(call);
        }
    }
}

/// A response's body. Wasmtime ends that of a dead handler as if it were whole, and this one fails instead.
pub(super) struct Reply {
    body: WasiBody,
    cut: Option<Arc<AtomicBool>>,
    activity: Arc<Activity>,
}

impl Body for Reply {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        let is_cut = || self.cut.as_ref().is_some_and(|cut| cut.load(Ordering::Acquire));
        Poll::Ready(frame.or_else(|| is_cut().then_some(Err(Error::HttpResponseIncomplete))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.activity.enter(Stage::Idle);
    }
}
