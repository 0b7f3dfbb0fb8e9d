//! The routes that workers use.

use axum::extract::State;
use axum::http::StatusCode;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::{MAX_REPORT_BYTES, RawBytes};
use crate::base::Result;
use crate::http::access::Worker;
use crate::http::body::{Body, body_limit};
use crate::http::extract::{HeavyJson, Json, Path, Query};
use crate::http::services::Services;
use crate::leases::Holder;

pub fn routes() -> OpenApiRouter<Services> {
    let logs = OpenApiRouter::new().routes(routes!(append_log)).layer(body_limit(MAX_LOG_CHUNK_BYTES));
    let reports = OpenApiRouter::new().routes(routes!(finish_lease)).layer(body_limit(MAX_REPORT_BYTES));
    OpenApiRouter::new()
        .routes(routes!(wanted_targets))
        .routes(routes!(take_lease))
        .routes(routes!(heartbeat))
        .routes(routes!(record_progress))
        .routes(routes!(release_lease))
        .merge(logs)
        .merge(reports)
}

/// List the targets that workers are wanted for
#[utoipa::path(get, path = "/targets", tag = "workers", security(("token" = ["worker"])),
    responses((status = OK, body = Vec<WantedTarget>)))]
async fn wanted_targets(_: Worker, State(services): State<Services>) -> Json<Vec<WantedTarget>> {
    let mut wanted = Vec::new();
    for project in services.projects().filter(|project| project.config.has_steps()) {
        wanted.extend(project.targets.values().map(|target| WantedTarget::of(project.name(), &target.plan)));
    }
    Json(wanted)
}

/// Wait for a job, and take a lease on it
///
/// The answer is `null` if none came in time.
#[utoipa::path(post, path = "/leases", tag = "workers", security(("token" = ["worker"])),
    request_body = LeaseRequest, responses((status = OK, body = Option<Lease>)))]
async fn take_lease(
    Worker(caller): Worker,
    State(services): State<Services>,
    Json(request): Json<LeaseRequest>,
) -> Result<Json<Option<Lease>>> {
    services.leases.lease(&services.projects, &caller, &request).await.map(Json)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LeaseKey {
    /// The `key` with which the lease was asked for. A restored server may have given its number to another lease.
    pub key: Option<String>,
}

/// Keep a lease alive
#[utoipa::path(post, path = "/leases/{lease}/heartbeat", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), LeaseKey), responses((status = NO_CONTENT)))]
async fn heartbeat(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path(id): Path<i64>,
    Query(LeaseKey { key }): Query<LeaseKey>,
) -> Result<StatusCode> {
    services.leases.heartbeat(Holder { caller, id, key }).await.map(|()| StatusCode::NO_CONTENT)
}

/// Say which step and which tests a lease is running
#[utoipa::path(post, path = "/leases/{lease}/progress", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), LeaseKey), request_body = ProgressReport, responses((status = NO_CONTENT)))]
async fn record_progress(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path(id): Path<i64>,
    Query(LeaseKey { key }): Query<LeaseKey>,
    Json(progress): Json<ProgressReport>,
) -> Result<StatusCode> {
    services.leases.record_progress(Holder { caller, id, key }, progress).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct LogOffset {
    /// The count of bytes before these.
    offset: u64,
}

/// Add to a lease's log
#[utoipa::path(post, path = "/leases/{lease}/log", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), LeaseKey, LogOffset), request_body(content = RawBytes, content_type = "application/octet-stream"),
    responses((status = NO_CONTENT)))]
async fn append_log(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path(id): Path<i64>,
    Query(LeaseKey { key }): Query<LeaseKey>,
    Query(LogOffset { offset }): Query<LogOffset>,
    Body(bytes): Body,
) -> Result<StatusCode> {
    services.leases.append_log(Holder { caller, id, key }, offset, bytes).await.map(|()| StatusCode::NO_CONTENT)
}

/// End a lease with a report
#[utoipa::path(post, path = "/leases/{lease}/finish", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), LeaseKey), request_body = RunReport, responses((status = NO_CONTENT)))]
async fn finish_lease(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path(id): Path<i64>,
    Query(LeaseKey { key }): Query<LeaseKey>,
    HeavyJson(report, permit): HeavyJson<RunReport>,
) -> Result<StatusCode> {
    services.leases.finish(Holder { caller, id, key }, report, permit).await?;
    _ = services.artifacts.delete_build(id).await;
    Ok(StatusCode::NO_CONTENT)
}

/// Give a job back untried
#[utoipa::path(post, path = "/leases/{lease}/release", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), LeaseKey), responses((status = NO_CONTENT)))]
async fn release_lease(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path(id): Path<i64>,
    Query(LeaseKey { key }): Query<LeaseKey>,
) -> Result<StatusCode> {
    services.leases.release(Holder { caller, id, key }).await.map(|()| StatusCode::NO_CONTENT)
}
