//! Jobs, their tests and logs, and the workers.

use axum::extract::State;
use axum::response::IntoResponse;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::{IdempotencyKey, RawBytes};
use crate::base::Result;
use crate::http::access::{Reader, TriagerOrTrier, Trier};
use crate::http::extract::{Json, Path, PathProject, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(list_jobs))
        .routes(routes!(get_job))
        .routes(routes!(cancel_job))
        .routes(routes!(retry_job))
        .routes(routes!(list_job_tests))
        .routes(routes!(get_job_log))
        .routes(routes!(get_reproduction))
        .routes(routes!(list_workers))
}

/// List jobs, newest first
#[utoipa::path(get, path = "/projects/{project}/jobs", tag = "jobs", params(("project" = String, Path), JobFilter, Paging),
    responses((status = OK, body = Page<Job>)))]
async fn list_jobs(
    _: Reader,
    PathProject(project): PathProject,
    Query(filter): Query<JobFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Job>>> {
    project.queue.list(&filter, &paging).await.map(Json)
}

/// Show a job with its run or its progress, and its attempts
#[utoipa::path(get, path = "/jobs/{job}", tag = "jobs", params(("job" = i64, Path)), responses((status = OK, body = JobDetail)))]
async fn get_job(_: Reader, State(services): State<Services>, Path(job): Path<i64>) -> Result<Json<JobDetail>> {
    services.project_of_job(job).await?.queue.detail(job).await.map(Json)
}

/// Cancel a job that is queued or running
///
/// A job of a person's try needs its sender or an admin. Any other needs the `triage` role.
#[utoipa::path(post, path = "/jobs/{job}/cancel", tag = "jobs", security(("token" = ["triage"]), ("token" = ["try"])),
    params(("job" = i64, Path)), responses((status = OK, body = Job)))]
async fn cancel_job(
    TriagerOrTrier(caller): TriagerOrTrier,
    State(services): State<Services>,
    Path(job): Path<i64>,
) -> Result<Json<Job>> {
    let queue = &services.project_of_job(job).await?.queue;
    queue.cancel(&caller, job).await?;
    Ok(Json(queue.detail(job).await?.job))
}

/// Queue a cancelled job again, or the commit of a finished one
///
/// The answer is the job that will run. It needs the same roles as cancelling does.
#[utoipa::path(post, path = "/jobs/{job}/retry", tag = "jobs", security(("token" = ["triage"]), ("token" = ["try"])),
    params(("job" = i64, Path), IdempotencyKey), responses((status = OK, body = Job)))]
async fn retry_job(
    TriagerOrTrier(caller): TriagerOrTrier,
    State(services): State<Services>,
    Path(job): Path<i64>,
    IdempotencyKey(key): IdempotencyKey,
) -> Result<Json<Job>> {
    services.project_of_job(job).await?.regressions.retry_job(&caller, job, key.as_deref()).await.map(Json)
}

/// List a job's results, the worst first
#[utoipa::path(get, path = "/jobs/{job}/tests", tag = "jobs", params(("job" = i64, Path), TestFilter, Paging),
    responses((status = OK, body = Page<TestResult>)))]
async fn list_job_tests(
    _: Reader,
    State(services): State<Services>,
    Path(job): Path<i64>,
    Query(filter): Query<TestFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<TestResult>>> {
    services.project_of_job(job).await?.queue.tests(job, &filter, &paging).await.map(Json)
}

/// Read a job's log, byte for byte
///
/// The header `Portbot-Log-Bytes` gives the length of the whole log so far.
#[utoipa::path(get, path = "/jobs/{job}/log", tag = "jobs", params(("job" = i64, Path), LogRange),
    responses((status = OK, content_type = "text/plain", body = RawBytes)))]
async fn get_job_log(
    _: Reader,
    State(services): State<Services>,
    Path(job): Path<i64>,
    Query(range): Query<LogRange>,
) -> Result<impl IntoResponse> {
    let (bytes, length) = services.logs.read(job, &range).await?;
    Ok(([("content-type", "text/plain; charset=utf-8".to_owned()), ("portbot-log-bytes", length.to_string())], bytes))
}

/// Show what it takes to run a job again
///
/// It has the configuration's variables, which a tried patch can read too.
#[utoipa::path(get, path = "/jobs/{job}/reproduction", tag = "jobs", security(("token" = ["try"])),
    params(("job" = i64, Path)), responses((status = OK, body = Reproduction)))]
async fn get_reproduction(
    _: Trier,
    State(services): State<Services>,
    Path(job): Path<i64>,
) -> Result<Json<Reproduction>> {
    services.leases.reproduction(&services.projects, job).await.map(Json)
}

/// List the workers seen in the last week
#[utoipa::path(get, path = "/workers", tag = "workers", responses((status = OK, body = Vec<WorkerInfo>)))]
async fn list_workers(_: Reader, State(services): State<Services>) -> Result<Json<Vec<WorkerInfo>>> {
    Ok(Json(services.store.read().await?.workers(services.clock.now()).await?))
}
