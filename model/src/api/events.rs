//! The messages of the event stream and the webhooks.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{EventKind, Millis};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// Grows with every event. Pass the last one seen as `after` to resume.
    pub id: i64,
    pub project: String,
    pub branch: String,
    pub kind: EventKind,
    pub at: Millis,
    /// One line for people.
    pub text: String,
    pub job: Option<i64>,
    pub task: Option<i64>,
}
