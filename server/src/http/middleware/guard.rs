//! Keeps other web sites from using a visitor's browser against this server.

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, header};
use axum::middleware::map_request_with_state;
use axum::response::IntoResponse;
use tower_http::csrf::CsrfLayer;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::base::{Error, Result};
use crate::http::locality::is_loopback_name;
use crate::http::services::Services;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const CROSS_SITE: &str = "another site sent this request; open the page on this server, and try again there";

pub fn guard(routes: Router<Services>, services: &Services) -> Router<Services> {
    let set = |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    routes
        .layer(CsrfLayer::new().with_rejection_response(|_| Error::forbidden(CROSS_SITE).into_response()))
        .layer(map_request_with_state(services.clone(), check_host))
        .layer(set(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .layer(set(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(set(header::REFERRER_POLICY, "same-origin"))
}

/// Stops DNS rebinding: a site could point its own name at 127.0.0.1, and then read a server that trusts loopback.
async fn check_host(State(services): State<Services>, request: Request) -> Result<Request> {
    let authority = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = authority.as_ref().map_or("", |authority| authority.host().trim_matches(['[', ']']));
    let is_own =
        is_loopback_name(host) || services.access.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host));
    if is_own || !services.listen.ip().is_loopback() {
        return Ok(request);
    }
    Err(Error::forbidden(format!(
        "this server does not answer to the name `{host}`; start it with --host to allow that"
    )))
}
