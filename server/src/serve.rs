//! Starts and stops a server: its store, its listener and its background loops.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::ServiceExt as _;
use axum::extract::Request;
use axum::serve::ListenerExt;
use portbot_model::api::Reloaded;
use portbot_model::config::Config;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;
use tower::ServiceExt as _;

use crate::access::tokens;
use crate::data_folder::DataFolder;
use crate::reload::{Configurator, Generation, Reloader};
use crate::store::Store;
use crate::{App, Settings, dispatch, duties, log_keeper, schedule, upstream};

/// How long requests that are under way get to finish.
const STOP_GRACE: Duration = Duration::from_secs(3);

pub struct Server {
    root: App,
    current: watch::Receiver<Generation>,
    url: String,
    token: String,
    folder: DataFolder,
    loops: TaskTracker,
}

impl Server {
    pub async fn start(settings: Settings, configs: Vec<Config>) -> Result<Self> {
        let folder = DataFolder::open(&settings.data)?;
        let listener = TcpListener::bind(settings.listen)
            .await
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", settings.listen))?;
        let store = open_store(&settings, &folder).await?.with_log_store(settings.log_store.clone());
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let token = match tokens::provide(&store, &settings.access).await? {
            Some(admin) => admin,
            None => folder.local_token(&store).await?,
        };
        let (loops, (reloader, requests)) = (TaskTracker::new(), Reloader::new());
        let root = App::new(store, settings, reloader);
        let (configurator, current) = Configurator::new(root.clone(), folder.mirrors(), loops.clone());
        let server = Self { root, current, url: format!("http://{address}"), token, folder, loops };
        configurator.apply(configs).await?;
        server.folder.publish_address(&server.url)?;
        server.loops.spawn(configurator.run(requests));
        server.spawn_loops(listener);
        Ok(server)
    }

    fn spawn_loops(&self, listener: TcpListener) {
        let (app, current) = (&self.root, self.current.clone());
        let service = tower::service_fn(move |request: Request| current.borrow().router.clone().oneshot(request));
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        let http = axum::serve(listener, service.into_make_service_with_connect_info::<SocketAddr>());
        self.loops.spawn(http.with_graceful_shutdown(app.stopping.clone().cancelled_owned()).into_future());
        self.loops.spawn(dispatch::reap_leases(app.clone()));
        if app.settings.tends_logs() {
            self.loops.spawn(log_keeper::keep_logs(app.clone()));
        }
    }

    fn app(&self) -> App {
        self.current.borrow().app.clone()
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The admin token in the data folder.
    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn lets_anyone_read(&self) -> bool {
        self.root.settings.access.lets_anyone_read(self.root.settings.listen)
    }

    pub fn data_folder(&self) -> &Path {
        self.folder.path()
    }

    /// Brings a project up to date with upstream now, and waits for that.
    pub async fn sync(&self, project: &str) -> Result<()> {
        let app = self.app();
        let project = app.project(project)?;
        upstream::sync(&app, project, upstream::Cause::Own).await;
        project.sync_status().failure.map_or(Ok(()), |failure| bail!(failure))
    }

    /// Queues `A..B`, one revision, or else the tip, on each of `targets`. Gives the jobs, oldest commit first.
    pub async fn queue_range(&self, project: &str, range: Option<&str>, targets: &[String]) -> Result<Vec<i64>> {
        let app = self.app();
        Ok(schedule::queue_range(&app, app.project(project)?, range, targets).await?)
    }

    /// Reads the configuration again. After an error, which is logged too, the old one stays in force.
    pub async fn reload(&self) -> Result<Reloaded> {
        Ok(self.root.reloader.reload().await?)
    }

    pub async fn stop(self) {
        self.root.stopping.cancel();
        self.loops.close();
        let _ = tokio::time::timeout(STOP_GRACE, self.loops.wait()).await;
        let close = async {
            if self.root.store.is_shared() {
                let _ = duties::leave(&self.root).await;
            }
            self.root.store.close().await;
        };
        let _ = tokio::time::timeout(STOP_GRACE, close).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.root.stopping.cancel();
    }
}

async fn open_store(settings: &Settings, folder: &DataFolder) -> Result<Store> {
    match &settings.database {
        Some(url) if url.starts_with("postgres") => Store::postgres(url).await.context("cannot open the --database"),
        Some(_) => bail!("--database takes a postgres:// URL; leave it out for SQLite in the data folder"),
        None => Store::sqlite(&folder.database())
            .await
            .with_context(|| format!("cannot open {}", folder.database().display())),
    }
}
