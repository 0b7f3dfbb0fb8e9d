//! Regressions, flaky tests, and running commits again.

use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::IdempotencyKey;
use crate::base::Result;
use crate::http::access::{Reader, Triager};
use crate::http::extract::{Json, Path, PathProject, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(list_regressions))
        .routes(routes!(get_regression))
        .routes(routes!(bisect_regression))
        .routes(routes!(blame_regression))
        .routes(routes!(list_broken_targets))
        .routes(routes!(list_flaky_tests))
        .routes(routes!(retry_commit))
}

/// List regressions: the open ones oldest first, then the others newest first
#[utoipa::path(get, path = "/projects/{project}/regressions", tag = "regressions",
    params(("project" = String, Path), RegressionFilter, Paging), responses((status = OK, body = Page<Regression>)))]
async fn list_regressions(
    _: Reader,
    PathProject(project): PathProject,
    Query(filter): Query<RegressionFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Regression>>> {
    project.regressions.list(&filter, &paging).await.map(Json)
}

/// Show a regression, by its id or by its task's number
#[utoipa::path(get, path = "/projects/{project}/regressions/{regression}", tag = "regressions",
    params(("project" = String, Path), ("regression" = String, Path)), responses((status = OK, body = Regression)))]
async fn get_regression(
    _: Reader,
    PathProject(project): PathProject,
    Path((_, id)): Path<(String, String)>,
) -> Result<Json<Regression>> {
    project.regressions.detail(&id).await.map(Json)
}

/// Run a regression's suspects again, or try an earlier commit
#[utoipa::path(post, path = "/projects/{project}/regressions/{regression}/bisect", tag = "regressions",
    security(("token" = ["triage"])), params(("project" = String, Path), ("regression" = String, Path), IdempotencyKey),
    request_body = Bisect, responses((status = OK, body = Vec<Job>)))]
async fn bisect_regression(
    _: Triager,
    PathProject(project): PathProject,
    Path((_, id)): Path<(String, String)>,
    IdempotencyKey(key): IdempotencyKey,
    Json(request): Json<Bisect>,
) -> Result<Json<Vec<Job>>> {
    project.regressions.bisect(&id, &request, key.as_deref()).await.map(Json)
}

/// Name a regression's culprit, and open its task if it has none
#[utoipa::path(post, path = "/projects/{project}/regressions/{regression}/blame", tag = "regressions",
    security(("token" = ["triage"])), params(("project" = String, Path), ("regression" = String, Path), IdempotencyKey),
    request_body = NameCulprit, responses((status = OK, body = Task)))]
async fn blame_regression(
    Triager(caller): Triager,
    PathProject(project): PathProject,
    Path((_, id)): Path<(String, String)>,
    IdempotencyKey(key): IdempotencyKey,
    Json(request): Json<NameCulprit>,
) -> Result<Json<Task>> {
    project.regressions.blame(&caller, &id, &request, key.as_deref()).await.map(Json)
}

/// List the targets that are broken, and since when
#[utoipa::path(get, path = "/projects/{project}/broken", tag = "regressions", params(("project" = String, Path)),
    responses((status = OK, body = Vec<BrokenTarget>)))]
async fn list_broken_targets(_: Reader, PathProject(project): PathProject) -> Result<Json<Vec<BrokenTarget>>> {
    Ok(Json(project.regressions.broken()))
}

/// List flaky tests, those that failed most often first
#[utoipa::path(get, path = "/projects/{project}/flaky", tag = "regressions",
    params(("project" = String, Path), FlakyFilter, Paging), responses((status = OK, body = Page<FlakyTest>)))]
async fn list_flaky_tests(
    _: Reader,
    PathProject(project): PathProject,
    Query(filter): Query<FlakyFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<FlakyTest>>> {
    project.regressions.flaky(&filter, &paging).await.map(Json)
}

/// Run a commit again, on a clean build
#[utoipa::path(post, path = "/projects/{project}/retries", tag = "regressions", security(("token" = ["triage"])),
    params(("project" = String, Path), IdempotencyKey), request_body = Retry, responses((status = OK, body = Vec<Job>)))]
async fn retry_commit(
    _: Triager,
    PathProject(project): PathProject,
    IdempotencyKey(key): IdempotencyKey,
    Json(request): Json<Retry>,
) -> Result<Json<Vec<Job>>> {
    project.regressions.retry(&request, key.as_deref()).await.map(Json)
}
