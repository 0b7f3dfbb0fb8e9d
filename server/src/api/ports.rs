//! What a port owes.

use axum::extract::State;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Reader;
use crate::extract::{Json, Path};
use crate::tasks::Snapshot;
use crate::{App, Result};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_port)).routes(routes!(get_backlog)).routes(routes!(next_task))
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
