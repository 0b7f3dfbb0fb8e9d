//! Reads that span features: a project at a glance, a person's day, the console, a port's files and gaps, and search.

mod branches;
mod commit_titles;
mod commits;
mod files;
mod parity;
mod projects;
mod search;
mod today;

use std::sync::Arc;

use portbot_store::Store;

pub use projects::Fleet;

use crate::base::Clock;
use crate::history::Repository;
use crate::projects::Project;
use crate::queue::Queue;
use crate::regressions::Regressions;
use crate::tasks::Tasks;
use commit_titles::CommitTitles;

pub struct Overview {
    pub store: Store,
    pub clock: Clock,
    pub project: Arc<Project>,
    pub repository: Arc<Repository>,
    pub queue: Arc<Queue>,
    pub regressions: Arc<Regressions>,
    pub tasks: Arc<Tasks>,
    pub commit_titles: CommitTitles,
}
