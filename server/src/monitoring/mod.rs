//! What an operator watches: whether the server is alive and ready, its metrics, and a log line for each request.

mod metrics;
mod requests;

use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;

pub use metrics::Metrics;
pub use requests::{request_id, trace_request};

use crate::{App, Error, Result};

/// Shorter than a prober's own patience.
const DATABASE_PATIENCE: Duration = Duration::from_secs(2);

pub fn routes() -> Router<App> {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics::scrape))
}

async fn readiness(State(app): State<App>) -> Result<&'static str> {
    let ask = async { app.store.read().await?.last_event().await };
    if !matches!(tokio::time::timeout(DATABASE_PATIENCE, ask).await, Ok(Ok(_))) {
        return Err(Error::unavailable("the database does not answer"));
    }
    // An upstream that is down, or a reload, strikes every server alike, and must not take them all out of service.
    let is_reading =
        app.projects().any(|project| project.history().is_none() && project.sync_status().failure.is_none());
    if is_reading && !app.metrics.has_been_ready.load(Ordering::Relaxed) {
        return Err(Error::unavailable("a project's history is still being read"));
    }
    app.metrics.has_been_ready.store(true, Ordering::Relaxed);
    Ok("ready\n")
}
