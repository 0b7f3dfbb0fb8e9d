//! Gives each request an id that its log lines and its answer carry, and counts it.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, Method};
use axum::middleware::Next;
use axum::response::Response;
use tracing::Instrument;

use crate::{App, random_hex};

const HEADER: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_ID: usize = 64;

tokio::task_local! {
    static REQUEST_ID: String;
}

/// `None` in a background loop.
pub fn request_id() -> Option<String> {
    REQUEST_ID.try_with(String::clone).ok()
}

/// A proxy's id is kept, so that its log and ours can be joined.
fn id_for(request: &Request) -> String {
    let is_plain = |id: &&str| {
        (1..=LONGEST_ID).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let given = request.headers().get(HEADER).and_then(|id| id.to_str().ok());
    given.filter(is_plain).map_or_else(random_hex::<8>, str::to_owned)
}

pub async fn trace_request(State(app): State<App>, request: Request, next: Next) -> Response {
    let (id, began) = (id_for(&request), Instant::now());
    // Without the query, which can hold a secret.
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("none", MatchedPath::as_str);
    let span = tracing::error_span!("request", request_id = id);
    let mut response = REQUEST_ID.scope(id.clone(), next.run(request)).instrument(span.clone()).await;
    let (status, elapsed) = (response.status().as_u16(), began.elapsed());
    let (_entered, ms, verb) = (span.enter(), elapsed.as_millis() as u64, method.as_str());
    // Reads and workers' calls come by the hundred.
    if method.is_safe() || route.starts_with("/api/v1/leases") || route.ends_with("/git-upload-pack") {
        tracing::debug!(target: "requests", method = verb, path, status, ms, "answered");
    } else {
        tracing::info!(target: "requests", method = verb, path, status, ms, "answered");
    }
    let is_usual = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::DELETE].contains(&method);
    app.metrics.count_request(if is_usual { verb } else { "other" }, route, status, elapsed);
    response.headers_mut().insert(HEADER, HeaderValue::from_str(&id).expect("an id is plain ASCII"));
    response
}
