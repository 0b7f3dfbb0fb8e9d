//! A lease's life: handing a job to a worker, keeping it alive, and settling it exactly once.

mod line;
mod offer;
mod origins;
mod reap;
mod upkeep;

use axum::http::StatusCode;
use bytes::Bytes;
use portbot_model::api::*;
use portbot_model::text::truncate;
use portbot_model::{Purpose, Status};

pub use offer::{Waiting, lease};
pub use reap::reap_leases;
pub use upkeep::Upkeep;

use self::upkeep::Write;
use crate::access::Caller;
use crate::store::{Db, JobRow, LeaseRow, MAX_ATTEMPTS, NewEvent, PackedLog, PackedRun};
use crate::{App, Error, Result, in_background, now};

fn lease_lost(id: i64) -> Error {
    let message = format!("lease {id} has ended, and its job may have gone to another worker; drop the job");
    Error::new(StatusCode::CONFLICT, "lease_lost", message)
}

fn token_of(caller: &Caller) -> Result<i64> {
    caller.token.ok_or_else(|| Error::forbidden("a worker must show a token"))
}

async fn job_of(db: &mut Db, lease: &LeaseRow) -> Result<JobRow> {
    db.job(lease.job).await?.ok_or_else(|| Error::internal(format!("lease {} has no job", lease.id)))
}

async fn own_lease(app: &App, caller: &Caller, id: i64) -> Result<LeaseRow> {
    let lease = app.store.read().await?.lease(id).await?.ok_or_else(|| lease_lost(id))?;
    if lease.token != token_of(caller)? {
        return Err(Error::forbidden(format!("lease {id} was given to another token")));
    }
    Ok(lease)
}

pub async fn heartbeat(app: &App, caller: &Caller, id: i64) -> Result<()> {
    let LeaseRow { worker, .. } = own_lease(app, caller, id).await?;
    upkeep::write(app, id, Write::Heartbeat { worker }).await
}

pub async fn append_log(app: &App, caller: &Caller, id: i64, offset: u64, bytes: Bytes) -> Result<()> {
    own_lease(app, caller, id).await?;
    if offset.saturating_add(bytes.len() as u64) > MAX_LOG_BYTES {
        return Err(Error::too_large(format!("a log holds at most {} MiB", MAX_LOG_BYTES >> 20)));
    }
    app.metrics.log_bytes.inc_by(bytes.len() as u64);
    let log = in_background(move || PackedLog::new(offset, &bytes)).await?;
    upkeep::write(app, id, Write::Log(log)).await
}

/// `turn` is given up once the report no longer takes much memory.
pub async fn finish(app: &App, caller: &Caller, id: i64, report: RunReport, turn: impl Send) -> Result<()> {
    let lease = own_lease(app, caller, id).await?;
    if report.tests.len() > MAX_TESTS_PER_RUN {
        return Err(Error::too_large(format!(
            "a run holds at most {MAX_TESTS_PER_RUN} results; split the suites over targets"
        )));
    }
    if report.status == Status::Infra {
        return give_back(app, &lease, Ending::Infra, &truncate(&report.reason, MAX_DETAIL_CHARS)).await;
    }
    if lease.ended_at.is_some() {
        return repeated(app.store.read().await?, id, Ending::Finished).await;
    }
    let job = job_of(&mut app.store.read().await?, &lease).await?;
    let run = app.store.pack_run((&job.project, &job.target), report).await?;
    drop(turn);
    let mut db = app.store.write().await?;
    if !db.end_lease(id, Ending::Finished, "", now()).await? {
        return repeated(db, id, Ending::Finished).await;
    }
    settle(app, db, &job, Some(id), run).await?;
    app.metrics.count_ending(Ending::Finished);
    Ok(())
}

pub async fn release(app: &App, caller: &Caller, id: i64) -> Result<()> {
    give_back(app, &own_lease(app, caller, id).await?, Ending::Released, "the worker stopped").await
}

/// A worker whose reply was lost says the same again, and gets the same answer.
async fn repeated(mut db: Db, id: i64, ending: Ending) -> Result<()> {
    match db.lease(id).await? {
        Some(lease) if lease.ending()? == Some(ending) => Ok(()),
        _ => Err(lease_lost(id)),
    }
}

/// Records a job's run, tells of it, and commits.
pub async fn settle(app: &App, mut db: Db, job: &JobRow, lease: Option<i64>, run: PackedRun) -> Result<()> {
    let detail = if run.reason().is_empty() { run.counts().to_string() } else { run.reason().to_owned() };
    let text = format!("{} on {}: {} ({})", job.sha.short(), job.target, run.status(), truncate(&detail, 200));
    db.announce(NewEvent::new(&job.project, EventKind::JobFinished, now(), text).job(job.id));
    let is_inquiry = matches!(job.purpose, Purpose::Confirm | Purpose::Bisect);
    if is_inquiry || (job.whole && run.status() != Status::Pass) {
        db.hold_backfill(&job.project, job.id, now()).await?;
    }
    if is_inquiry && job.whole && run.status() != Status::Infra {
        db.cancel_backfill_of(job).await?;
    }
    let (status, results) = (run.status(), run.counts().0.values().sum());
    db.record_run(job.id, lease, run, now()).await?;
    db.commit().await?;
    app.metrics.count_run(job, status, results);
    Ok(())
}

async fn give_back(app: &App, lease: &LeaseRow, ending: Ending, reason: &str) -> Result<()> {
    let mut db = app.store.write().await?;
    if !db.end_lease(lease.id, ending, reason, now()).await? {
        return repeated(db, lease.id, ending).await;
    }
    if db.requeue_job(lease.job, ending != Ending::Released, now()).await? {
        db.commit().await?;
    } else {
        let job = job_of(&mut db, lease).await?;
        let reason = format!("gave up after {MAX_ATTEMPTS} attempts; the last, on {}: {reason}", lease.worker);
        settle(app, db, &job, Some(lease.id), PackedRun::infra(reason)).await?;
    }
    app.metrics.count_ending(ending);
    Ok(())
}
