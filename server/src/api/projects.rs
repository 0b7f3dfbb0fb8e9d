//! Projects as a whole.

use axum::extract::State;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::{Caller, Reader, Triager};
use crate::extract::{Json, Path, Query};
use crate::{App, Result, upstream, views};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_projects))
        .routes(routes!(get_project))
        .routes(routes!(sync_project))
        .routes(routes!(search))
}

/// List projects
#[utoipa::path(get, path = "/projects", tag = "projects", security((), ("token" = ["read"]), ("token" = ["worker"])),
    responses((status = OK, body = Vec<ProjectSummary>)))]
async fn list_projects(caller: Caller, State(app): State<App>) -> Result<Json<Vec<ProjectSummary>>> {
    caller.require_reader_or_worker()?;
    let mut summaries = Vec::new();
    for project in app.projects() {
        summaries.push(views::projects::summary(&app, project).await?);
    }
    Ok(Json(summaries))
}

/// Show how a project's ports and targets stand
#[utoipa::path(get, path = "/projects/{project}", tag = "projects", params(("project" = String, Path)),
    responses((status = OK, body = ProjectSummary)))]
async fn get_project(_: Reader, State(app): State<App>, Path(project): Path<String>) -> Result<Json<ProjectSummary>> {
    views::projects::summary(&app, app.project(&project)?).await.map(Json)
}

/// Look at upstream now, and wait for that
#[utoipa::path(post, path = "/projects/{project}/sync", tag = "projects", security(("token" = ["triage"])),
    params(("project" = String, Path)), responses((status = OK, body = ProjectSummary)))]
async fn sync_project(_: Triager, State(app): State<App>, Path(project): Path<String>) -> Result<Json<ProjectSummary>> {
    let project = app.project(&project)?;
    upstream::sync_detached(&app, project).await?;
    views::projects::summary(&app, project).await.map(Json)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct SearchQuery {
    /// A position, a hash, a bug id, `#` and a task's number, a test, or words.
    q: String,
}

/// Search commits, tasks and tests
#[utoipa::path(get, path = "/projects/{project}/search", tag = "projects", params(("project" = String, Path), SearchQuery),
    responses((status = OK, body = Found)))]
async fn search(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(query): Query<SearchQuery>,
) -> Result<Json<Found>> {
    views::search::search(&app, app.project(&project)?, &query.q).await.map(Json)
}
