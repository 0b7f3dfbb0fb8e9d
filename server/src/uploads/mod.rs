//! Turns the reports of a team's own CI into ordinary runs.

mod contents;
mod reading;
mod receive;
mod reruns;

use std::sync::Arc;

use portbot_store::Store;

pub use receive::DecodedUpload;

use crate::base::{Clock, Metrics};
use crate::history::Repository;
use crate::projects::Project;
use crate::queue::Queue;

pub struct Uploads {
    pub store: Store,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
    pub project: Arc<Project>,
    pub repository: Arc<Repository>,
    pub queue: Arc<Queue>,
    /// Shared by all projects. A parsed report can take hundreds of megabytes, so a server handles one at a time.
    pub one_at_a_time: Arc<tokio::sync::Mutex<()>>,
}
