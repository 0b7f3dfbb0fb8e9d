//! What every handler and background loop shares.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use portbot_model::Millis;
use portbot_model::text::suggest;
use tokio_util::sync::CancellationToken;

use crate::access::RateLimit;
use crate::dispatch::{Upkeep, Waiting};
use crate::duties::Duties;
use crate::monitoring::{Metrics, Readiness};
use crate::project::Project;
use crate::reload::Reloader;
use crate::store::Store;
use crate::{Error, Result, Settings, now};

pub type Projects = BTreeMap<String, Arc<Project>>;

/// The projects are those of one configuration. A reload makes a new `App`, which shares all the rest.
#[derive(Clone)]
pub struct App {
    pub store: Store,
    pub settings: Arc<Settings>,
    pub metrics: Arc<Metrics>,
    pub readiness: Arc<Readiness>,
    pub rate_limit: Arc<RateLimit>,
    pub waiting: Arc<Waiting>,
    /// Held while an upload is read and added to its run.
    pub uploading: Arc<tokio::sync::Mutex<()>>,
    pub upkeep: Arc<Upkeep>,
    pub duties: Arc<Duties>,
    pub reloader: Reloader,
    /// The server is stopping, or whatever holds this `App` has been replaced by a reload.
    pub stopping: CancellationToken,
    projects: Arc<Projects>,
}

impl App {
    /// With no projects yet.
    pub fn new(store: Store, settings: Settings, reloader: Reloader) -> Self {
        Self {
            metrics: Arc::default(),
            readiness: Arc::default(),
            rate_limit: Arc::new(RateLimit::new(settings.access.rate_limit)),
            waiting: Arc::default(),
            uploading: Arc::default(),
            upkeep: Arc::default(),
            duties: Arc::new(Duties::new(store.is_shared())),
            reloader,
            stopping: CancellationToken::new(),
            projects: Arc::default(),
            store,
            settings: Arc::new(settings),
        }
    }

    /// One that can be stopped on its own.
    pub fn with_projects(&self, projects: Projects) -> Self {
        Self { projects: Arc::new(projects), stopping: self.stopping.child_token(), ..self.clone() }
    }

    /// One that lasts for as long as a project keeps its configuration.
    pub fn for_project(&self, project: &Project) -> Self {
        Self { stopping: project.retired.clone(), ..self.clone() }
    }

    pub fn projects(&self) -> impl Iterator<Item = &Arc<Project>> {
        self.projects.values()
    }

    pub fn project(&self, name: &str) -> Result<&Arc<Project>> {
        let known = || self.projects.keys().map(String::as_str);
        self.projects
            .get(name)
            .ok_or_else(|| Error::not_found(format!("there is no project `{name}`; {}", suggest(name, known()))))
    }

    pub fn lease_expiry(&self) -> Millis {
        now() + self.settings.lease_ttl.millis()
    }

    /// Sleeps. False if the server is stopping.
    pub async fn pause(&self, duration: Duration) -> bool {
        self.stopping.run_until_cancelled(tokio::time::sleep(duration)).await.is_some()
    }
}
