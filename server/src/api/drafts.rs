//! Drafts, tries, and the other things on a porter's workbench.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{IdempotencyKey, RawBytes};
use crate::access::{Reader, Trier};
use crate::extract::{Json, Path, Query, body_limit};
use crate::tasks::Snapshot;
use crate::views::{files, tasks, workbench};
use crate::{App, Error, Result, drafts, tries};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_tries, create_try))
        // Room for base64.
        .layer(body_limit(MAX_PATCH_BYTES / 2 * 3))
        .routes(routes!(get_try))
        .routes(routes!(cancel_try))
        .routes(routes!(get_draft))
        .routes(routes!(get_draft_patch))
        .routes(routes!(get_workbench))
        .routes(routes!(list_port_files))
        .routes(routes!(annotate_port_file))
}

/// Have a patch built and tested
#[utoipa::path(post, path = "/projects/{project}/tries", tag = "tries", security(("token" = ["try"])),
    params(("project" = String, Path), IdempotencyKey), request_body = NewTry, responses((status = CREATED, body = Try)))]
async fn create_try(
    Trier(caller): Trier,
    State(app): State<App>,
    Path(project): Path<String>,
    IdempotencyKey(key): IdempotencyKey,
    Json(request): Json<NewTry>,
) -> Result<(StatusCode, Json<Try>)> {
    let id = tries::request(&app, app.project(&project)?, &caller, &request, key.as_deref()).await?;
    Ok((StatusCode::CREATED, Json(tries::view::detail(&app, id).await?)))
}

/// List tries, newest first
#[utoipa::path(get, path = "/projects/{project}/tries", tag = "tries", params(("project" = String, Path), Paging),
    responses((status = OK, body = Page<Try>)))]
async fn list_tries(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Try>>> {
    tries::view::list(&app, app.project(&project)?, &paging).await.map(Json)
}

/// Show a try, and its verdict once it has one
#[utoipa::path(get, path = "/tries/{try}", tag = "tries", params(("try" = i64, Path)), responses((status = OK, body = Try)))]
async fn get_try(_: Reader, State(app): State<App>, Path(id): Path<i64>) -> Result<Json<Try>> {
    tries::view::detail(&app, id).await.map(Json)
}

/// Cancel the jobs of one's own try that have not started
#[utoipa::path(post, path = "/tries/{try}/cancel", tag = "tries", security(("token" = ["try"])),
    params(("try" = i64, Path)), responses((status = OK, body = Try)))]
async fn cancel_try(Trier(caller): Trier, State(app): State<App>, Path(id): Path<i64>) -> Result<Json<Try>> {
    if tries::view::row(&app, id).await?.actor != caller.name {
        caller.require(Role::Admin)?;
    }
    let mut db = app.store.write().await?;
    tries::cancel(&mut db, id).await?;
    db.commit().await?;
    tries::view::detail(&app, id).await.map(Json)
}

async fn draft_of(app: &App, task: i64) -> Result<Draft> {
    let snapshot = Snapshot::read(app, tasks::project_of(app, task).await?).await?;
    Ok(drafts::current(app, &snapshot, &snapshot.task(task)?).await?.0)
}

/// Show a port task's draft onto the tip
#[utoipa::path(get, path = "/tasks/{task}/draft", tag = "drafts", params(("task" = i64, Path)), responses((status = OK, body = Draft)))]
async fn get_draft(_: Reader, State(app): State<App>, Path(task): Path<i64>) -> Result<Json<Draft>> {
    draft_of(&app, task).await.map(Json)
}

/// Download a port task's draft, for `git am`
#[utoipa::path(get, path = "/tasks/{task}/draft.patch", tag = "drafts", params(("task" = i64, Path)),
    responses((status = OK, content_type = "text/plain", body = RawBytes)))]
async fn get_draft_patch(_: Reader, State(app): State<App>, Path(task): Path<i64>) -> Result<impl IntoResponse> {
    let patch = draft_of(&app, task).await?.content.patch;
    if patch.is_empty() {
        return Err(Error::not_found(format!("the draft of task {task} changes nothing")));
    }
    Ok(([(header::CONTENT_DISPOSITION, format!("attachment; filename=\"task-{task}.patch\""))], patch))
}

/// Show a port task's origin beside its draft and the ports that have landed
#[utoipa::path(get, path = "/tasks/{task}/workbench", tag = "drafts", params(("task" = i64, Path)), responses((status = OK, body = Workbench)))]
async fn get_workbench(_: Reader, State(app): State<App>, Path(task): Path<i64>) -> Result<Json<Workbench>> {
    workbench::workbench(&app, task).await.map(Json)
}

/// List a port's files
#[utoipa::path(get, path = "/projects/{project}/ports/{port}/files", tag = "ports",
    params(("project" = String, Path), ("port" = String, Path)), responses((status = OK, body = Vec<PortFile>)))]
async fn list_port_files(
    _: Reader,
    State(app): State<App>,
    Path((project, port)): Path<(String, String)>,
) -> Result<Json<Vec<PortFile>>> {
    files::list(&app, app.project(&project)?, &port).await.map(Json)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct FilePath {
    /// From the repository's root.
    path: String,
}

/// Annotate a port's file with the commit that wrote each line, and what the file still lacks
#[utoipa::path(get, path = "/projects/{project}/ports/{port}/file", tag = "ports",
    params(("project" = String, Path), ("port" = String, Path), FilePath), responses((status = OK, body = AnnotatedFile)))]
async fn annotate_port_file(
    _: Reader,
    State(app): State<App>,
    Path((project, port)): Path<(String, String)>,
    Query(FilePath { path }): Query<FilePath>,
) -> Result<Json<AnnotatedFile>> {
    files::annotate(&app, app.project(&project)?, &port, &path).await.map(Json)
}
