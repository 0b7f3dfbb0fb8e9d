//! The queue, and reading jobs back with their runs.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use portbot_model::api::{EventKind, JobState, Run};
use portbot_model::text::count;
use portbot_model::{Millis, Purpose, Sha};
use serde::{Deserialize, Serialize};

use super::query::{Query, from_json, row, sql, to_json};
use super::{Db, NewEvent, Result, compress, damaged, decompress, digest};

/// Higher goes first; within one, the newest landing does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Only for a worker that has nothing else to do.
    Idle = 0,
    /// A gap whose result can be foreseen.
    Foregone = 10,
    Backfill = 20,
    /// A commit that a bisection may need two steps from now.
    TwoStepsAhead = 24,
    OneStepAhead = 26,
    /// The try of a draft. One that keeps failing is tried again with every commit.
    Draft = 28,
    /// Confirming or bisecting a failure.
    Inquiry = 30,
    Tip = 40,
    /// A person is waiting.
    Asked = 50,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobOptions {
    pub clean: bool,
    pub only: Vec<String>,
    /// From [`Db::add_patch`].
    pub patch: Option<String>,
    /// An admin's consent to the patch using the network.
    pub allow_network: bool,
    /// Chooses among rotating variants. Without it, all of them run.
    pub seed: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct NewJob {
    pub target: String,
    /// Queueing a key again adds nothing, but revives the job if it was cancelled.
    pub key: String,
    pub sha: Sha,
    pub landing: u32,
    pub purpose: Purpose,
    pub priority: Priority,
    pub options: JobOptions,
}

#[derive(Debug, Clone, PartialEq)]
pub struct JobRow {
    pub id: i64,
    pub project: String,
    pub target: String,
    pub key: String,
    pub sha: Sha,
    pub landing: u32,
    pub purpose: Purpose,
    pub options: JobOptions,
    /// Whether its run speaks for the whole commit on this target.
    pub whole: bool,
    pub state: JobState,
    /// The digest of the plan that it was last handed out under.
    pub plan: Option<String>,
    pub created_at: Millis,
    pub run: Option<RunRow>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RunRow {
    pub summary: Run,
    pub started_at: Option<Millis>,
    pub roster: i64,
    pub failures_only: Vec<String>,
}

/// Which of a project's jobs to read. Each part that is set must hold.
#[derive(Debug, Clone, Default)]
pub struct JobSelection<'a> {
    pub target: Option<&'a str>,
    pub state: Option<JobState>,
    pub purpose: Option<Purpose>,
    pub landings: Option<RangeInclusive<u32>>,
    pub sha: Option<Sha>,
    pub key: Option<&'a str>,
    /// Only those that speak for the whole commit.
    pub whole: bool,
    pub before_id: Option<i64>,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct JobCount {
    pub project: String,
    pub target: String,
    #[sqlx(try_from = "String")]
    pub state: JobState,
    #[sqlx(try_from = "i64")]
    pub jobs: u32,
}

#[derive(sqlx::FromRow)]
struct Joined {
    id: i64,
    project: String,
    target: String,
    key: String,
    #[sqlx(try_from = "String")]
    sha: Sha,
    #[sqlx(try_from = "i64")]
    landing: u32,
    #[sqlx(try_from = "String")]
    purpose: Purpose,
    options: String,
    whole: bool,
    #[sqlx(try_from = "String")]
    state: JobState,
    plan: Option<String>,
    created_at: Millis,
    status: Option<String>,
    reason: Option<String>,
    fingerprint: Option<String>,
    clean: Option<bool>,
    roster: Option<i64>,
    counts: Option<String>,
    steps: Option<String>,
    failures_only: Option<String>,
    started_at: Option<Millis>,
    finished_at: Option<Millis>,
}

impl Joined {
    fn into_job(self) -> Result<JobRow> {
        let run = match self.status {
            None => None,
            Some(status) => Some(RunRow {
                summary: Run {
                    status: status.parse().map_err(damaged)?,
                    reason: self.reason.unwrap_or_default(),
                    fingerprint: self.fingerprint.unwrap_or_default(),
                    clean: self.clean.unwrap_or_default(),
                    counts: from_json(&self.counts.unwrap_or_default())?,
                    steps: from_json(&self.steps.unwrap_or_default())?,
                    finished_at: self.finished_at.unwrap_or_default(),
                },
                started_at: self.started_at,
                roster: self.roster.unwrap_or_default(),
                failures_only: from_json(&self.failures_only.unwrap_or_default())?,
            }),
        };
        let Self { id, project, target, key, sha, landing, purpose, whole, state, plan, created_at, .. } = self;
        let options = from_json(&self.options)?;
        Ok(JobRow { id, project, target, key, sha, landing, purpose, options, whole, state, plan, created_at, run })
    }
}

const JOBS_WITH_RUNS: &str = "SELECT * FROM jobs LEFT JOIN runs ON runs.job = jobs.id";

fn latest(condition: &'static str, (project, target): (&str, &str), landing: u32, limit: usize) -> Query {
    sql!(JOBS_WITH_RUNS)
        .then_bind(" WHERE state = 'done' AND whole AND status <> 'infra' AND project = ", project)
        .then(condition)
        .then_bind(" AND target = ", target)
        .then_bind(" AND landing <= ", landing)
        .then_bind(" ORDER BY landing DESC, jobs.id DESC LIMIT ", limit)
}

impl Db {
    /// Gives the number of jobs that were not queued before.
    pub async fn queue_jobs(&mut self, project: &str, jobs: Vec<NewJob>, now: Millis) -> Result<u64> {
        let row = |job: NewJob| {
            let whole = !matches!(job.purpose, Purpose::Probe | Purpose::Try) && job.options.only.is_empty();
            let (options, priority) = (to_json(&job.options), job.priority as i64);
            row![
                project,
                job.target,
                job.key,
                job.sha,
                job.landing,
                job.purpose,
                options,
                whole,
                priority,
                JobState::Queued,
                now
            ]
        };
        let head = "INSERT INTO jobs (project, target, key, sha, landing, purpose, options, whole, priority, state, created_at)";
        let revive = "ON CONFLICT (project, target, key)
            DO UPDATE SET state = 'queued', priority = excluded.priority WHERE jobs.state = 'cancelled'";
        let queued = self.insert(head, jobs.into_iter().map(row).collect(), revive).await?;
        if queued > 0 {
            self.announce(NewEvent::new(
                project,
                EventKind::JobsQueued,
                now,
                format!("{} queued", count(queued, "job")),
            ));
        }
        Ok(queued)
    }

    /// Cancels those of these jobs that are still queued.
    pub async fn cancel_jobs(&mut self, ids: &[i64]) -> Result<()> {
        for ids in ids.chunks(500) {
            let query = sql!("UPDATE jobs SET state = 'cancelled' WHERE state = 'queued'");
            self.execute(query.then_list(" AND id IN ", ids.iter().copied())).await?;
        }
        Ok(())
    }

    /// Moves a target's queued history jobs at these landings from one priority to another.
    pub async fn reprioritize(
        &mut self,
        (project, target): (&str, &str),
        landings: RangeInclusive<u32>,
        from: Priority,
        to: Priority,
    ) -> Result<()> {
        let text = "UPDATE jobs SET priority = $6 WHERE project = $1 AND target = $2 AND state = 'queued'
            AND purpose = 'history' AND landing BETWEEN $3 AND $4 AND priority = $5";
        let query = sql!(text, project, target, *landings.start(), *landings.end(), from as i64, to as i64);
        self.execute(query).await.map(drop)
    }

    async fn read_jobs(&mut self, query: Query) -> Result<Vec<JobRow>> {
        self.all(query).await?.into_iter().map(Joined::into_job).collect()
    }

    pub async fn job(&mut self, id: i64) -> Result<Option<JobRow>> {
        Ok(self.read_jobs(sql!(JOBS_WITH_RUNS).then_bind(" WHERE id = ", id)).await?.pop())
    }

    pub async fn jobs_by_id(&mut self, ids: &[i64]) -> Result<HashMap<i64, JobRow>> {
        let mut jobs = Vec::new();
        for ids in ids.chunks(500) {
            jobs.extend(self.read_jobs(sql!(JOBS_WITH_RUNS).then_list(" WHERE id IN ", ids.iter().copied())).await?);
        }
        Ok(jobs.into_iter().map(|job| (job.id, job)).collect())
    }

    /// Newest job first.
    pub async fn jobs(&mut self, project: &str, selection: JobSelection<'_>) -> Result<Vec<JobRow>> {
        let query = sql!(JOBS_WITH_RUNS)
            .then_bind(" WHERE project = ", project)
            .then_if(" AND target = ", selection.target)
            .then_if(" AND state = ", selection.state)
            .then_if(" AND purpose = ", selection.purpose)
            .then_if(" AND landing >= ", selection.landings.as_ref().map(|landings| *landings.start()))
            .then_if(" AND landing <= ", selection.landings.as_ref().map(|landings| *landings.end()))
            .then_if(" AND sha = ", selection.sha)
            .then_if(" AND key = ", selection.key)
            .then_if(" AND id < ", selection.before_id)
            .then(if selection.whole { " AND whole" } else { "" })
            // Few jobs run at once, and the `+ 0` keeps the planner from going through all in order to find them.
            .then(if selection.state == Some(JobState::Running) {
                " ORDER BY id + 0 DESC"
            } else {
                " ORDER BY id DESC"
            })
            .then_if(" LIMIT ", selection.limit);
        self.read_jobs(query).await
    }

    /// A target's whole-commit jobs that have a verdict, at or before a landing, newest landing first.
    pub async fn latest_results(
        &mut self,
        project: &str,
        target: &str,
        landing: u32,
        limit: usize,
    ) -> Result<Vec<JobRow>> {
        self.read_jobs(latest("", (project, target), landing, limit)).await
    }

    /// Like [`Db::latest_results`], of the builds that began from nothing.
    pub async fn latest_clean_results(
        &mut self,
        project: &str,
        target: &str,
        landing: u32,
        limit: usize,
    ) -> Result<Vec<JobRow>> {
        self.read_jobs(latest(" AND clean", (project, target), landing, limit)).await
    }

    /// How many jobs are queued and how many are running, for each target that has any.
    pub async fn unfinished_jobs(&mut self) -> Result<Vec<JobCount>> {
        let text = "SELECT project, target, 'queued' AS state, COUNT(*) AS jobs FROM jobs WHERE state = 'queued'
            GROUP BY project, target
            UNION ALL SELECT project, target, 'running', COUNT(*) FROM leases JOIN jobs ON jobs.id = leases.job
            WHERE ended_at IS NULL GROUP BY project, target";
        self.all(sql!(text)).await
    }

    /// Keeps a patch, and gives the name that a job's options know it by.
    pub async fn add_patch(&mut self, patch: &[u8]) -> Result<String> {
        let name = digest(patch);
        let text = "INSERT INTO patches (digest, data) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute(sql!(text, &name, compress(patch))).await?;
        Ok(name)
    }

    pub async fn patch(&mut self, name: &str) -> Result<Vec<u8>> {
        decompress(&self.one::<(Vec<u8>,)>(sql!("SELECT data FROM patches WHERE digest = $1", name)).await?.0)
    }
}
