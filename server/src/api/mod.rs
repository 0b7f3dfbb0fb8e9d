//! `/api/v1`. Each route is registered together with its OpenAPI entry.

mod badges;
mod commits;
mod disabled;
mod drafts;
mod events;
mod files;
mod hooks;
mod jobs;
mod ports;
mod projects;
mod regressions;
mod server;
#[cfg(test)]
mod snapshot;
mod source;
mod tasks;
mod test_history;
mod tokens;
mod tries;
mod uploads;
mod work;

use std::sync::LazyLock;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::get;
use portbot_model::api::{ErrorBody, ListChange, StateFilter, TestChoice};
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use crate::{App, Error, Result};

const PREFIX: &str = "/api/v1";
/// For reports and imports.
const MAX_REPORT_BYTES: usize = 256 << 20;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Portbot", description = "Port tracking and regression testing. Times are milliseconds since the Unix epoch."),
    servers((url = "/api/v1")),
    security((), ("token" = ["read"])),
    // Schemas that only errors and query parameters use are not collected from the routes.
    components(schemas(ErrorBody, ListChange, StateFilter, TestChoice))
)]
struct Root;

/// A body that is not JSON.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
struct RawBytes(#[expect(dead_code, reason = "it only describes a body")] Vec<u8>);

fn documented_routes() -> (Router<App>, OpenApi) {
    let parts = [
        projects::routes(),
        commits::routes(),
        ports::routes(),
        tasks::routes(),
        drafts::routes(),
        tries::routes(),
        files::routes(),
        hooks::routes(),
        badges::routes(),
        jobs::routes(),
        test_history::routes(),
        uploads::routes(),
        disabled::routes(),
        regressions::routes(),
        events::routes(),
        tokens::routes(),
        server::routes(),
        work::routes(),
    ];
    let root = OpenApiRouter::with_openapi(<Root as utoipa::OpenApi>::openapi());
    let (router, mut document) = parts.into_iter().fold(root, OpenApiRouter::merge).split_for_parts();
    let bearer = SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build());
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let error = ContentBuilder::new().schema(Some(Ref::from_schema_name("ErrorBody"))).build();
    let error = ResponseBuilder::new().description("An error").content("application/json", error).build();
    for item in document.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.put, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), error.clone().into());
        }
    }
    (router, document)
}

/// The OpenAPI document.
pub fn document() -> &'static serde_json::Value {
    static DOCUMENT: LazyLock<serde_json::Value> =
        LazyLock::new(|| serde_json::to_value(documented_routes().1).expect("the document is plain data"));
    &DOCUMENT
}

pub fn routes() -> Router<App> {
    let api = (documented_routes().0.merge(source::routes()))
        .route("/openapi.json", get(async || axum::Json(document())))
        .fallback(async || Error::not_found(format!("there is no such route; {PREFIX}/openapi.json lists them")))
        .method_not_allowed_fallback(async || {
            Error::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "this route does not take that method")
        });
    Router::new().nest(PREFIX, api)
}

/// The `Idempotency-Key` header.
#[derive(utoipa::IntoParams)]
#[into_params(names("Idempotency-Key"), parameter_in = Header)]
struct IdempotencyKey(
    /// Sending the same key again creates nothing more.
    Option<String>,
);

impl FromRequestParts<App> for IdempotencyKey {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        match parts.headers.get("idempotency-key").map(|key| key.to_str()) {
            None | Some(Ok("")) => Ok(Self(None)),
            Some(Ok(key)) if key.len() <= 200 => Ok(Self(Some(key.to_owned()))),
            Some(_) => Err(Error::invalid("`Idempotency-Key` takes at most 200 ASCII characters")),
        }
    }
}
