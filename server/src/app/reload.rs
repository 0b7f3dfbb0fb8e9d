//! Puts a configuration in force: at the start, and again on each reload.
//!
//! A project that has not changed goes on untouched. One that has gets new loops. Leases and the queue are in the
//! database, and so outlast either.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use portbot_model::api::Reloaded;
use portbot_model::config::Config;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use super::loops::Loops;
use super::settings::Settings;
use super::wiring;
use crate::base::Error;
use crate::http::{ProjectServices, ReloadRequests, Services, router};
use crate::projects::{Project, Projects};
use crate::sync::check_change;
use crate::webhooks::Webhook;

/// The configuration in force, and the routes that serve it.
#[derive(Clone)]
pub struct Generation {
    pub services: Services,
    pub router: Router,
}

pub struct Configurator {
    pub settings: Settings,
    pub mirrors: PathBuf,
    pub loops: Arc<Loops>,
    pub stopping: CancellationToken,
    pub upload_lock: Arc<Mutex<()>>,
    pub current: watch::Sender<Generation>,
}

impl Configurator {
    /// Serves requests for a reload, until the server stops.
    pub async fn run(self, mut requests: ReloadRequests) {
        while let Some(Some(reply)) = self.stopping.run_until_cancelled(requests.recv()).await {
            let reloaded = self.reload().await.map_err(|error| {
                Error::invalid(format!("the old configuration stays in force, since the new one fails: {error:#}"))
            });
            match &reloaded {
                Ok(reloaded) => tracing::info!("reloaded the configuration: {reloaded}"),
                Err(error) => tracing::error!("{error}"),
            }
            self.services().metrics.reload_failed.set(reloaded.is_err().into());
            let _ = reply.send(reloaded);
        }
    }

    async fn reload(&self) -> Result<Reloaded> {
        let read = self.settings.read_configs.clone().context("this server was not started by `portbot serve`")?;
        let configs = tokio::task::spawn_blocking(move || read()).await??;
        let current = self.services();
        for config in &configs {
            let old = current.by_project.get(&config.project.name);
            if old.is_none_or(|old| old.config != *config) {
                let new = self.build(config.clone());
                check_change(&new.syncer, old.map(|old| &*old.syncer)).await.with_context(|| new.name().to_owned())?;
            }
        }
        self.apply(configs).await
    }

    /// After an error nothing has changed.
    pub async fn apply(&self, configs: Vec<Config>) -> Result<Reloaded> {
        let before = self.services();
        let (by_project, reloaded) = self.rebuild(&before, configs)?;
        let rebuilt = reloaded.added.iter().chain(&reloaded.changed).map(|name| by_project[name].clone());
        let followed: Vec<_> = rebuilt.filter(|project| project.is_followed).collect();
        let mut webhooks = Vec::new();
        for project in &followed {
            for config in &project.config.webhooks {
                webhooks
                    .push((project, Webhook::register(&before.store, &before.clock, &project.project, config).await?));
            }
        }

        for name in reloaded.changed.iter().chain(&reloaded.removed) {
            let old = &before.by_project[name];
            old.retired.cancel();
            // Waits for its last sync, since its successor uses the same mirror.
            drop(old.repository.sync_lock.lock().await);
        }
        let by_name = by_project.iter().map(|(name, it)| (name.clone(), it.project.clone())).collect();
        let projects = Arc::new(Projects { by_name, replaced: self.stopping.child_token() });
        let services = Services { projects, by_project: Arc::new(by_project), ..before.clone() };
        self.current.send_replace(Generation { services: services.clone(), router: router(services.clone()) });
        before.projects.replaced.cancel();
        for (project, webhook) in webhooks {
            self.loops.spawn(format!("deliver the events of {}", project.name()), webhook, &project.retired);
        }
        for project in &followed {
            wiring::start_project_loops(&self.loops, &services, project);
        }
        Ok(reloaded)
    }

    /// Keeps the projects whose configuration is the same, and builds the others anew.
    fn rebuild(
        &self,
        before: &Services,
        configs: Vec<Config>,
    ) -> Result<(BTreeMap<String, Arc<ProjectServices>>, Reloaded)> {
        let mut projects = BTreeMap::new();
        let mut reloaded = Reloaded::default();
        for config in configs {
            let name = config.project.name.clone();
            ensure!(!projects.contains_key(&name), "two configurations name the project `{name}`; rename one");
            let project = match before.by_project.get(&name) {
                Some(old) if old.config == config => old.clone(),
                Some(old) => {
                    reloaded.changed.push(name.clone());
                    let new = self.build(config);
                    if new.sources_digest() == old.sources_digest() {
                        new.repository.inherit(&old.repository);
                    }
                    new
                }
                None => {
                    reloaded.added.push(name.clone());
                    self.build(config)
                }
            };
            projects.insert(name, project);
        }
        reloaded.removed = before.by_project.keys().filter(|name| !projects.contains_key(*name)).cloned().collect();
        Ok((projects, reloaded))
    }

    fn build(&self, config: Config) -> Arc<ProjectServices> {
        let project = Project::new(config, self.settings.follow, self.stopping.child_token());
        Arc::new(wiring::project_services(&self.services(), project, &self.mirrors, self.upload_lock.clone()))
    }

    fn services(&self) -> Services {
        self.current.borrow().services.clone()
    }
}
