//! `portbot job`.

mod fetch;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use portbot_client::Client;
use portbot_model::api::*;
use portbot_model::text::{count, truncate};
use portbot_model::{Outcome, Purpose, Status};

use crate::cli::output;
use crate::cli::print::crashes::print_crash;
use crate::cli::session::SessionArgs;
use crate::cli::wording::{branch, job_counts, job_result, name};

const FOLLOW_POLL: Duration = Duration::from_millis(300);
const TRY_NOTE: &str = "The try still passes if these tests also fail without its patch.";

/// List jobs, and read their results, logs and artifacts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot job log 42 --follow")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List jobs, newest first
    #[command(after_help = "Example:\n  portbot job list --commit r34571 --target x87")]
    List {
        /// Only this target's
        #[arg(long)]
        target: Option<String>,
        /// queued, running, done or cancelled
        #[arg(long)]
        state: Option<JobState>,
        /// history, confirm, bisect, probe or try
        #[arg(long)]
        purpose: Option<Purpose>,
        /// Only this commit's
        #[arg(long)]
        commit: Option<String>,
        /// Show at most this many
        #[arg(long, value_name = "N", default_value_t = 30)]
        limit: u32,
    },
    /// Show a job, the tests that did not pass, and where each crashed
    #[command(after_help = "Example:\n  portbot job show 42 --all")]
    Show {
        /// The job's number
        job: i64,
        /// List the passing tests too
        #[arg(long)]
        all: bool,
    },
    /// Print a job's log: byte for byte into a pipe, and without escape sequences on a terminal
    #[command(after_help = "Example:\n  portbot job log 42 --test jit/frame-dump")]
    Log {
        /// The job's number
        job: i64,
        /// Only this test's output; of several variants, the worst
        #[arg(long, conflicts_with = "follow")]
        test: Option<String>,
        /// Go on printing until the job ends
        #[arg(long, short)]
        follow: bool,
    },
    /// Download a job's artifacts: its cores, its crashed programs, and the files of [artifacts]
    #[command(after_help = "Example:\n  portbot job fetch 42 --to /tmp/job-42")]
    Fetch {
        /// The job's number
        job: i64,
        /// The folder to write them to; no file there is replaced [default: job-N]
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let client = self.session.connection.client()?;
        let json = self.session.format.json;
        match self.command {
            Command::List { target, state, purpose, commit, limit } => {
                let filter = JobFilter { target, state, purpose, commit };
                let jobs = client.jobs(&self.session.open().await?.project, &filter, Some(limit)).await?;
                let row = |job: &Job| {
                    [
                        job.id.to_string(),
                        name(&job.commit),
                        job.target.clone(),
                        job.purpose.to_string(),
                        job_result(job),
                        job_counts(job),
                    ]
                };
                let header = ["JOB", "COMMIT", "TARGET", "PURPOSE", "RESULT", "TESTS"];
                Ok(if json { output::json_lines(jobs) } else { output::table(header, jobs.iter().map(row)) }?)
            }
            Command::Fetch { job, to } => {
                fetch::fetch(&client, job, &to.unwrap_or_else(|| format!("job-{job}").into()), json).await
            }
            Command::Show { job, all } => show(&client, job, all, json).await,
            Command::Log { job, test: Some(test), .. } => {
                let tests = client.job_tests(job, &TestFilter { outcome: None, q: Some(test.clone()) }, None).await?;
                let span = tests
                    .iter()
                    .filter(|result| result.id() == test || result.name == test)
                    .find_map(|result| result.log);
                let span = span.with_context(|| {
                    format!("job {job} has no output of `{test}`; `portbot job show {job} --all` lists its tests")
                })?;
                print_log(&client, job, LogRange { start: Some(span.start), end: Some(span.end), lease: None }, json)
                    .await
                    .map(drop)
            }
            Command::Log { job, test: None, follow } => follow_log(&client, job, follow, json).await,
        }
    }
}

async fn show(client: &Client, id: i64, all: bool, json: bool) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Shown {
        #[serde(flatten)]
        detail: JobDetail,
        tests: Vec<TestResult>,
    }
    let detail = client.job(id).await?;
    let mut tests = client.job_tests(id, &TestFilter::default(), None).await?;
    tests.retain(|test| all || test.outcome != Outcome::Pass);
    if json {
        return Ok(output::json_lines([Shown { detail, tests }])?);
    }
    let job = &detail.job;
    let run = detail.job.run.as_ref();
    let is_failed_try = job.purpose == Purpose::Try && run.is_some_and(|run| run.status == Status::Fail);
    let attempt = |attempt: &Attempt| {
        let ending = attempt.ending.map_or("running", Ending::as_str);
        format!("{}  {} {ending} {}", output::time(attempt.started_at), attempt.worker, attempt.reason)
            .trim_end()
            .to_owned()
    };
    let artifacts = format!("{}; `portbot job fetch {id}` gets them", count(detail.artifacts.len(), "file"));
    output::line(format!("Job {id}: {} on {} ({})\n", name(&job.commit), job.target, job.purpose))?;
    output::fields([
        ("Result", job_result(job)),
        ("Branch", branch(&job.branch)),
        ("Why", run.map(|run| run.reason.clone()).unwrap_or_default()),
        ("Note", if is_failed_try { TRY_NOTE.to_owned() } else { String::new() }),
        ("Tests", job_counts(job)),
        ("Toolchain", run.map(|run| run.fingerprint.clone()).unwrap_or_default()),
        ("Attempts", detail.attempts.iter().map(attempt).collect::<Vec<_>>().join("\n")),
        ("Artifacts", if detail.artifacts.is_empty() { String::new() } else { artifacts }),
        ("Page", format!("{}/jobs/{id}", client.server())),
    ])?;
    if !tests.is_empty() {
        output::line("")?;
        let row = |test: &TestResult| {
            [test.id(), test.variant.clone(), test.outcome.to_string(), truncate(&test.detail, 200).into()]
        };
        output::table(["TEST", "VARIANT", "OUTCOME", "DETAIL"], tests.iter().map(row))?;
    }
    Ok(detail.crashes.iter().try_for_each(print_crash)?)
}

async fn follow_log(client: &Client, job: i64, follow: bool, json: bool) -> Result<()> {
    let mut range = LogRange::default();
    loop {
        // The state is read first, so that the last read of the log comes after the job's end.
        let detail = client.job(job).await?;
        let lease = detail.attempts.last().map(|attempt| attempt.lease);
        if lease != range.lease {
            range = LogRange { lease, ..LogRange::default() };
        }
        range = print_log(client, job, range, json).await?;
        if !follow || output::stdout_is_closed() || matches!(detail.job.state, JobState::Done | JobState::Cancelled) {
            return Ok(());
        }
        tokio::time::sleep(FOLLOW_POLL).await;
    }
}

/// Prints the log as far as it goes. Returns the range that is still to print.
async fn print_log(client: &Client, job: i64, mut range: LogRange, json: bool) -> Result<LogRange> {
    loop {
        let bytes = client.job_log(job, &range).await?;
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
