//! Drafts: ports that the server writes, has tried, and offers to the porter.

mod builtin;
mod push;
mod run;
mod view;

use std::sync::Arc;

use portbot_model::Sha;
use portbot_model::api::{DraftContent, DraftState};
use portbot_store::Store;

pub use run::DraftLoop;

use crate::base::{BackgroundCache, Clock};
use crate::history::Repository;
use crate::leader::Leader;
use crate::projects::Project;
use crate::tasks::Tasks;
use crate::tries::Tries;

pub struct Drafts {
    pub store: Store,
    pub clock: Clock,
    pub leader: Arc<Leader>,
    pub project: Arc<Project>,
    pub repository: Arc<Repository>,
    pub tasks: Arc<Tasks>,
    pub tries: Arc<Tries>,
    pub on_demand: OnDemandDrafts,
}

/// The drafts that are made when someone opens a task that the loop does not keep drafted. The key is the origin, the
/// port, the last commit that could change the draft, and the commits to cherry-pick.
pub struct OnDemandDrafts(BackgroundCache<(Sha, String, Sha, Vec<Sha>), UntriedDraft>);

impl Default for OnDemandDrafts {
    /// A draft of a large backend takes a processor for a second, so one is made at a time.
    fn default() -> Self {
        Self(BackgroundCache::new(1, |draft| draft.content.patch.len() + draft.diff.len()))
    }
}

struct UntriedDraft {
    state: DraftState,
    content: DraftContent,
    diff: Vec<u8>,
}
