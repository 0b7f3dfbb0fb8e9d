//! Jobs with their runs, tests and logs.

use std::cmp::Reverse;

use axum::http::StatusCode;
use portbot_model::api::*;
use portbot_model::{Outcome, Sha};

use super::{Words, cursor, page, page_by_offset};
use crate::history::to_info;
use crate::project::Project;
use crate::store::{JobRow, JobSelection, ResultRow};
use crate::{App, Error, Result};

pub const MAX_LOG_READ_BYTES: u64 = 8 << 20;

/// The jobs must be of `project`.
pub async fn describe(app: &App, project: &Project, jobs: Vec<JobRow>) -> Result<Vec<Job>> {
    let history = project.history();
    let on_branch = |sha| history.as_ref()?.ledger.commit(sha);
    let others: Vec<Sha> = jobs.iter().map(|job| job.sha).filter(|sha| on_branch(*sha).is_none()).collect();
    let stored = app.store.read().await?.commits(project.name(), &others).await?;
    let describe = |job: JobRow| {
        let remembered = || Some(stored.iter().find(|commit| commit.sha == job.sha)?.info(history.is_some()));
        let commit = on_branch(job.sha).map(to_info).or_else(remembered);
        Ok(Job {
            commit: commit.ok_or_else(|| Error::internal(format!("the commit of job {} was not kept", job.id)))?,
            id: job.id,
            project: job.project,
            target: job.target,
            purpose: job.purpose,
            state: job.state,
            only: job.options.only,
            seed: job.options.seed,
            created_at: job.created_at,
            run: job.run.map(|run| run.summary),
        })
    };
    jobs.into_iter().map(describe).collect()
}

/// Newest job first.
pub async fn list(app: &App, project: &Project, filter: &JobFilter, paging: &Paging) -> Result<Page<Job>> {
    project.check_target(filter.target.as_deref())?;
    let commit = match &filter.commit {
        Some(text) => Some(project.require_history()?.find(&app.store, project.name(), text).await?.hash),
        None => None,
    };
    let selection = JobSelection {
        target: filter.target.as_deref(),
        state: filter.state,
        purpose: filter.purpose,
        sha: commit,
        before_id: cursor(paging)?,
        limit: Some(paging.size() + 1),
        ..JobSelection::default()
    };
    let jobs = app.store.read().await?.jobs(project.name(), selection).await?;
    let Page { items, next } = page(jobs, paging, |job| job.id);
    Ok(Page { items: describe(app, project, items).await?, next })
}

pub async fn row(app: &App, id: i64) -> Result<JobRow> {
    let job = app.store.read().await?.job(id).await?;
    job.ok_or_else(|| Error::not_found(format!("there is no job {id}; `portbot job list` shows them")))
}

pub async fn detail(app: &App, id: i64) -> Result<JobDetail> {
    let job = row(app, id).await?;
    let leases = app.store.read().await?.leases_of(id).await?;
    let attempts = leases.into_iter().map(|lease| Ok(lease.attempt()?)).collect::<Result<_>>()?;
    let job = describe(app, app.project(&job.project)?, vec![job]).await?.remove(0);
    Ok(JobDetail { job, attempts })
}

/// The worst outcomes first, and plain passes last.
pub async fn tests(app: &App, id: i64, filter: &TestFilter, paging: &Paging) -> Result<Page<TestResult>> {
    let (results, words) = (app.store.results(&row(app, id).await?).await?, Words::new(&filter.q));
    let wanted = |are_passes: bool| {
        let (results, words, mut id) = (&results, &words, String::new());
        results.rows.iter().filter(move |row| {
            (row.outcome == Outcome::Pass) == are_passes
                && filter.outcome.is_none_or(|outcome| outcome == row.outcome)
                && (words.is_empty() || words.are_in(results.key(row).id_in(&mut id)))
        })
    };
    let mut others: Vec<&ResultRow> = wanted(false).collect();
    others.sort_by_key(|row| Reverse(row.outcome.severity()));
    let Page { items, next } = page_by_offset(others.into_iter().chain(wanted(true)), paging)?;
    Ok(Page { items: items.into_iter().map(|row| results.spell_out(row)).collect(), next })
}

/// Where the output of `test` is in a job's log, under its worst variant, or else that of the first failure.
pub async fn place_of(app: &App, id: i64, test: Option<&str>) -> Result<Option<LogSpan>> {
    let results = app.store.results(&row(app, id).await?).await?;
    let named = test.into_iter().flat_map(|test| results.rows_of(test)).filter(|row| row.log.is_some());
    let named = named.min_by_key(|row| Reverse(row.outcome.severity())).and_then(|row| row.log);
    let failures = results.rows.iter().filter(|row| row.outcome.is_failure()).filter_map(|row| row.log);
    Ok(named.or_else(|| failures.min_by_key(|span| span.start)))
}

/// A stretch of a job's log, and the length of the whole log so far.
pub async fn log(app: &App, id: i64, range: &LogRange) -> Result<(Vec<u8>, u64)> {
    row(app, id).await?;
    let leases = app.store.read().await?.leases_of(id).await?;
    let lease = leases.into_iter().rfind(|lease| range.lease.is_none_or(|wanted| wanted == lease.id));
    let start = range.start.unwrap_or(0);
    let end = range.end.unwrap_or(u64::MAX).min(start.saturating_add(MAX_LOG_READ_BYTES));
    match (lease, range.lease) {
        (Some(lease), _) => {
            let gone = || {
                Error::new(
                    StatusCode::GONE,
                    "log_deleted",
                    format!("the log of job {id} has been deleted for its age; its results are kept"),
                )
            };
            Ok((
                app.store.read_log(lease.id, start..end.min(lease.log_bytes)).await?.ok_or_else(gone)?,
                lease.log_bytes,
            ))
        }
        (None, Some(wanted)) => Err(Error::not_found(format!("job {id} never had lease {wanted}"))),
        (None, None) => Ok((Vec::new(), 0)),
    }
}
