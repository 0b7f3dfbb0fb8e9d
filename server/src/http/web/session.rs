//! Signing a browser in with a token, and out again.

use std::time::Duration;

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};

use super::forms::Fields;
use super::links::local;
use super::visit::{Section, Visit};
use crate::auth::Caller;
use crate::base::Result;
use crate::http::access::COOKIE;
use crate::http::services::Services;

const SESSION_LIFETIME: Duration = Duration::from_hours(90 * 24);

pub fn routes() -> Router<Services> {
    Router::new().route("/signin", get(form).post(sign_in)).route("/signout", post(sign_out))
}

#[derive(Template)]
#[template(path = "signin.html")]
struct SignIn<'a> {
    next: &'a str,
    was_refused: bool,
}

async fn form(caller: Caller, State(services): State<Services>, uri: Uri) -> Result<Response> {
    let visit = Visit::open_to_all(&services, caller, uri);
    visit.page(None, Section::Other, "Sign in", &SignIn { next: local(&visit.parameter("next")), was_refused: false })
}

async fn sign_in(
    caller: Caller,
    State(services): State<Services>,
    uri: Uri,
    headers: HeaderMap,
    fields: Fields,
) -> Result<Response> {
    let secret = fields.get("token").trim();
    let next = local(fields.get("next"));
    if services.tokens.owner(secret).await?.is_some() {
        return Ok(with_cookie(&headers, secret, SESSION_LIFETIME, next));
    }
    let visit = Visit::open_to_all(&services, caller, uri);
    let page = visit.page(None, Section::Other, "Sign in", &SignIn { next, was_refused: true })?;
    Ok((StatusCode::UNAUTHORIZED, page).into_response())
}

async fn sign_out(headers: HeaderMap) -> Response {
    with_cookie(&headers, "", Duration::ZERO, "/")
}

fn with_cookie(request: &HeaderMap, secret: &str, lifetime: Duration, next: &str) -> Response {
    // TLS ends at a proxy, so only the browser can say that it was used.
    let is_https = request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let cookie = Cookie::build((COOKIE, secret.to_owned()))
        .path("/")
        .max_age(lifetime.try_into().unwrap_or_default())
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https);
    (CookieJar::new().add(cookie), Redirect::to(next)).into_response()
}
