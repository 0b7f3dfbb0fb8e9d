//! A port's files.

use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::base::{Deadline, Result};
use crate::http::access::Reader;
use crate::http::extract::{Json, Path, PathProject, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(list_port_files)).routes(routes!(annotate_port_file))
}

/// List a port's files
#[utoipa::path(get, path = "/projects/{project}/ports/{port}/files", tag = "ports",
    params(("project" = String, Path), ("port" = String, Path)), responses((status = OK, body = Vec<PortFile>)))]
async fn list_port_files(
    _: Reader,
    PathProject(project): PathProject,
    Path((_, port)): Path<(String, String)>,
) -> Result<Json<Vec<PortFile>>> {
    project.overview.port_files(&port).await.map(Json)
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
    PathProject(project): PathProject,
    Path((_, port)): Path<(String, String)>,
    Query(FilePath { path }): Query<FilePath>,
) -> Result<Json<AnnotatedFile>> {
    Ok(Json(project.overview.annotate((&port, &path), Deadline::None).await?.ready))
}
