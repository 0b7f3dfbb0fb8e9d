//! What every handler and background loop shares.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use portbot_model::Millis;
use portbot_model::config::Interval;
use portbot_model::text::suggest;
use tokio_util::sync::CancellationToken;

use crate::project::Project;
use crate::store::Store;
use crate::{Access, Error, Result, now};

#[derive(Clone)]
pub struct Settings {
    pub data: PathBuf,
    /// A PostgreSQL URL. Without it, the store is SQLite in the data folder.
    pub database: Option<String>,
    pub listen: SocketAddr,
    pub access: Access,
    /// How long a worker may stay quiet before its job goes to another.
    pub lease_ttl: Interval,
    /// Poll upstream and queue its commits. Without it, only the jobs that are asked for run.
    pub follow: bool,
}

impl Settings {
    /// A server on any free loopback port.
    pub fn new(data: PathBuf) -> Self {
        Self {
            data,
            database: None,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            access: Access::default(),
            lease_ttl: Interval::seconds(30),
            follow: true,
        }
    }
}

#[derive(Clone)]
pub struct App {
    pub store: Store,
    pub settings: Arc<Settings>,
    pub stopping: CancellationToken,
    projects: Arc<BTreeMap<String, Arc<Project>>>,
}

impl App {
    pub fn new(store: Store, settings: Settings, projects: BTreeMap<String, Arc<Project>>) -> Self {
        Self { store, settings: Arc::new(settings), stopping: CancellationToken::new(), projects: Arc::new(projects) }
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
