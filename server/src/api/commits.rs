//! Commits, and the references in their messages.

use axum::extract::State;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Reader;
use crate::extract::{Json, Path, Query};
use crate::views::commits;
use crate::{App, Result};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_commits)).routes(routes!(get_commit)).routes(routes!(list_problems))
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
