//! Follows upstream: fetches it, updates the ledger, and brings tasks and jobs in line with it.

mod check;
mod ledger;
mod peers;
mod poll;
mod tips;
mod trunk;
mod update;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use portbot_model::Sha;
use portbot_store::Store;
use tokio::sync::Notify;

pub use check::check_change;
pub use peers::PeerWatcher;
pub use poll::Campaign;
pub use trunk::TrunkWatcher;

use crate::base::{Clock, Metrics};
use crate::history::Repository;
use crate::leader::Leader;
use crate::projects::Project;
use crate::queue::Queue;
use crate::tasks::Tasks;

pub struct Syncer {
    pub store: Store,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
    pub leader: Arc<Leader>,
    pub project: Arc<Project>,
    pub repository: Arc<Repository>,
    pub queue: Arc<Queue>,
    pub tasks: Arc<Tasks>,
    /// That of the default branch, on any other.
    pub trunk: Option<Arc<Syncer>>,
    pub state: SyncState,
}

#[derive(Default)]
pub struct SyncState {
    progress: Mutex<Progress>,
    /// A push hook has fired.
    pushed: Notify,
    /// Some server has seen upstream move.
    moved: Notify,
}

/// How far the syncs of this process have come.
#[derive(Clone, Default)]
struct Progress {
    /// The tips that tasks and jobs were last reconciled with, in the form that the database stores.
    reconciled: Option<String>,
    /// The default branch's tip at that time, on any other branch.
    trunk: Option<Sha>,
    /// By target: the newest landing that has been queued, and its commit.
    queued: HashMap<String, (u32, Sha)>,
}
