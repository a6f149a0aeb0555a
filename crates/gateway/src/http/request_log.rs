//! What on-call can know of a request: its id, its trace, its live span and its line in the access log.
//!
//! A path, a query or a header may hold a secret or a user's words, so only the route's template is recorded.

use std::time::Duration;

use axum::extract::{MatchedPath, Request};
use axum::http::{Extensions, HeaderValue, Method, StatusCode};
use axum::response::Response;
use baton_router::telemetry::{LIVE_SPANS, LOG_CONTEXT, TraceParent};
use tower::ServiceBuilder;
use tower_http::request_id::{MakeRequestId, PropagateRequestIdLayer, RequestId, SetRequestIdLayer};
use tower_http::trace::TraceLayer;
use tracing::field::{Empty, display};
use tracing::{Span, info_span};

use crate::http::header::{REQUEST_ID, header};
use crate::http::problem;

/// The target of the access log's lines.
pub const ACCESS_LOG: &str = "access";

#[derive(Clone)]
pub(crate) struct RequestContext {
    /// Its fields are on each log line that is written while it is entered.
    pub log: Span,
    /// Disabled unless spans are exported.
    live: Span,
    pub trace: TraceParent,
}

impl RequestContext {
    pub fn name_tenant(extensions: &Extensions, tenant: &str) {
        if let Some(context) = extensions.get::<RequestContext>() {
            context.log.record("tenant", tenant);
            context.live.record("baton.tenant", tenant);
        }
    }

    fn of(request: &Request) -> RequestContext {
        let request_id = header(request.headers(), REQUEST_ID);
        let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
        let method = method_name(request.method());
        let log =
            info_span!(target: LOG_CONTEXT, "request", request_id, method, route, trace_id = Empty, tenant = Empty);
        let live = match route {
            Some(route) if route.starts_with("/v1/") => info_span!(
                target: LIVE_SPANS,
                parent: &log,
                "live",
                otel.name = format!("{method} {route}"),
                otel.kind = "server",
                otel.status_code = Empty,
                http.request.method = method,
                http.route = route,
                http.response.status_code = Empty,
                baton.request_id = request_id,
                baton.tenant = Empty,
            ),
            _ => Span::none(),
        };
        let trace = TraceParent::of_request(&live, callers_trace(request.headers()));
        log.record("trace_id", display(trace.trace_id()));
        RequestContext { log, live, trace }
    }
}

pub(crate) fn callers_trace(headers: &axum::http::HeaderMap) -> Option<TraceParent> {
    header(headers, "traceparent").and_then(TraceParent::parse)
}

/// A client can make up a method, so only the usual ones are named.
fn method_name(method: &Method) -> &'static str {
    let known = ["POST", "GET", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
    known.into_iter().find(|known| method == *known).unwrap_or("_OTHER")
}

#[derive(Clone)]
struct RandomRequestId;

impl MakeRequestId for RandomRequestId {
    fn make_request_id<B>(&mut self, _: &axum::http::Request<B>) -> Option<RequestId> {
        let id = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
        HeaderValue::from_str(id.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer())).ok().map(RequestId::new)
    }
}

/// A load balancer's id is kept, so that its log and this one can be joined. Free text is not.
fn drop_malformed_id(mut request: Request) -> Request {
    let is_well_formed = |id: &[u8]| {
        (1..=128).contains(&id.len()) && id.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:=".contains(byte))
    };
    if request.headers().get(REQUEST_ID).is_some_and(|id| !is_well_formed(id.as_bytes())) {
        request.headers_mut().remove(REQUEST_ID);
    }
    request
}

fn add_context(mut request: Request) -> Request {
    let context = RequestContext::of(&request);
    request.extensions_mut().insert(context);
    request
}

fn innermost_span(request: &Request) -> Span {
    let context = request.extensions().get::<RequestContext>();
    context
        .map_or_else(Span::none, |RequestContext { log, live, .. }| if live.is_disabled() { log } else { live }.clone())
}

fn record_response(response: &Response, latency: Duration, span: &Span) {
    let status = response.status();
    span.record("http.response.status_code", i64::from(status.as_u16()));
    if status >= StatusCode::INTERNAL_SERVER_ERROR {
        span.record("otel.status_code", "error");
    }
    tracing::info!(
        target: ACCESS_LOG,
        status = status.as_u16(),
        code = response.extensions().get::<problem::Code>().map(|code| code.0.as_str()),
        duration_ms = latency.as_micros() as f64 / 1e3,
        "answered"
    );
}

pub(crate) fn observed<S: Clone + Send + Sync + 'static>(routes: axum::Router<S>) -> axum::Router<S> {
    let trace = TraceLayer::new_for_http().make_span_with(innermost_span).on_response(record_response);
    routes.layer(
        ServiceBuilder::new()
            .map_request(drop_malformed_id)
            .layer(SetRequestIdLayer::x_request_id(RandomRequestId))
            .map_request(add_context)
            .layer(trace.on_request(()).on_body_chunk(()).on_eos(()).on_failure(()))
            .map_response(problem::write_body)
            .layer(PropagateRequestIdLayer::x_request_id()),
    )
}
