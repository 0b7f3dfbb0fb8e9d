//! Starts a real server on a repository of the test's own, and plays its workers.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use portbot_client::Client;
use portbot_model::Status;
use portbot_model::api::*;
use portbot_model::config::{Config, Interval};
use portbot_server::{DataFolder, Server, Settings};
use portbot_store::MAX_ATTEMPTS;
pub use portbot_testkit::{Engine, on_both_engines, result};
use portbot_testkit::{Repository, postgres_database};
use sqlx::{Connection, SqliteConnection};
use tempfile::TempDir;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
/// So long that a lease expires only when a test moves the clock.
pub const LEASE_TTL: Duration = Duration::from_secs(3600);

pub const PROJECT: &str = "jit";
/// A change to it leaves x87 a debt.
pub const CODEGEN: &str = "src/ia32/codegen-ia32.c";

/// Two ports. A test's configuration is appended to the `[project]` table, so it may start with more of its keys.
pub const PORTS: &str = r#"
[ports.ia32]
files = ["src/ia32/**"]
[ports.x87]
files = ["src/x87/**"]
follows = ["ia32"]
"#;

/// Builds every commit on two targets.
pub const TARGETS: &str = r#"start = "r1"
[targets.x87]
[targets.ia32]
[build]
run = "make"
"#;

/// A repository and settings that a test can still change. The repository's first commit, r1, has both ports.
pub struct Setup {
    pub folder: TempDir,
    pub upstream: Repository,
    pub settings: Settings,
    pub repo: String,
    pub branch: &'static str,
}

impl Setup {
    pub async fn new(engine: Engine) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let upstream = Repository::init(&folder.path().join("upstream"));
        let code = "int emit(void) {\n  return 0;\n}\n";
        let files = [CODEGEN, "src/x87/codegen-x87.c", "src/ia32/frames-ia32.c", "src/x87/frames-x87.c"];
        upstream.commit("Begin", &files.map(|path| (path, code)));
        let mut settings = Settings::new(folder.path().join("data"));
        settings.lease_ttl = Interval(LEASE_TTL);
        if engine == Engine::Postgres {
            settings.database = Some(postgres_database().await);
        }
        Self { repo: upstream.path.display().to_string(), branch: "main", folder, upstream, settings }
    }

    pub fn config(&self, text: &str) -> Config {
        let Self { repo, branch, .. } = self;
        let text =
            format!("[project]\nname = \"{PROJECT}\"\nrepo = {repo:?}\nbranch = {branch:?}\npoll = \"1h\"\n{text}");
        Config::parse(text.as_bytes(), "portbot.toml").unwrap_or_else(|error| panic!("{error}"))
    }

    /// Starts the server, and has it read the history. It polls too rarely to matter: tests call `sync`.
    pub async fn start(self, config: &str) -> Harness {
        let config = self.config(config);
        let server = Server::start(self.settings.clone(), vec![config]).await.unwrap();
        let client = Client::new(server.url(), Some(server.token().to_owned())).unwrap();
        let harness = Harness { server, client, setup: self };
        harness.sync().await;
        harness
    }
}

pub struct Harness {
    pub server: Server,
    /// With the admin token.
    pub client: Client,
    pub setup: Setup,
}

impl Harness {
    pub async fn start(config: &str) -> Self {
        Setup::new(Engine::Sqlite).await.start(config).await
    }

    pub fn upstream(&self) -> &Repository {
        &self.setup.upstream
    }

    pub async fn sync(&self) {
        self.server.sync(PROJECT).await.unwrap();
    }

    pub async fn stop(self) -> Setup {
        self.server.stop().await;
        self.setup
    }

    pub async fn client_with(&self, name: &str, roles: &[Role]) -> Client {
        let token = self.client.create_token(&Identity { name: name.into(), roles: roles.to_vec() }).await.unwrap();
        Client::new(self.server.url(), Some(token.secret)).unwrap()
    }

    /// Asks for a path under `/api/v1/`, with no token.
    pub async fn get(&self, path: &str) -> reqwest::Response {
        http().get(format!("{}/api/v1/{path}", self.server.url())).send().await.unwrap()
    }

    pub async fn connect_to_sqlite(&self) -> SqliteConnection {
        let url = format!("sqlite:{}", DataFolder::database_in(&self.setup.settings.data).display());
        SqliteConnection::connect(&url).await.unwrap()
    }

    /// Runs the server's background loops until they have nothing left to do.
    pub async fn step(&self) {
        self.server.step_until_idle().await.unwrap();
    }

