//! Tasks and verdicts.

use axum::extract::State;
use axum::http::StatusCode;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::{IdempotencyKey, MAX_REPORT_BYTES};
use crate::base::Result;
use crate::http::access::{Admin, Reader, Triager};
use crate::http::body::body_limit;
use crate::http::extract::{BranchName, Json, JsonAndBody, Path, PathProject, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(import_verdicts))
        .layer(body_limit(MAX_REPORT_BYTES))
        .routes(routes!(list_tasks, file_task))
        .routes(routes!(get_task))
        .routes(routes!(export_verdicts, give_verdict))
}

/// List tasks: the open ones in working order, then the closed ones newest first
#[utoipa::path(get, path = "/projects/{project}/tasks", tag = "tasks", params(("project" = String, Path), TaskFilter, Paging),
    responses((status = OK, body = Page<Task>)))]
async fn list_tasks(
    _: Reader,
    PathProject(project): PathProject,
    Query(filter): Query<TaskFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Task>>> {
    project.tasks.list(&filter, &paging).await.map(Json)
}

/// File a port task
///
/// A port has one task for a commit, so filing it again gives the same task, with status 200.
#[utoipa::path(post, path = "/projects/{project}/tasks", tag = "tasks", security(("token" = ["triage"])),
    params(("project" = String, Path)), request_body = FileTask,
    responses((status = CREATED, body = Task), (status = OK, body = Task)))]
async fn file_task(
    Triager(caller): Triager,
    PathProject(project): PathProject,
    Json(request): Json<FileTask>,
) -> Result<(StatusCode, Json<Task>)> {
    let (task, is_new) = project.tasks.file(&caller, &request).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(task)))
}

/// Show a task with its evidence and its timeline
#[utoipa::path(get, path = "/tasks/{task}", tag = "tasks", params(("task" = i64, Path)), responses((status = OK, body = TaskDetail)))]
async fn get_task(_: Reader, State(services): State<Services>, Path(task): Path<i64>) -> Result<Json<TaskDetail>> {
    services.project_of_task(task).await?.tasks.detail(task).await.map(Json)
}

/// Give a verdict on one task or many
#[utoipa::path(post, path = "/projects/{project}/verdicts", tag = "tasks", security(("token" = ["triage"])),
    params(("project" = String, Path), IdempotencyKey), request_body = GiveVerdict, responses((status = OK, body = Vec<Task>)))]
async fn give_verdict(
    Triager(caller): Triager,
    State(services): State<Services>,
    name: BranchName,
    IdempotencyKey(key): IdempotencyKey,
    Json(request): Json<GiveVerdict>,
) -> Result<Json<Vec<Task>>> {
    let mut project = name.find(&services)?;
    // A task's number says which branch it is on.
    if let (None, Some(&first)) = (&name.branch, request.tasks.first()) {
        project = services
            .project_of_task(first)
            .await
            .ok()
            .filter(|it| it.project_name() == name.project)
            .unwrap_or(project);
    }
    project.tasks.give_verdict(&caller, &request, key.as_deref()).await.map(Json)
}

/// Export verdicts, oldest first
#[utoipa::path(get, path = "/projects/{project}/verdicts", tag = "tasks", params(("project" = String, Path), Paging),
    responses((status = OK, body = Page<VerdictRecord>)))]
async fn export_verdicts(
    _: Reader,
    PathProject(project): PathProject,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<VerdictRecord>>> {
    project.tasks.export(&paging).await.map(Json)
}

/// Import verdicts, keeping who gave them and when
#[utoipa::path(post, path = "/projects/{project}/verdicts/import", tag = "tasks", security(("token" = ["admin"])),
    params(("project" = String, Path)), request_body = Vec<VerdictRecord>, responses((status = OK, body = Imported)))]
async fn import_verdicts(
    _: Admin,
    PathProject(project): PathProject,
    JsonAndBody(records, _body): JsonAndBody<Vec<VerdictRecord>>,
) -> Result<Json<Imported>> {
    project.tasks.import(records).await.map(Json)
}
