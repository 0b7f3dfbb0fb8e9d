//! A port's files.

use axum::extract::State;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Reader;
use crate::extract::{Json, Path, Query};
use crate::slow::Patience;
use crate::views::files;
use crate::{App, Result};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_port_files)).routes(routes!(annotate_port_file))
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
    Ok(Json(files::annotate(&app, app.project(&project)?, (&port, &path), Patience::Endless).await?.ready))
}
