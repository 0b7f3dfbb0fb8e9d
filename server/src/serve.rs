//! Starts and stops a server: its store, its listener and its background loops.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::serve::ListenerExt;
use portbot_model::config::Config;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::data_folder::DataFolder;
use crate::project::Project;
use crate::store::Store;
use crate::webhooks::Webhook;
use crate::{App, Settings, access, api, dispatch, schedule, upstream, web};

/// How long requests that are under way get to finish.
const STOP_GRACE: Duration = Duration::from_secs(3);

pub struct Server {
    app: App,
    url: String,
    token: String,
    folder: DataFolder,
    loops: JoinSet<()>,
}

impl Server {
    pub async fn start(settings: Settings, configs: Vec<Config>) -> Result<Self> {
        let folder = DataFolder::open(&settings.data)?;
        let mut projects = BTreeMap::new();
        for config in configs {
            let name = config.project.name.clone();
            if projects.insert(name.clone(), Arc::new(Project::new(config, folder.mirror(&name)))).is_some() {
                bail!("two configurations name the project `{name}`; rename one");
            }
        }
        let listener = TcpListener::bind(settings.listen)
            .await
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", settings.listen))?;
        let store = match &settings.database {
            Some(url) if url.starts_with("postgres") => {
                Store::postgres(url).await.context("cannot open the --database")?
            }
            Some(_) => bail!("--database takes a postgres:// URL; leave it out for SQLite in the data folder"),
            None => Store::sqlite(&folder.database())
                .await
                .with_context(|| format!("cannot open {}", folder.database().display()))?,
        };
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let (url, token) = (format!("http://{address}"), folder.local_token(&store).await?);
        folder.publish_address(&url)?;
        let app = App::new(store, settings, projects);
        let mut webhooks = Vec::new();
        for project in app.projects().filter(|_| app.settings.follow) {
            for config in &project.config.webhooks {
                webhooks.push(Webhook::register(&app, project, config).await?);
            }
        }
        let mut loops = spawn_loops(&app, listener);
        webhooks.into_iter().for_each(|webhook| drop(loops.spawn(webhook.deliver())));
        Ok(Self { app, url, token, folder, loops })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The admin token in the data folder.
    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn data_folder(&self) -> &Path {
        self.folder.path()
    }

    /// Brings a project up to date with upstream now, and waits for that.
    pub async fn sync(&self, project: &str) -> Result<()> {
        let project = self.app.project(project)?;
        upstream::sync(&self.app, project).await;
        project.sync_status().failure.map_or(Ok(()), |failure| bail!(failure))
    }

    /// Queues `A..B`, one revision, or else the tip, on each of `targets`. Gives the jobs, oldest commit first.
    pub async fn queue_range(&self, project: &str, range: Option<&str>, targets: &[String]) -> Result<Vec<i64>> {
        Ok(schedule::queue_range(&self.app, self.app.project(project)?, range, targets).await?)
    }

    pub async fn stop(mut self) {
        self.app.stopping.cancel();
        let _ = tokio::time::timeout(STOP_GRACE, async { while self.loops.join_next().await.is_some() {} }).await;
        self.loops.shutdown().await;
        let _ = tokio::time::timeout(STOP_GRACE, self.app.store.close()).await;
    }
}

fn spawn_loops(app: &App, listener: TcpListener) -> JoinSet<()> {
    let router =
        web::routes(app).merge(api::routes()).layer(axum::middleware::from_fn_with_state(app.clone(), access::guard));
    let service = router.with_state(app.clone()).into_make_service_with_connect_info::<SocketAddr>();
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let http = axum::serve(listener, service).with_graceful_shutdown(app.stopping.clone().cancelled_owned());
    let mut loops = JoinSet::new();
    loops.spawn(async { _ = http.await });
    loops.spawn(dispatch::reap_leases(app.clone()));
    if app.store.is_shared() {
        loops.spawn(api::relay_peer_events(app.clone()));
    }
    for project in app.projects().filter(|_| app.settings.follow) {
        loops.spawn(upstream::follow(app.clone(), project.clone()));
        if project.config.drafts.enabled {
            loops.spawn(crate::drafts::keep_drafted(app.clone(), project.clone()));
        }
        loops.spawn(crate::disabled::watch(app.clone(), project.clone()));
        loops.spawn(crate::regressions::watch(app.clone(), project.clone()));
    }
    loops
}
