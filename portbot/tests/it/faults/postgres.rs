//! A PostgreSQL of the run's own, with durable commits, on a disk that can fill up.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;

use portbot_testkit::eventually;
use rustix::process::{Signal, geteuid};

use super::node::Node;
use super::proxy::Backends;
use crate::machine::{Disk, postgres_program};
use crate::user::printed;

/// `nobody`, since PostgreSQL refuses to run as root.
const NOBODY: &str = "65534";
/// With small segments that are never reused, a full disk hits the write-ahead log too, and PostgreSQL panics.
const SETTINGS: &[&str] = &[
    "--fsync=on",
    "--synchronous_commit=on",
    "--listen_addresses=127.0.0.1",
    "--unix_socket_directories=",
    "--shared_buffers=32MB",
    "--max_wal_size=16MB",
    "--wal_recycle=off",
];

pub struct Postgres {
    pub node: Node,
    pub backends: Backends,
    password: String,
}

impl Postgres {
    /// `folder` is where `disk` is mounted.
    pub async fn create(disk: &Disk, folder: &Path, log: &Path) -> Self {
        let program = |name: &str| {
            let mut command = Command::new("setpriv");
            if geteuid().is_root() {
                command.args(["--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]);
            }
            command.arg(postgres_program(name)).args(["-D", "data"]).current_dir(folder);
            disk.enter(command.env("PATH", std::env::var_os("PATH").unwrap()))
        };
        // Any user of the machine can reach the port.
        let password = std::fs::read_to_string("/proc/sys/kernel/random/uuid").unwrap().trim().to_owned();
        std::fs::write(disk.view().join("password"), &password).unwrap();
        let mut initdb = program("initdb");
        initdb.args(["--username=portbot", "--auth=md5", "--pwfile=password", "--encoding=UTF8", "--no-locale"]);
        printed(&initdb.arg("--wal-segsize=1").output().unwrap(), 0);
        let mut server = program("postgres");
        server.args(SETTINGS);
        let postgres = Self { node: Node::new(server, log, Signal::QUIT), backends: Backends::default(), password };
        postgres.start();
        postgres.recover().await;
        postgres
    }

    pub fn url_through(&self, proxy: SocketAddr) -> String {
        format!("postgres://portbot:{}@{proxy}/postgres?sslmode=disable", self.password)
    }

    /// On a new port each time, since another test may have taken the last.
    pub fn start(&self) {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        self.node.start(&[("PGPORT", &address.port().to_string())]);
        *self.backends.lock().unwrap() = vec![address];
    }

    pub fn stop(&self, signal: Signal) {
        self.node.end(signal);
        self.backends.lock().unwrap().clear();
    }

    /// Waits until it takes connections. Like a service manager, it starts one again that has given up.
    pub async fn recover(&self) {
        let program = postgres_program("pg_isready");
        eventually("PostgreSQL is ready", async || {
            if self.node.has_died() {
                self.start();
            }
            let port = self.backends.lock().unwrap()[0].port().to_string();
            let mut probe = tokio::process::Command::new(&program);
            probe.args(["--quiet", "--host=127.0.0.1", "--port", &port]).status().await.unwrap().success().then_some(())
        })
        .await;
    }
}
