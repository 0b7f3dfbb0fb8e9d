//! The files that are kept of jobs.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::RawBytes;
use super::work::LeaseKey;
use crate::base::Result;
use crate::http::access::{Reader, Worker};
use crate::http::body::{Body, body_limit};
use crate::http::extract::{Path, Query};
use crate::http::services::Services;
use crate::leases::Holder;

pub fn routes() -> OpenApiRouter<Services> {
    let chunks = OpenApiRouter::new().routes(routes!(append_artifact)).layer(body_limit(ARTIFACT_CHUNK_BYTES));
    OpenApiRouter::new().routes(routes!(get_artifact)).merge(chunks)
}

/// Download one of a job's artifacts
///
/// A core needs the `try` role, since it holds the test's variables.
#[utoipa::path(get, path = "/jobs/{job}/artifacts/{artifact}", tag = "jobs",
    params(("job" = i64, Path), ("artifact" = i64, Path)),
    responses((status = OK, content_type = "application/octet-stream", body = RawBytes)))]
async fn get_artifact(
    Reader(caller): Reader,
    State(services): State<Services>,
    Path((job, id)): Path<(i64, i64)>,
) -> Result<impl IntoResponse> {
    let (artifact, chunks) = services.artifacts.read(job, id).await?;
    if artifact.name.starts_with("crashes/") && artifact.name.ends_with("/core") {
        caller.require(Role::Try)?;
    }
    let name = artifact.name.rsplit('/').next().unwrap_or_default();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-+".contains(c), "_");
    // A test wrote the file, so no browser may show it as a page of this server.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".to_owned()),
        (header::CONTENT_LENGTH, artifact.size.to_string()),
    ];
    Ok((headers, axum::body::Body::from_stream(chunks)))
}

/// Add a chunk to one of a lease's artifacts
///
/// Every chunk but a file's last has 4 MiB.
#[utoipa::path(post, path = "/leases/{lease}/artifacts", tag = "workers", security(("token" = ["worker"])),
    params(("lease" = i64, Path), LeaseKey, ArtifactChunk),
    request_body(content = RawBytes, content_type = "application/octet-stream"), responses((status = NO_CONTENT)))]
async fn append_artifact(
    Worker(caller): Worker,
    State(services): State<Services>,
    Path(id): Path<i64>,
    Query(LeaseKey { key }): Query<LeaseKey>,
    Query(chunk): Query<ArtifactChunk>,
    Body(bytes): Body,
) -> Result<StatusCode> {
    let lease = services.leases.live_lease(Holder { caller, id, key }).await?;
    let max_size = services.project_of_job(lease.job).await?.config.artifacts.max_size;
    services.artifacts.append(id, max_size, &chunk, bytes).await.map(|()| StatusCode::NO_CONTENT)
}
