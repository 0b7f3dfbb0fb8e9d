//! Portbot's store, scheduler, REST API and dashboard.
//!
//! `upstream` keeps each project's mirror and ledger current, `schedule` turns landings into jobs, and
//! `dispatch` leases them to workers. `views` answer questions for both `api` and `web`.

mod access;
mod api;
mod app;
mod body;
mod data_folder;
mod disabled;
mod dispatch;
mod drafts;
mod duties;
mod error;
mod extract;
mod history;
mod latest;
mod log_keeper;
mod monitoring;
mod project;
mod regressions;
mod reload;
mod run_list;
mod saved_commits;
mod schedule;
mod serve;
mod settings;
mod signing;
mod slow;
mod tasks;
mod tips;
mod tries;
mod uploads;
mod upstream;
mod views;
mod web;
mod webhooks;

pub use access::{Access, TrustedProxy};
pub use axum::http::HeaderName;
pub use data_folder::DataFolder;
pub use portbot_store as store;
pub use serve::Server;
pub use settings::{ReadConfigs, Settings};

use app::App;
use error::{Error, Result};

fn now() -> portbot_model::Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// Runs work that would hold up other requests.
async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}

fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system gives random numbers");
    hex::encode(bytes)
}
