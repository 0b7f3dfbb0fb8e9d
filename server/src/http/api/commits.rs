//! Commits, and the references in their messages.

use axum::extract::State;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::base::Result;
use crate::http::access::Reader;
use crate::http::extract::{Json, Path, PathProject, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(list_commits)).routes(routes!(get_commit)).routes(routes!(list_problems))
}

/// List landings with their results and port tasks, newest first
#[utoipa::path(get, path = "/projects/{project}/commits", tag = "commits", params(("project" = String, Path), ConsoleFilter, Paging),
    responses((status = OK, body = Page<ConsoleRow>)))]
async fn list_commits(
    _: Reader,
    PathProject(project): PathProject,
    Query(filter): Query<ConsoleFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ConsoleRow>>> {
    project.overview.console(&filter, &paging).await.map(Json)
}

/// Show a commit, named by position, hash or bug id
#[utoipa::path(get, path = "/projects/{project}/commits/{commit}", tag = "commits",
    params(("project" = String, Path), ("commit" = String, Path)), responses((status = OK, body = CommitDetail)))]
async fn get_commit(
    _: Reader,
    State(services): State<Services>,
    PathProject(project): PathProject,
    Path((_, commit)): Path<(String, String)>,
) -> Result<Json<CommitDetail>> {
    services.commit(&project, &commit).await.map(Json)
}

/// List the references that resolve to nothing or contradict themselves
#[utoipa::path(get, path = "/projects/{project}/problems", tag = "commits", params(("project" = String, Path), Paging),
    responses((status = OK, body = Page<ReferenceProblem>)))]
async fn list_problems(
    _: Reader,
    PathProject(project): PathProject,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ReferenceProblem>>> {
    project.overview.reference_problems(&paging).map(Json)
}
