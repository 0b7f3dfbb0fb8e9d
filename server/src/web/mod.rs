//! The dashboard.

use axum::Router;

use crate::App;

pub fn routes(_: &App) -> Router<App> {
    Router::new()
}
