//! Error responses.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The body of every error.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    /// A stable word for programs, such as `not_found` or `lease_lost`.
    pub code: String,
    /// What went wrong and what to do, for people.
    pub message: String,
}
