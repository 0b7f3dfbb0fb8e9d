//! What nearly every page and its template needs.

pub use askama::Template;
pub use axum::extract::State;
pub use axum::response::Response;
pub use portbot_model::api::*;
pub use portbot_model::{Outcome, Purpose, Status};

pub use super::badge::HasBadge;
pub use super::forms::Filter;
pub use super::links::Links;
pub use super::prose::Prose;
pub use super::visit::{Section, Visit};
pub use super::wording::{Count, Time};
pub use crate::base::Result;
pub use crate::http::extract::{Path, PathProject};
pub use crate::http::services::Services;
