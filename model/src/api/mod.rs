//! The messages of `/api/v1`. Times are milliseconds since the Unix epoch.

mod access;
mod artifacts;
mod commit_info;
mod commits;
mod crashes;
mod disabled;
mod drafts;
mod error;
mod events;
mod jobs;
mod paging;
mod parity;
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

pub use access::*;
pub use artifacts::*;
pub use commit_info::*;
pub use commits::*;
pub use crashes::*;
pub use disabled::*;
pub use drafts::*;
pub use error::*;
pub use events::*;
pub use jobs::*;
pub use paging::*;
pub use parity::*;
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

pub use crate::{Confidence, EventKind};
