//! A port task's draft, and the workbench around it.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::RawBytes;
use crate::access::Reader;
use crate::extract::{Json, Path};
use crate::slow::Patience;
use crate::tasks::Snapshot;
use crate::views::{tasks, workbench};
use crate::{App, Error, Result, drafts};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_draft)).routes(routes!(get_draft_patch)).routes(routes!(get_workbench))
}

async fn draft_of(app: &App, task: i64) -> Result<Draft> {
    let snapshot = Snapshot::read(app, tasks::project_of(app, task).await?).await?;
    let made = drafts::current(app, &snapshot, &snapshot.task(task)?, Patience::Endless).await?;
    Ok(made.expect("an endless wait ends with the draft").0)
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
    Ok(Json(workbench::workbench(&app, task, Patience::Endless).await?.ready))
}
