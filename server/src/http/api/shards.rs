//! The routes by which workers share the suites of one job.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::RawBytes;
use super::work::LeaseKey;
use crate::base::{Error, Result};
use crate::http::access::Worker;
use crate::http::extract::{Json, Path, Query};
use crate::http::services::Services;
use crate::leases::Holder;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(offer_shards))
        .routes(routes!(collect_shard))
        .routes(routes!(get_shard_log))
        .routes(routes!(get_shared_build))
}

/// Queue the shards of a lease's job
///
/// Send the tree first, as the artifact `/build.tar.zst`.
#[utoipa::path(post, path = "/leases/{lease}/shards", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), LeaseKey), request_body = SharedBuild, responses((status = NO_CONTENT)))]
async fn offer_shards(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path(id): Path<i64>,
    Query(LeaseKey { key }): Query<LeaseKey>,
    Json(build): Json<SharedBuild>,
) -> Result<StatusCode> {
    let lease = services.leases.live_lease(Holder { caller, id, key }).await?;
    services.leases.offer_shards(&services.projects, &lease, build).await.map(|()| StatusCode::NO_CONTENT)
}

/// Get a shard's report, or take the shard back if no worker has it
#[utoipa::path(post, path = "/leases/{lease}/shards/{shard}/collect", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), ("shard" = u32, Path), LeaseKey), responses((status = OK, body = ShardState)))]
async fn collect_shard(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path((id, number)): Path<(i64, u32)>,
    Query(LeaseKey { key }): Query<LeaseKey>,
) -> Result<Json<ShardState>> {
    let lease = services.leases.live_lease(Holder { caller, id, key }).await?;
    services.leases.collect_shard(&lease, number).await.map(Json)
}

/// Read a shard's log
#[utoipa::path(get, path = "/leases/{lease}/shards/{shard}/log", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), ("shard" = u32, Path), LeaseKey, ("start" = u64, Query)),
    responses((status = OK, content_type = "application/octet-stream", body = RawBytes)))]
async fn get_shard_log(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path((id, number)): Path<(i64, u32)>,
    Query(LeaseKey { key }): Query<LeaseKey>,
    Query(range): Query<LogRange>,
) -> Result<Vec<u8>> {
    let lease = services.leases.live_lease(Holder { caller, id, key }).await?;
    let shard = services.leases.shard(&lease, number).await?;
    let shard = shard.ok_or_else(|| Error::not_found(format!("lease {id} has no shard {number}")))?;
    Ok(services.logs.read(shard.id, &range).await?.0)
}

/// Download the build that a shard's lease is to test
#[utoipa::path(get, path = "/leases/{lease}/build", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), LeaseKey),
    responses((status = OK, content_type = "application/octet-stream", body = RawBytes)))]
async fn get_shared_build(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path(id): Path<i64>,
    Query(LeaseKey { key }): Query<LeaseKey>,
) -> Result<impl IntoResponse> {
    let lease = services.leases.live_lease(Holder { caller, id, key }).await?;
    let (build, chunks) = services.artifacts.read_build(services.leases.parent_of(&lease).await?).await?;
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, build.size.to_string()),
    ];
    Ok((headers, axum::body::Body::from_stream(chunks)))
}
