//! Tasks: what people work on. Each is a number for a derived fact, and its state follows from that fact and from
//! people's verdicts.
//!
//! Port tasks come from the ledger. `regressions` and `disabled` publish the facts behind the other kinds.

mod backlog;
mod cache;
mod describe;
mod export;
mod facts;
mod id_map;
mod index;
mod listing;
mod moves;
mod ordering;
mod publish;
mod reconcile;
mod rescan;
mod saved_commits;
mod snapshot;
mod status;
mod table;
mod verdicts;
mod view;

use std::sync::Arc;

use portbot_store::Store;

pub use facts::{Fact, Facts};
pub use reconcile::reconcile;
pub use saved_commits::CommitSaver;
pub use snapshot::{ResolvedTask, Snapshot};
pub use status::Derived;
pub use table::TaskTable;
pub use verdicts::checked_text;

use crate::base::Clock;
use crate::history::Repository;
use crate::leader::Leader;
use crate::projects::Project;
use cache::TaskCache;

pub struct Tasks {
    store: Store,
    clock: Clock,
    leader: Arc<Leader>,
    project: Arc<Project>,
    repository: Arc<Repository>,
    pub cache: TaskCache,
}

impl Tasks {
    pub fn new(
        store: Store,
        clock: Clock,
        leader: Arc<Leader>,
        project: Arc<Project>,
        repository: Arc<Repository>,
    ) -> Self {
        Self { store, clock, leader, project, repository, cache: TaskCache::default() }
    }
}