    /// Moves the server's clock forward, and runs whatever has become due.
    pub async fn advance(&self, by: Duration) {
        self.setup.settings.clock.advance(by);
        self.step().await;
    }

    /// Skips the pause before a job whose attempt failed is offered again.
    pub async fn skip_retry_delay(&self) {
        self.advance(4 * SECOND).await;
    }

    /// Fails every attempt at the next job for `target`, so that the job ends as `infra`.
    pub async fn fail_every_attempt(&self, target: &str, reason: &str) {
        for _ in 0..MAX_ATTEMPTS {
            self.skip_retry_delay().await;
            let lease = self.lease(&[target]).await;
            self.client.finish(lease.id, &RunReport::infra(reason.into())).await.unwrap();
        }
    }

    /// Every task, open or not.
    pub async fn tasks(&self) -> Vec<Task> {
        let filter = TaskFilter { state: Some(StateFilter::All), ..TaskFilter::default() };
        self.client.tasks(PROJECT, &filter, None).await.unwrap()
    }

    /// Every job, oldest first.
    pub async fn jobs(&self) -> Vec<Job> {
        self.client.jobs(PROJECT, &JobFilter::default(), None).await.unwrap().into_iter().rev().collect()
    }

    /// Lets the server queue whatever it will, and then takes the next job for one of `targets`, if there is one.
    pub async fn try_lease(&self, targets: &[&str]) -> Option<Lease> {
        self.step().await;
        self.client.lease(&lease_request("scripted", targets)).await.unwrap()
    }

    pub async fn lease(&self, targets: &[&str]) -> Lease {
        self.try_lease(targets).await.unwrap_or_else(|| panic!("no job is queued for {targets:?}"))
    }
}

pub fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

pub fn lease_request(worker: &str, targets: &[&str]) -> LeaseRequest {
    static REQUESTS: AtomicU64 = AtomicU64::new(0);
    let offers = targets.iter().map(|&target| Offer { project: PROJECT.into(), target: target.into(), problem: None });
    LeaseRequest {
        protocol: WORKER_PROTOCOL,
        worker: worker.into(),
        key: REQUESTS.fetch_add(1, Ordering::Relaxed).to_string(),
        offers: offers.collect(),
        wait_ms: 0,
    }
}

/// A clean build's report, which fails if any test does.
pub fn report(tests: impl IntoIterator<Item = TestResult>) -> RunReport {
    let tests: Vec<TestResult> = tests.into_iter().collect();
    let status = if tests.iter().any(|test| test.outcome.is_failure()) { Status::Fail } else { Status::Pass };
    RunReport { status, fingerprint: "gcc 12, qemu 7".into(), clean: true, tests, ..RunReport::infra(String::new()) }
}

/// What a worker says once it has begun a step of a clean build.
pub fn in_step(step: &str) -> ProgressReport {
    ProgressReport { step: step.into(), clean: true, timeout_ms: Some(3_600_000), ..ProgressReport::default() }
}

/// A passing report whose steps took so many minutes.
pub fn timed(steps: &[(&str, u64)]) -> RunReport {
    let step = |&(name, minutes): &(&str, u64)| StepResult {
        name: name.into(),
        ok: true,
        duration_ms: minutes * 60_000,
        tests_counted: None,
        log: LogSpan { start: 0, end: 0 },
    };
    RunReport { steps: steps.iter().map(step).collect(), ..report([]) }
}

/// Reads a stream up to the next event of a kind.
pub async fn read_until(stream: &mut reqwest::Response, kind: EventKind) -> Event {
    let mut text = String::new();
    loop {
        // The timeout only keeps a broken test from hanging.
        let chunk = tokio::time::timeout(2 * MINUTE, stream.chunk()).await.expect("the event comes");
        text.push_str(&String::from_utf8_lossy(&chunk.unwrap().unwrap()));
        let mut events =
            text.lines().filter_map(|line| serde_json::from_str::<Event>(line.strip_prefix("data: ")?).ok());
        if let Some(event) = events.find(|event| event.kind == kind) {
            return event;
        }
    }
}

/// The status and the message of a refusal.
#[track_caller]
pub fn refusal<T>(result: portbot_client::Result<T>) -> (u16, String) {
    match result {
        Err(portbot_client::Error::Refused { status, body }) => (status.as_u16(), body.message),
        Err(other) => panic!("expected a refusal, got {other}"),
        Ok(_) => panic!("expected a refusal, got an answer"),
    }
}
