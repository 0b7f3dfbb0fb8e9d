//! The features that handlers call.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::Arc;

use portbot_store::Store;

use super::policy::Access;
use super::rate_limit::RateLimit;
use super::readiness::Readiness;
use super::reloader::Reloader;
use crate::artifacts::Artifacts;
use crate::auth::Tokens;
use crate::base::{Clock, Error, Metrics, Result};
use crate::disabled::DisabledTests;
use crate::drafts::Drafts;
use crate::history::Repository;
use crate::leader::Leader;
use crate::leases::Leases;
use crate::logs::Logs;
use crate::overview::Overview;
use crate::projects::{Project, Projects};
use crate::queue::{Queue, find_job};
use crate::regressions::Regressions;
use crate::sync::Syncer;
use crate::tasks::Tasks;
use crate::test_history::TestHistories;
use crate::tries::{Tries, find_try};
use crate::uploads::Uploads;

/// A reload makes a copy with other projects, and shares all the rest.
#[derive(Clone)]
pub struct Services {
    pub store: Store,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
    pub tokens: Tokens,
    pub leader: Arc<Leader>,
    pub leases: Arc<Leases>,
    pub logs: Logs,
    pub artifacts: Artifacts,
    pub access: Arc<Access>,
    pub listen: SocketAddr,
    pub rate_limit: Arc<RateLimit>,
    pub readiness: Arc<Readiness>,
    pub reloader: Reloader,
    pub projects: Arc<Projects>,
    /// Has an entry for each of `projects`.
    pub by_project: Arc<BTreeMap<String, Arc<ProjectServices>>>,
}

/// One project's features.
pub struct ProjectServices {
    pub project: Arc<Project>,
    pub repository: Arc<Repository>,
    pub queue: Arc<Queue>,
    pub tasks: Arc<Tasks>,
    pub tries: Arc<Tries>,
    pub uploads: Arc<Uploads>,
    pub disabled: Arc<DisabledTests>,
    pub drafts: Arc<Drafts>,
    pub regressions: Arc<Regressions>,
    pub syncer: Arc<Syncer>,
    pub overview: Overview,
    pub tests: TestHistories,
}

impl Deref for ProjectServices {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Services {
    pub fn projects(&self) -> impl Iterator<Item = &Arc<ProjectServices>> {
        self.by_project.values()
    }

    pub fn project(&self, name: &str) -> Result<&Arc<ProjectServices>> {
        Ok(&self.by_project[self.projects.get(name)?.name()])
    }

    pub async fn project_of_task(&self, id: i64) -> Result<&Arc<ProjectServices>> {
        let project = self.store.read().await?.project_of_task(id).await?;
        self.project(
            &project
                .ok_or_else(|| Error::not_found(format!("there is no task {id}; `portbot task list` shows them")))?,
        )
    }

    pub async fn project_of_job(&self, id: i64) -> Result<&Arc<ProjectServices>> {
        self.project(&find_job(&self.store, id).await?.project)
    }

    pub async fn project_of_try(&self, id: i64) -> Result<&Arc<ProjectServices>> {
        self.project(&find_try(&self.store, id).await?.project)
    }
}
