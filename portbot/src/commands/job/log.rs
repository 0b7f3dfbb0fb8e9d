//! `portbot job log`.

use std::time::Duration;

use anyhow::{Context, Result};
use portbot_client::Client;
use portbot_model::api::{JobState, LogRange, TestFilter, TestResult};
use portbot_server::{DataFolder, Logs};
use portbot_store::{JobRow, Store};

use crate::cli::connection::Connection;
use crate::cli::output;

const FOLLOW_POLL: Duration = Duration::from_millis(300);

/// Where a job's log is read.
enum Source {
    Server(Client, i64),
    /// The database of a data folder that no server is using.
    Folder(Store, Box<JobRow>),
}

impl Source {
    async fn open(connection: &Connection, job: i64) -> Result<Self> {
        let is_idle = |data: &&std::path::Path| DataFolder::database_in(data).is_file() && !DataFolder::is_in_use(data);
        let Some(data) = connection.data.as_deref().filter(|_| connection.server.is_none()).filter(is_idle) else {
            return Ok(Self::Server(connection.client()?, job));
        };
        let database = DataFolder::database_in(data);
        let store = Store::sqlite(&database).await.with_context(|| format!("cannot open {}", database.display()))?;
        let row = store.read().await?.job(job).await?;
        Ok(Self::Folder(store, row.with_context(|| format!("{} has no job {job}", data.display()))?.into()))
    }

    async fn read(&self, range: &LogRange) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Server(client, job) => client.job_log(*job, range).await?.into(),
            Self::Folder(store, job) => Logs { store: store.clone() }.read(job.id, range).await?.0,
        })
    }

    /// The results that may be those of `test`, the worst first.
    async fn tests(&self, test: &str) -> Result<Vec<TestResult>> {
        Ok(match self {
            Self::Server(client, job) => {
                client.job_tests(*job, &TestFilter { outcome: None, q: Some(test.to_owned()) }, None).await?
            }
            Self::Folder(store, job) => {
                let mut tests = store.runs().results(job).await?.all();
                tests.sort_by_key(|result| std::cmp::Reverse(result.outcome.severity()));
                tests
            }
        })
    }

    /// The lease of the last attempt, and whether the log can still grow.
    async fn last_attempt(&self) -> Result<(Option<i64>, bool)> {
        let Self::Server(client, job) = self else { return Ok((None, false)) };
        let detail = client.job(*job).await?;
        let can_grow = matches!(detail.job.state, JobState::Queued | JobState::Running);
        Ok((detail.attempts.last().map(|attempt| attempt.lease), can_grow))
    }
}

pub async fn print(connection: &Connection, job: i64, test: Option<&str>, follow: bool, json: bool) -> Result<()> {
    let source = Source::open(connection, job).await?;
    let printed = match test {
        Some(test) => print_test(&source, job, test, json).await,
        None => print_all(&source, follow, json).await,
    };
    if let Source::Folder(store, _) = source {
        store.close().await;
    }
    printed
}

async fn print_test(source: &Source, job: i64, test: &str, json: bool) -> Result<()> {
    let tests = source.tests(test).await?;
    let span = tests.iter().filter(|result| result.id() == test || result.name == test).find_map(|result| result.log);
    let span = span.with_context(|| {
        format!("job {job} has no output of `{test}`; `portbot job show {job} --all` lists its tests")
    })?;
    print_range(source, LogRange { start: Some(span.start), end: Some(span.end), lease: None }, json).await.map(drop)
}

async fn print_all(source: &Source, follow: bool, json: bool) -> Result<()> {
    let mut range = LogRange::default();
    loop {
        // The state is read first, so that the last read of the log comes after the job's end.
        let (lease, can_grow) = source.last_attempt().await?;
        if lease != range.lease {
            range = LogRange { lease, ..LogRange::default() };
        }
        range = print_range(source, range, json).await?;
        if !follow || !can_grow || output::stdout_is_closed() {
            return Ok(());
        }
        tokio::time::sleep(FOLLOW_POLL).await;
    }
}

/// Prints the log as far as it goes. Returns the range that is still to print.
async fn print_range(source: &Source, mut range: LogRange, json: bool) -> Result<LogRange> {
    loop {
        let bytes = source.read(&range).await?;
        let start = range.start.unwrap_or(0);
        if bytes.is_empty() || output::stdout_is_closed() {
            return Ok(range);
        } else if json {
            output::json_lines([serde_json::json!({ "start": start, "text": String::from_utf8_lossy(&bytes) })])?;
        } else {
            output::log(&bytes)?;
        }
        range.start = Some(start + bytes.len() as u64);
    }
}
