//! Gives each request an id that its log lines and its answer carry, and counts it.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, Method};
use axum::middleware::Next;
use axum::response::Response;
use tracing::Instrument;

use crate::base::random_hex;
use crate::http::error::REQUEST_ID;
use crate::http::services::Services;

const HEADER: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_ID: usize = 64;

/// A proxy's id is kept, so that its log and ours can be joined.
fn id_for(request: &Request) -> String {
    let is_plain = |id: &&str| {
        (1..=LONGEST_ID).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let given = request.headers().get(HEADER).and_then(|id| id.to_str().ok());
    given.filter(is_plain).map_or_else(random_hex::<8>, str::to_owned)
}

pub async fn trace_request(State(services): State<Services>, request: Request, next: Next) -> Response {
    let id = id_for(&request);
    let began = Instant::now();
    let method = request.method().clone();
    // Without the query, which can hold a secret.
    let path = request.uri().path().to_owned();
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("none", MatchedPath::as_str);
    let span = tracing::error_span!("request", request_id = id);
    let mut response = REQUEST_ID.scope(id.clone(), next.run(request)).instrument(span.clone()).await;
    let status = response.status().as_u16();
    let elapsed = began.elapsed();
    let ms = elapsed.as_millis() as u64;
    let verb = method.as_str();
    let _entered = span.enter();
    // Reads and workers' calls are too many to log by default.
    if method.is_safe() || route.starts_with("/api/v1/leases") || route.ends_with("/git-upload-pack") {
        tracing::debug!(target: "requests", method = verb, path, status, ms, "answered");
    } else {
        tracing::info!(target: "requests", method = verb, path, status, ms, "answered");
    }
    let is_usual = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::DELETE].contains(&method);
    services.metrics.count_request(if is_usual { verb } else { "other" }, route, status, elapsed);
    response.headers_mut().insert(HEADER, HeaderValue::from_str(&id).expect("an id is plain ASCII"));
    response
}
