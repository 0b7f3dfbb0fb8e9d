//! Managing tokens.

use axum::extract::State;
use axum::http::StatusCode;
use portbot_model::api::{Identity, NewToken, Token};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::auth::Caller;
use crate::base::Result;
use crate::http::access::Admin;
use crate::http::extract::{Json, Path};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(whoami))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
}

/// Say who the caller is
///
/// The name is empty for a caller with no token.
#[utoipa::path(get, path = "/whoami", tag = "access", security((), ("token" = [])), responses((status = OK, body = Identity)))]
async fn whoami(Caller { name, roles, .. }: Caller) -> Json<Identity> {
    Json(Identity { name, roles })
}

/// List tokens
#[utoipa::path(get, path = "/tokens", tag = "access", security(("token" = ["admin"])), responses((status = OK, body = Vec<Token>)))]
async fn list_tokens(_: Admin, State(services): State<Services>) -> Result<Json<Vec<Token>>> {
    services.tokens.list().await.map(Json)
}

/// Make a token
#[utoipa::path(post, path = "/tokens", tag = "access", security(("token" = ["admin"])),
    request_body = Identity, responses((status = CREATED, body = NewToken)))]
async fn create_token(
    Admin(admin): Admin,
    State(services): State<Services>,
    Json(identity): Json<Identity>,
) -> Result<(StatusCode, Json<NewToken>)> {
    let token = services.tokens.create(identity).await?;
    tracing::info!("{} made the token {}", admin.name, token.name);
    Ok((StatusCode::CREATED, Json(token)))
}

/// Revoke a token
#[utoipa::path(delete, path = "/tokens/{name}", tag = "access", security(("token" = ["admin"])),
    params(("name" = String, Path)), responses((status = NO_CONTENT)))]
async fn revoke_token(
    Admin(admin): Admin,
    State(services): State<Services>,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    services.tokens.revoke(&name).await?;
    tracing::info!("{} revoked the token {name}", admin.name);
    Ok(StatusCode::NO_CONTENT)
}
