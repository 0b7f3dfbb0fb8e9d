//! Patches to build and test.

use axum::extract::State;
use axum::http::StatusCode;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::IdempotencyKey;
use crate::base::Result;
use crate::http::access::{Reader, Trier};
use crate::http::body::body_limit;
use crate::http::extract::{Json, JsonAndBody, Path, PathProject, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(list_tries, create_try))
        // Room for base64.
        .layer(body_limit(MAX_PATCH_BYTES / 2 * 3))
        .routes(routes!(get_try))
        .routes(routes!(cancel_try))
}

/// Have a patch built and tested
#[utoipa::path(post, path = "/projects/{project}/tries", tag = "tries", security(("token" = ["try"])),
    params(("project" = String, Path), IdempotencyKey), request_body = NewTry, responses((status = CREATED, body = Try)))]
async fn create_try(
    Trier(caller): Trier,
    PathProject(project): PathProject,
    IdempotencyKey(key): IdempotencyKey,
    JsonAndBody(request, _body): JsonAndBody<NewTry>,
) -> Result<(StatusCode, Json<Try>)> {
    let id = project.tries.request(&caller, &request, key.as_deref()).await?;
    Ok((StatusCode::CREATED, Json(project.tries.detail(id).await?)))
}

/// List tries, newest first
#[utoipa::path(get, path = "/projects/{project}/tries", tag = "tries", params(("project" = String, Path), Paging),
    responses((status = OK, body = Page<Try>)))]
async fn list_tries(
    _: Reader,
    PathProject(project): PathProject,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Try>>> {
    project.tries.list(&paging).await.map(Json)
}

/// Show a try, and its verdict once it has one
#[utoipa::path(get, path = "/tries/{try}", tag = "tries", params(("try" = i64, Path)), responses((status = OK, body = Try)))]
async fn get_try(_: Reader, State(services): State<Services>, Path(id): Path<i64>) -> Result<Json<Try>> {
    services.project_of_try(id).await?.tries.detail(id).await.map(Json)
}

/// Cancel the jobs of one's own try
#[utoipa::path(post, path = "/tries/{try}/cancel", tag = "tries", security(("token" = ["try"])),
    params(("try" = i64, Path)), responses((status = OK, body = Try)))]
async fn cancel_try(Trier(caller): Trier, State(services): State<Services>, Path(id): Path<i64>) -> Result<Json<Try>> {
    let tries = &services.project_of_try(id).await?.tries;
    tries.cancel(&caller, id).await?;
    tries.detail(id).await.map(Json)
}
