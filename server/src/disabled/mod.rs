//! Disabled tests: what the lists say at the tip, whether those tests pass by now, and the tasks to enable them.
//!
//! Only the expectations that people record are stored. The rest is derived from them, from git and from the runs, and
//! cached until one of those changes.

mod builder;
mod expect;
mod gaps;
mod lists;
mod probes;
mod rules;
mod run;
mod stale;
mod trials;
mod view;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use portbot_model::Sha;
use portbot_model::api::{DisabledRule, DisabledSummary, ListWarning, TestGap};
use portbot_store::Store;

use crate::base::{Clock, Result};
use crate::history::Repository;
use crate::leader::Leader;
use crate::projects::Project;
use crate::runs::Runs;
use crate::tasks::Tasks;
use lists::CachedLists;

pub struct DisabledTests {
    pub store: Store,
    pub clock: Clock,
    pub leader: Arc<Leader>,
    pub project: Arc<Project>,
    pub repository: Arc<Repository>,
    pub runs: Arc<Runs>,
    pub tasks: Arc<Tasks>,
    pub cache: DisabledCache,
}

#[derive(Default)]
pub struct DisabledCache {
    /// By target. Held during a refresh.
    lists: tokio::sync::Mutex<HashMap<String, CachedLists>>,
    report: Mutex<Option<Result<Arc<Report>>>>,
}

/// All that is known at one tip. Each list is in order of target.
#[derive(Default)]
struct Report {
    tips: Vec<Sha>,
    /// Ages and tasks are filled in for each request.
    rules: Vec<DisabledRule>,
    summaries: Vec<DisabledSummary>,
    gaps: Vec<TestGap>,
    warnings: BTreeSet<ListWarning>,
}
