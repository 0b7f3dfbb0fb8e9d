//! Projects as a whole.

use axum::extract::State;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::auth::Caller;
use crate::base::Result;
use crate::http::access::{Reader, Triager};
use crate::http::extract::{Json, PathProject, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(list_projects))
        .routes(routes!(get_project))
        .routes(routes!(today))
        .routes(routes!(sync_project))
        .routes(routes!(search))
}

/// List projects
#[utoipa::path(get, path = "/projects", tag = "projects", security((), ("token" = ["read"]), ("token" = ["worker"])),
    responses((status = OK, body = Vec<ProjectSummary>)))]
async fn list_projects(caller: Caller, State(services): State<Services>) -> Result<Json<Vec<ProjectSummary>>> {
    caller.require_reader_or_worker()?;
    let mut summaries = Vec::new();
    for project in services.projects() {
        summaries.push(services.summary(project).await?);
    }
    Ok(Json(summaries))
}

/// Show how a project's ports and targets stand
#[utoipa::path(get, path = "/projects/{project}", tag = "projects", params(("project" = String, Path), ProjectFilter),
    responses((status = OK, body = ProjectSummary)))]
async fn get_project(
    _: Reader,
    State(services): State<Services>,
    PathProject(project): PathProject,
    Query(filter): Query<ProjectFilter>,
) -> Result<Json<ProjectSummary>> {
    services.summary_of(&project, filter.port.as_deref()).await.map(Json)
}

/// Show what waits for the caller, on each branch of each project
#[utoipa::path(get, path = "/today", tag = "projects", params(TodayFilter), responses((status = OK, body = Vec<Today>)))]
async fn today(
    Reader(caller): Reader,
    State(services): State<Services>,
    Query(filter): Query<TodayFilter>,
) -> Result<Json<Vec<Today>>> {
    services.today(&caller, &filter).await.map(Json)
}

/// Look at upstream now, and wait for that
#[utoipa::path(post, path = "/projects/{project}/sync", tag = "projects", security(("token" = ["triage"])),
    params(("project" = String, Path)), responses((status = OK, body = ProjectSummary)))]
async fn sync_project(
    _: Triager,
    State(services): State<Services>,
    PathProject(project): PathProject,
) -> Result<Json<ProjectSummary>> {
    services.sync(&project).await.map(Json)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct SearchParameters {
    /// A position, a hash, a bug id, `#` and a task's number, a test, or words.
    q: String,
}

/// Search commits, tasks and tests
#[utoipa::path(get, path = "/projects/{project}/search", tag = "projects", params(("project" = String, Path), SearchParameters),
    responses((status = OK, body = Found)))]
async fn search(
    _: Reader,
    PathProject(project): PathProject,
    Query(query): Query<SearchParameters>,
) -> Result<Json<Found>> {
    project.overview.search(&query.q).await.map(Json)
}
