//! The processes of a run, and the proxies and disks between and under them.

use std::cell::{Cell, RefCell};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use portbot_client::Client;
use portbot_model::api::{Identity, Role, WorkerInfo};
use portbot_testkit::eventually;
use rustix::process::Signal;
use tempfile::TempDir;

use super::node::Node;
use super::postgres::Postgres;
use super::proxy::{Backends, Proxy};
use super::rng::Rng;
use super::upstream::PROJECT;
use super::{Engine, Scale};
use crate::machine::Disk;
use crate::user::User;

const WORKERS: usize = 3;
const LEASE_TTL: &str = "3s";
/// A server whose database is cut off does not answer, and another may.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Server {
    pub node: Node,
    /// Its data folder, as the test sees it.
    data: PathBuf,
    /// To PostgreSQL.
    pub link: Option<Proxy>,
    /// Set while the server is up. It bypasses every proxy.
    client: RefCell<Option<Client>>,
}

pub struct Worker {
    pub node: Node,
    /// To the servers.
    pub link: Proxy,
    number: usize,
    lives: Cell<u32>,
}

impl Worker {
    /// Changes at each restart, so that a killed worker's leases are not mistaken for its successor's.
    pub fn name(&self) -> String {
        format!("worker-{}.{}", self.number, self.lives.get())
    }

    pub fn start(&self) {
        self.lives.set(self.lives.get() + 1);
        self.node.start(&[("PORTBOT_WORKER_NAME", &self.name())]);
    }
}

/// Fields are dropped in this order: the processes first, then their database and disks.
pub struct Fleet {
    pub workers: Vec<Worker>,
    pub servers: Vec<Server>,
    pub postgres: Option<Postgres>,
    /// From the client that gives verdicts.
    pub client_link: Proxy,
    pub triage_token: String,
    /// Holds the first worker's folder.
    pub worker_disk: Disk,
    /// Holds PostgreSQL's files, or else the server's data folder.
    pub database_disk: Disk,
    _mount_point: TempDir,
    backends: Backends,
    turn: Cell<usize>,
}

