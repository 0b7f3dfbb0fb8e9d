//! Turns the error of a dashboard route into a page that says where to go next.

use askama::Template;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use portbot_model::api::Role;

use super::links::Links;
use super::prose::{Prose, sentence};
use super::visit::{Section, Visit};
use crate::auth::Caller;
use crate::base::{Error, ErrorKind, Result};
use crate::http::error::status_of;
use crate::http::extract::branch_in;
use crate::http::services::Services;

const RETRY_SECONDS: &str = "3";

/// Attached to a form's error, so that the error page can show what was typed.
#[derive(Clone)]
pub struct Unsent {
    pub text: String,
    /// The page that the form was on.
    pub page: String,
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    visit: &'a Visit,
    heading: &'a str,
    message: String,
    project: Option<Links>,
    unsent: Option<&'a Unsent>,
    is_waiting: bool,
    wants_token: bool,
}

pub async fn as_pages(State(services): State<Services>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let response = next.run(Request::from_parts(parts.clone(), body)).await;
    // Rendering a page for each rate-limited request would defeat the limit.
    let error = response.extensions().get::<Error>().filter(|error| error.kind != ErrorKind::TooManyRequests);
    let Some(error) = error.cloned() else { return response };
    let unsent = response.extensions().get::<Unsent>().cloned();
    page(&services, parts, &error, unsent.as_ref()).await.unwrap_or(response)
}

async fn page(services: &Services, mut parts: Parts, error: &Error, unsent: Option<&Unsent>) -> Result<Response> {
    let caller = Caller::from_request_parts(&mut parts, services).await.unwrap_or_default();
    let is_page = parts.method.is_safe();
    // Signing in must lead back to a page, which the address of a form is not.
    let here = if is_page { Some(parts.uri.clone()) } else { unsent.and_then(|unsent| unsent.page.parse().ok()) };
    let visit = Visit::open_to_all(services, caller, here.unwrap_or_default());
    if is_page && error.kind == ErrorKind::Unauthorized {
        return Ok(Redirect::to(&visit.sign_in()).into_response());
    }
    let name = parts.uri.path().strip_prefix("/p/").and_then(|rest| rest.split('/').next());
    let find = |name| services.branch(name, branch_in(&parts.uri).as_deref()).or_else(|_| services.branch(name, None));
    let project = name.and_then(|name| find(name).ok()).filter(|_| visit.caller.may(Role::Read));
    let heading = match error.kind {
        ErrorKind::NotFound if is_page => "Not found",
        ErrorKind::Unauthorized => "Sign in first",
        ErrorKind::Forbidden => "Not allowed",
        ErrorKind::Unavailable => "Not ready yet",
        ErrorKind::Internal => "Something went wrong",
        _ if is_page => "This address does not work",
        _ => "Nothing was changed",
    };
    let content = ErrorPage {
        visit: &visit,
        heading,
        message: sentence(&error.message),
        project: project.map(|project| Links::new(project)),
        unsent,
        is_waiting: is_page && error.kind == ErrorKind::Unavailable,
        wants_token: matches!(error.kind, ErrorKind::Unauthorized | ErrorKind::Forbidden),
    };
    let mut page = visit.page(project.map(|it| &*it.project), Section::Other, heading, &content)?;
    if content.is_waiting {
        page.headers_mut().insert(header::REFRESH, HeaderValue::from_static(RETRY_SECONDS));
    }
    Ok((status_of(error.kind).0, page).into_response())
}
