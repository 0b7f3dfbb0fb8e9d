//! Routes for a port task's draft, and for its workbench: the origin shown beside the draft and other ports.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::RawBytes;
use crate::base::{Deadline, Error, Result};
use crate::http::access::Reader;
use crate::http::extract::{Json, Path};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(get_draft)).routes(routes!(get_draft_patch)).routes(routes!(get_workbench))
}

/// Show a port task's draft onto the tip
#[utoipa::path(get, path = "/tasks/{task}/draft", tag = "drafts", params(("task" = i64, Path)), responses((status = OK, body = Draft)))]
async fn get_draft(_: Reader, State(services): State<Services>, Path(task): Path<i64>) -> Result<Json<Draft>> {
    services.project_of_task(task).await?.drafts.of_task(task).await.map(Json)
}

/// Download a port task's draft, for `git am`
#[utoipa::path(get, path = "/tasks/{task}/draft.patch", tag = "drafts", params(("task" = i64, Path)),
    responses((status = OK, content_type = "text/plain", body = RawBytes)))]
async fn get_draft_patch(
    _: Reader,
    State(services): State<Services>,
    Path(task): Path<i64>,
) -> Result<impl IntoResponse> {
    let patch = services.project_of_task(task).await?.drafts.of_task(task).await?.content.patch;
    if patch.is_empty() {
        return Err(Error::not_found(format!("the draft of task {task} changes nothing")));
    }
    Ok(([(header::CONTENT_DISPOSITION, format!("attachment; filename=\"task-{task}.patch\""))], patch))
}

/// Show a port task's origin beside its draft and the ports that have landed
#[utoipa::path(get, path = "/tasks/{task}/workbench", tag = "drafts", params(("task" = i64, Path)), responses((status = OK, body = Workbench)))]
async fn get_workbench(_: Reader, State(services): State<Services>, Path(task): Path<i64>) -> Result<Json<Workbench>> {
    let (workbench, _) = services.project_of_task(task).await?.drafts.workbench(task, Deadline::None).await?;
    Ok(Json(workbench.ready))
}
