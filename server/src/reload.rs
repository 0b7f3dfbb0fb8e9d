//! Puts a configuration in force: at the start, and again on each reload.
//!
//! A project that has not changed goes on untouched. One that has gets new loops. Leases and the queue are in the
//! database, and so outlast either.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::Router;
use portbot_model::api::Reloaded;
use portbot_model::config::Config;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::task::TaskTracker;

use crate::app::Projects;
use crate::project::Project;
use crate::webhooks::Webhook;
use crate::{
    App, Error, Result, access, api, disabled, drafts, duties, monitoring, regressions, saved_commits, tips, upstream,
    web,
};

type Reply = oneshot::Sender<Result<Reloaded>>;

/// Asks for a reload.
#[derive(Clone)]
pub struct Reloader(mpsc::Sender<Reply>);

pub struct Requests(mpsc::Receiver<Reply>);

impl Reloader {
    pub fn new() -> (Self, Requests) {
        let (sender, receiver) = mpsc::channel(8);
        (Self(sender), Requests(receiver))
    }

    pub async fn reload(&self) -> Result<Reloaded> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send(reply).await;
        answer.await.unwrap_or_else(|_| Err(Error::unavailable("the server is stopping")))
    }
}

/// The configuration in force, and the routes that serve it.
#[derive(Clone)]
pub struct Generation {
    pub app: App,
    pub router: Router,
}

pub struct Configurator {
    /// Has no projects, and stops only with the server.
    root: App,
    mirrors: PathBuf,
    loops: TaskTracker,
    current: watch::Sender<Generation>,
}

impl Configurator {
    pub fn new(root: App, mirrors: PathBuf, loops: TaskTracker) -> (Self, watch::Receiver<Generation>) {
        let (current, receiver) =
            watch::channel(Generation { app: root.with_projects(Projects::new()), router: Router::new() });
        (Self { root, mirrors, loops, current }, receiver)
    }

    /// Serves requests for a reload, until the server stops.
    pub async fn run(self, Requests(mut requests): Requests) {
        while let Some(Some(reply)) = self.root.stopping.run_until_cancelled(requests.recv()).await {
            let reloaded = self.reload().await.map_err(|error| {
                Error::invalid(format!("the old configuration stays in force, since the new one fails: {error:#}"))
            });
            match &reloaded {
                Ok(reloaded) => tracing::info!("reloaded the configuration: {reloaded}"),
                Err(error) => tracing::error!("{error}"),
            }
            self.root.metrics.reload_failed.set(reloaded.is_err().into());
            let _ = reply.send(reloaded);
        }
    }

    async fn reload(&self) -> anyhow::Result<Reloaded> {
        let read = self.root.settings.read_configs.clone().context("this server was not started by `portbot serve`")?;
        let configs = tokio::task::spawn_blocking(move || read()).await??;
        let current = self.current.borrow().app.clone();
        for config in &configs {
            let (name, old) = (&config.project.name, current.project(&config.project.name).ok().map(Arc::as_ref));
            if old.is_none_or(|old| old.config != *config) {
                upstream::check_change(&self.project(config.clone()), old).await.with_context(|| name.clone())?;
            }
        }
        self.apply(configs).await
    }

    fn project(&self, config: Config) -> Project {
        let mirror = self.mirrors.join(format!("{}.git", config.project.name));
        Project::new(config, mirror, self.root.stopping.child_token())
    }

    /// After an error nothing has changed.
    pub async fn apply(&self, configs: Vec<Config>) -> anyhow::Result<Reloaded> {
        let before = self.current.borrow().app.clone();
        let (mut projects, mut news) = (Projects::new(), Reloaded::default());
        for config in configs {
            let name = config.project.name.clone();
            let old = before.project(&name).ok();
            let project = match old {
                Some(old) if old.config == config => old.clone(),
                _ => {
                    if old.is_some() { &mut news.changed } else { &mut news.added }.push(name.clone());
                    Arc::new(self.project(config).in_place_of(old.map(Arc::as_ref)))
                }
            };
            ensure!(
                projects.insert(name.clone(), project).is_none(),
                "two configurations name the project `{name}`; rename one"
            );
        }
        news.removed =
            before.projects().map(|old| old.name().to_owned()).filter(|name| !projects.contains_key(name)).collect();
        let app = self.root.with_projects(projects);
        let fresh: BTreeSet<&String> = news.added.iter().chain(&news.changed).collect();
        let fresh: Vec<&Arc<Project>> = app
            .projects()
            .filter(|project| app.settings.follow && fresh.contains(&project.config.project.name))
            .collect();
        let mut webhooks = Vec::new();
        for project in &fresh {
            for config in &project.config.webhooks {
                webhooks.push(Webhook::register(&app.for_project(project), project, config).await?);
            }
        }

        for name in news.changed.iter().chain(&news.removed) {
            let old = before.project(name)?;
            old.retired.cancel();
            // Its successor uses the same mirror.
            drop(old.syncing.lock().await);
        }
        self.current.send_replace(Generation { app: app.clone(), router: router(&app) });
        before.stopping.cancel();
        webhooks.into_iter().for_each(|webhook| drop(self.loops.spawn(webhook.deliver())));
        fresh.into_iter().for_each(|project| self.follow(app.for_project(project), project));
        if app.store.is_shared() {
            self.loops.spawn(duties::keep(app.clone()));
            self.loops.spawn(upstream::heed_peers(app));
        }
        Ok(news)
    }

    fn follow(&self, app: App, project: &Arc<Project>) {
        if project.config.drafts.enabled {
            self.loops.spawn(drafts::keep_drafted(app.clone(), project.clone()));
        }
        self.loops.spawn(tips::keep_built(app.clone(), project.clone()));
        self.loops.spawn(saved_commits::keep_saved(app.clone(), project.clone()));
        self.loops.spawn(disabled::watch(app.clone(), project.clone()));
        self.loops.spawn(regressions::watch(app.clone(), project.clone()));
        self.loops.spawn(upstream::follow(app, project.clone()));
    }
}

fn router(app: &App) -> Router {
    (web::routes(app).merge(api::routes()).merge(monitoring::routes()))
        .layer(axum::middleware::from_fn_with_state(app.clone(), access::guard))
        .layer(axum::middleware::from_fn_with_state(app.clone(), monitoring::trace_request))
        .with_state(app.clone())
}
