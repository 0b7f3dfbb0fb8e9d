//! Patches to build and test.

use axum::extract::State;
use axum::http::StatusCode;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::IdempotencyKey;
use crate::access::{Reader, Trier};
use crate::extract::{Json, JsonAndBody, Path, Query, body_limit};
use crate::{App, Result, tries};

pub fn routes() -> OpenApiRouter<App> {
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
    State(app): State<App>,
    Path(project): Path<String>,
    IdempotencyKey(key): IdempotencyKey,
    JsonAndBody(request, _body): JsonAndBody<NewTry>,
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
