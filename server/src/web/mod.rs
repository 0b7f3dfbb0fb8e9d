//! The dashboard: pages drawn on the server from the same `views` that the API serves.
//!
//! Each module in `pages` pairs with a file in `templates/`. A page renders its own content, and [`Visit`] frames it.

mod ansi;
mod assets;
mod badge;
mod chart;
mod diff;
mod errors;
mod forms;
mod links;
mod log;
mod pages;
mod prose;
mod session;
mod visit;
mod wording;

use axum::Router;
use axum::http::StatusCode;

use crate::{App, Error};

/// What nearly every page and its template needs.
mod prelude {
    pub use askama::Template;
    pub use axum::Router;
    pub use axum::extract::State;
    pub use axum::response::Response;
    pub use axum::routing::get;
    pub use portbot_model::api::*;
    pub use portbot_model::{Outcome, Purpose, Status};

    pub use super::badge::HasBadge;
    pub use super::forms::Filter;
    pub use super::links::Links;
    pub use super::prose::Prose;
    pub use super::visit::{Section, Visit};
    pub use super::wording::{Count, Time};
    pub use crate::extract::Path;
    pub(crate) use crate::{App, Result, views};
}

pub fn routes(app: &App) -> Router<App> {
    (pages::routes().merge(forms::routes()).merge(session::routes()).merge(assets::routes()))
        .fallback(async || Error::not_found("there is no page at this address"))
        .method_not_allowed_fallback(async || {
            let message = "this address is not used that way; start from a page";
            Error::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
        })
        .layer(axum::middleware::from_fn_with_state(app.clone(), errors::as_pages))
}
