//! Projects, their commits and their ports.

use axum::extract::State;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::{Reader, Triager};
use crate::extract::{Json, Path, Query};
use crate::tasks::Snapshot;
use crate::views::{commits, projects};
use crate::{App, Result, upstream};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_projects))
        .routes(routes!(get_project))
        .routes(routes!(sync_project))
        .routes(routes!(list_commits))
        .routes(routes!(get_commit))
        .routes(routes!(list_problems))
        .routes(routes!(search))
        .routes(routes!(get_port))
        .routes(routes!(get_backlog))
        .routes(routes!(next_task))
}

/// List projects
#[utoipa::path(get, path = "/projects", tag = "projects", responses((status = OK, body = Vec<ProjectSummary>)))]
async fn list_projects(_: Reader, State(app): State<App>) -> Result<Json<Vec<ProjectSummary>>> {
    let mut summaries = Vec::new();
    for project in app.projects() {
        summaries.push(projects::summary(&app, project).await?);
    }
    Ok(Json(summaries))
}

/// Show how a project's ports and targets stand
#[utoipa::path(get, path = "/projects/{project}", tag = "projects", params(("project" = String, Path)),
    responses((status = OK, body = ProjectSummary)))]
async fn get_project(_: Reader, State(app): State<App>, Path(project): Path<String>) -> Result<Json<ProjectSummary>> {
    projects::summary(&app, app.project(&project)?).await.map(Json)
}

/// Look at upstream now, and wait for that
#[utoipa::path(post, path = "/projects/{project}/sync", tag = "projects", security(("token" = ["triage"])),
    params(("project" = String, Path)), responses((status = OK, body = ProjectSummary)))]
async fn sync_project(_: Triager, State(app): State<App>, Path(project): Path<String>) -> Result<Json<ProjectSummary>> {
    let project = app.project(&project)?;
    upstream::sync_detached(&app, project).await?;
    projects::summary(&app, project).await.map(Json)
}

/// List landings with their results and port tasks, newest first
#[utoipa::path(get, path = "/projects/{project}/commits", tag = "commits", params(("project" = String, Path), ConsoleFilter, Paging),
    responses((status = OK, body = Page<ConsoleRow>)))]
async fn list_commits(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<ConsoleFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ConsoleRow>>> {
    commits::console(&app, app.project(&project)?, &filter, &paging).await.map(Json)
}

/// Show a commit, named by position, hash or bug id
#[utoipa::path(get, path = "/projects/{project}/commits/{commit}", tag = "commits",
    params(("project" = String, Path), ("commit" = String, Path)), responses((status = OK, body = CommitDetail)))]
async fn get_commit(
    _: Reader,
    State(app): State<App>,
    Path((project, commit)): Path<(String, String)>,
) -> Result<Json<CommitDetail>> {
    commits::detail(&app, app.project(&project)?, &commit).await.map(Json)
}

/// List the references that resolve to nothing or contradict themselves
#[utoipa::path(get, path = "/projects/{project}/problems", tag = "commits", params(("project" = String, Path), Paging),
    responses((status = OK, body = Page<ReferenceProblem>)))]
async fn list_problems(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ReferenceProblem>>> {
    commits::reference_problems(app.project(&project)?, &paging).map(Json)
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
    crate::views::search::search(&app, app.project(&project)?, &query.q).await.map(Json)
}

/// Show what a port owes, and its lag
#[utoipa::path(get, path = "/projects/{project}/ports/{port}", tag = "ports",
    params(("project" = String, Path), ("port" = String, Path)), responses((status = OK, body = PortSummary)))]
async fn get_port(
    _: Reader,
    State(app): State<App>,
    Path((project, port)): Path<(String, String)>,
) -> Result<Json<PortSummary>> {
    Snapshot::read(&app, app.project(&project)?).await?.port_summary(&port).map(Json)
}

/// Show a port's debts over time
#[utoipa::path(get, path = "/projects/{project}/ports/{port}/backlog", tag = "ports",
    params(("project" = String, Path), ("port" = String, Path)), responses((status = OK, body = Vec<BacklogPoint>)))]
async fn get_backlog(
    _: Reader,
    State(app): State<App>,
    Path((project, port)): Path<(String, String)>,
) -> Result<Json<Vec<BacklogPoint>>> {
    Snapshot::read(&app, app.project(&project)?).await?.backlog(&port).map(Json)
}

/// Show the port task to do next
///
/// The answer is `null` if every open task is claimed or waits for one that is.
#[utoipa::path(get, path = "/projects/{project}/ports/{port}/next", tag = "ports",
    params(("project" = String, Path), ("port" = String, Path)), responses((status = OK, body = Option<Task>)))]
async fn next_task(
    _: Reader,
    State(app): State<App>,
    Path((project, port)): Path<(String, String)>,
) -> Result<Json<Option<Task>>> {
    let project = app.project(&project)?;
    project.port(&port)?;
    let snapshot = Snapshot::read(&app, project).await?;
    Ok(Json(snapshot.next(&port).map(|task| snapshot.describe(&task))))
}
