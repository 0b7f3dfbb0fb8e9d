//! What an operator watches: whether the server is alive and ready, its metrics, and a log line for each request.

mod metrics;
mod readiness;
mod requests;

use axum::Router;
use axum::routing::get;

pub use metrics::Metrics;
pub use readiness::Readiness;
pub use requests::{request_id, trace_request};

use crate::App;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness::answer))
        .route("/metrics", get(metrics::scrape))
}
