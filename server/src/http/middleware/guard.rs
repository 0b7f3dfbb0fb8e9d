//! Keeps other web sites from using a visitor's browser against this server.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::base::{Error, Result};
use crate::http::services::Services;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn guard(State(services): State<Services>, request: Request, next: Next) -> Response {
    let mut response = match check_host(&services, request.headers()).and_then(|()| check_origin(&request)) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A site can point its own name at 127.0.0.1, and would then read a server that trusts loopback.
fn check_host(services: &Services, headers: &HeaderMap) -> Result<()> {
    let authority: Option<Authority> = text(headers, "host").and_then(|host| host.parse().ok());
    let host = authority.as_ref().map_or("", |authority| authority.host().trim_matches(['[', ']']));
    let is_own = host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
        || services.access.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host));
    if is_own || !services.listen.ip().is_loopback() {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "this server does not answer to the name `{host}`; start it with --host to allow that"
    )))
}

/// Browsers say where a request comes from. Other clients say nothing, and carry nobody's cookie.
fn check_origin(request: &Request) -> Result<()> {
    let headers = request.headers();
    let is_own = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == text(headers, "host"),
        (None, None) => true,
    };
    if is_own || request.method().is_safe() {
        return Ok(());
    }
    Err(Error::forbidden("another site sent this request; open the page on this server, and try again there"))
}
