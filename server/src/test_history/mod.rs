//! Tests across targets and commits: the list of them, one test's history, and comparing its output.

mod comparison;
mod grid;
mod list;
mod timeline;

use std::sync::Arc;

use portbot_store::Store;

use crate::history::Repository;
use crate::logs::Logs;
use crate::projects::Project;
use crate::regressions::Regressions;
use crate::runs::Runs;

pub struct TestHistories {
    pub store: Store,
    pub logs: Logs,
    pub project: Arc<Project>,
    pub repository: Arc<Repository>,
    pub runs: Arc<Runs>,
    pub regressions: Arc<Regressions>,
}
