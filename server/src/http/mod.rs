//! The only layer that knows HTTP. A handler checks the caller, calls one feature, and renders its answer.

mod access;
mod api;
mod body;
mod branches;
mod error;
mod extract;
mod health;
mod locality;
mod middleware;
mod policy;
mod rate_limit;
mod readiness;
mod reloader;
mod services;
mod web;

use axum::Router;
pub use axum::http::HeaderName;
use axum::middleware::from_fn_with_state;

pub use policy::{Access, TrustedProxy};
pub use rate_limit::RateLimit;
pub use reloader::{ReloadRequests, Reloader};
pub use services::{BranchUpdates, ProjectServices, Services};

pub fn router(services: Services) -> Router {
    let routes = web::routes(&services).merge(api::routes()).merge(health::routes());
    middleware::guard(routes, &services)
        .layer(from_fn_with_state(services.clone(), middleware::trace_request))
        .with_state(services)
}