impl Fleet {
    pub async fn start(user: &User, engine: Engine, scale: &Scale, rng: &mut Rng) -> Self {
        let binary = std::env::var_os("PORTBOT_FAULT_BINARY").unwrap_or(env!("CARGO_BIN_EXE_portbot").into());
        let logs = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("faults-{engine:?}").to_lowercase());
        fs::create_dir_all(&logs).unwrap();
        // Not under TMPDIR, which PostgreSQL's user may be unable to reach.
        let mount_point = tempfile::tempdir_in("/tmp").unwrap();
        fs::set_permissions(&mount_point, fs::Permissions::from_mode(0o755)).unwrap();
        let database_disk = Disk::mount(mount_point.path(), 128 + scale.jobs / 20);
        let postgres = match engine {
            Engine::Postgres => {
                Some(Postgres::create(&database_disk, mount_point.path(), &logs.join("postgres.log")).await)
            }
            Engine::Sqlite => None,
        };
        let mut servers = Vec::new();
        for number in 0..if postgres.is_some() { 2 } else { 1 } {
            let mut command = user.program(&binary);
            command.args(["serve", "--listen", "127.0.0.1:0", "--lease-ttl", LEASE_TTL, "--rate-limit", "0", "--data"]);
            let (data, link) = if let Some(postgres) = &postgres {
                let data = user.path(&format!("data-{number}"));
                let link = Proxy::start(&postgres.backends, rng.split()).await;
                command.arg(&data).env("PORTBOT_DATABASE", postgres.url_through(link.address));
                (data, Some(link))
            } else {
                command = database_disk.enter(command.arg(mount_point.path().join("data")));
                (database_disk.view().join("data"), None)
            };
            let node = Node::new(command, &logs.join(format!("server-{number}.log")), Signal::KILL);
            servers.push(Server { node, data, link, client: None.into() });
        }
        let backends = Backends::default();
        let mut fleet = Self {
            workers: Vec::new(),
            servers,
            postgres,
            client_link: Proxy::start(&backends, rng.split()).await,
            triage_token: String::new(),
            worker_disk: Disk::mount(&user.path("worker-0"), 32 + scale.jobs / 50),
            database_disk,
            _mount_point: mount_point,
            backends,
            turn: Cell::new(0),
        };
        // Together, as an orchestrator would start them on a new database.
        fleet.servers.iter().for_each(|server| server.node.start(&[]));
        for server in &fleet.servers {
            fleet.take_into_service(server).await;
        }
        fleet.ask("the history is read", async |client| client.project(PROJECT).await.ok()?.tip).await;
        fleet.triage_token = fleet.new_token("triager", Role::Triage).await;
        let token = fleet.new_token("workers", Role::Worker).await;
        for number in 0..WORKERS {
            let mut command = user.program(&binary);
            let link = Proxy::start(&fleet.backends, rng.split()).await;
            command.args(["worker", "--slots", "2", "--min-free", "1", "--folder", &format!("worker-{number}")]);
            command.env("PORTBOT_SERVER", format!("http://{}", link.address)).env("PORTBOT_TOKEN", &token);
            let command = if number == 0 { fleet.worker_disk.enter(&command) } else { command };
            let node = Node::new(command, &logs.join(format!("worker-{number}.log")), Signal::KILL);
            fleet.workers.push(Worker { node, link, number, lives: Cell::new(0) });
        }
        fleet.workers.iter().for_each(Worker::start);
        fleet
    }

    async fn new_token(&self, name: &str, role: Role) -> String {
        self.clients()[0].create_token(&Identity { name: name.into(), roles: vec![role] }).await.unwrap().secret
    }

    /// One for each server that is up.
    pub fn clients(&self) -> Vec<Client> {
        self.servers.iter().filter_map(|server| server.client.borrow().clone()).collect()
    }

    fn update_backends(&self) {
        let address = |client: &Client| client.server().trim_start_matches("http://").parse().unwrap();
        *self.backends.lock().unwrap() = self.clients().iter().map(address).collect();
    }

    pub fn kill_server(&self, server: &Server) {
        server.node.end(Signal::KILL);
        server.client.take();
        self.update_backends();
        fs::remove_file(server.data.join("address")).unwrap();
    }

    /// Waits until a server that has been started listens, and sends it traffic at once, ready or not.
    pub async fn take_into_service(&self, server: &Server) {
        let read = |name: &str| fs::read_to_string(server.data.join(name)).ok().map(|text| text.trim().to_owned());
        let listens = async || {
            server.node.assert_alive();
            read("address")
        };
        let address = eventually("a server listens", listens).await;
        server.client.replace(Some(Client::new(&address, read("token")).unwrap()));
        self.update_backends();
    }

    /// Asks the servers in turn until one gives what `question` wants.
    pub async fn ask<T>(&self, what: &str, question: impl AsyncFn(&Client) -> Option<T>) -> T {
        eventually(what, async || {
            self.servers.iter().for_each(|server| server.node.assert_alive());
            self.workers.iter().for_each(|worker| worker.node.assert_alive());
            let clients = self.clients();
            let turn = self.turn.replace(self.turn.get() + 1);
            tokio::time::timeout(REQUEST_TIMEOUT, question(clients.get(turn % clients.len().max(1))?)).await.ok()?
        })
        .await
    }

    /// What the servers know of a worker since its last restart.
    pub async fn worker_info(&self, worker: &Worker) -> Option<WorkerInfo> {
        let known = self.ask("a server lists the workers", async |client| client.workers().await.ok()).await;
        known.into_iter().find(|known| known.name == worker.name())
    }

    pub async fn jobs_held_by(&self, worker: &Worker) -> Vec<i64> {
        self.worker_info(worker).await.map(|known| known.jobs).unwrap_or_default()
    }

    pub async fn is_set_aside(&self, worker: &Worker) -> bool {
        let offers = self.worker_info(worker).await.map(|known| known.offers).unwrap_or_default();
        offers.iter().filter_map(|offer| offer.problem.as_ref()).any(|problem| problem.contains("the disk is full"))
    }
}
