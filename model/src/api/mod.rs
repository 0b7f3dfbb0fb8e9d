//! The messages of `/api/v1`. Times are milliseconds since the Unix epoch.

mod access;
mod commits;
mod disabled;
mod drafts;
mod events;
mod jobs;
mod projects;
mod regressions;
mod server;
mod tasks;
mod test_history;
mod tries;
mod uploads;
mod verdicts;
mod work;
mod workbench;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub use access::*;
pub use commits::*;
pub use disabled::*;
pub use drafts::*;
pub use events::*;
pub use jobs::*;
pub use projects::*;
pub use regressions::*;
pub use server::*;
pub use tasks::*;
pub use test_history::*;
pub use tries::*;
pub use uploads::*;
pub use verdicts::*;
pub use work::*;
pub use workbench::*;

pub const DEFAULT_PAGE_SIZE: u32 = 50;
pub const MAX_PAGE_SIZE: u32 = 1000;

/// The body of every error.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    /// A stable word for programs, such as `not_found` or `lease_lost`.
    pub code: String,
    /// What went wrong and what to do, for people.
    pub message: String,
}

/// One page of a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass this as `cursor` to get the next page. It is null on the last one.
    pub next: Option<String>,
}

/// Which page of a list to give.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// The most items to give: 50 unless set, and never over 1000.
    pub limit: Option<u32>,
}

impl Paging {
    pub fn first(limit: u32) -> Self {
        Self { cursor: None, limit: Some(limit) }
    }

    pub fn size(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, MAX_PAGE_SIZE) as usize
    }
}
