//! A lease's life: handing a job to a worker, keeping it alive, and settling it exactly once.

use std::time::Duration;

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use portbot_model::api::*;
use portbot_model::text::{one_line, truncate};
use portbot_model::{Purpose, Status};
use tokio::time::Instant;

use crate::access::Caller;
use crate::store::{Appended, Claim, Db, JobRow, LeaseRow, MAX_ATTEMPTS, NewEvent, PackedRun, Priority};
use crate::upstream::git::without_credentials;
use crate::{App, Error, Result, now};

const LONGEST_WAIT: Duration = Duration::from_secs(50);
/// A job whose retry delay runs out raises no signal.
const RECHECK: Duration = Duration::from_secs(1);
const MAX_OFFERS: usize = 1000;

fn lease_lost(id: i64) -> Error {
    let message = format!("lease {id} has ended, and its job may have gone to another worker; drop the job");
    Error::new(StatusCode::CONFLICT, "lease_lost", message)
}

fn token_of(caller: &Caller) -> Result<i64> {
    caller.token.ok_or_else(|| Error::forbidden("a worker must show a token"))
}

/// The least urgent job that may go out for a target, or `None` if the server has no such target.
fn lowest_priority(app: &App, offer: &Offer, held: &[String]) -> Option<Priority> {
    app.project(&offer.project).ok()?.target(&offer.target).ok()?;
    Some(match (app.settings.follow, held.contains(&offer.project)) {
        (false, _) => Priority::Asked,
        (true, true) => Priority::Inquiry,
        (true, false) => Priority::Idle,
    })
}

/// Waits for a job that the worker can serve.
pub async fn lease(app: &App, caller: &Caller, request: &LeaseRequest) -> Result<Option<Lease>> {
    if request.protocol != WORKER_PROTOCOL {
        let older = if request.protocol < WORKER_PROTOCOL { "worker" } else { "server" };
        let message = format!(
            "the worker speaks protocol {} and the server {WORKER_PROTOCOL}; upgrade the {older}",
            request.protocol
        );
        return Err(Error::new(StatusCode::CONFLICT, "protocol_mismatch", message));
    }
    if request.worker.is_empty()
        || request.worker.len() > 200
        || request.key.len() > 200
        || request.offers.len() > MAX_OFFERS
    {
        return Err(Error::invalid(
            "`worker` takes 1 to 200 bytes, `key` at most 200, and `offers` at most 1000 items",
        ));
    }
    let (token, worker) = (token_of(caller)?, one_line(&request.worker));
    let deadline = Instant::now() + Duration::from_millis(request.wait_ms.into()).min(LONGEST_WAIT);
    let mut queued = app.store.signals().jobs_queued.subscribe();
    let mut is_first_look = true;
    loop {
        let held = app.store.read().await?.held_projects(now()).await?;
        let usable = request.offers.iter().filter(|offer| offer.problem.is_none());
        let targets: Vec<_> = usable
            .filter_map(|offer| {
                Some((offer.project.clone(), offer.target.clone(), lowest_priority(app, offer, &held)?))
            })
            .collect();
        let (now, request_key) = (now(), request.key.as_str());
        let claim =
            Claim { worker: &worker, token, request_key, targets: &targets, now, expires_at: app.lease_expiry() };
        if is_first_look || app.store.read().await?.has_job_for(&claim).await? {
            let mut db = app.store.write().await?;
            if is_first_look {
                db.record_worker(&worker, &request.offers, now).await?;
            }
            let lease = match db.claim_job(&claim).await? {
                Some(lease) => Some(describe(app, &mut db, &lease).await?),
                None => None,
            };
            db.commit().await?;
            if lease.is_some() {
                return Ok(lease);
            }
        }
        is_first_look = false;
        tokio::select! {
            _ = queued.changed() => {}
            () = tokio::time::sleep(RECHECK) => {}
            () = tokio::time::sleep_until(deadline) => return Ok(None),
            () = app.stopping.cancelled() => return Ok(None),
        }
    }
}

async fn job_of(db: &mut Db, lease: &LeaseRow) -> Result<JobRow> {
    db.job(lease.job).await?.ok_or_else(|| Error::internal(format!("lease {} has no job", lease.id)))
}

async fn describe(app: &App, db: &mut Db, lease: &LeaseRow) -> Result<Lease> {
    let job = job_of(db, lease).await?;
    let project = app.project(&job.project)?;
    let target = project.target(&job.target)?;
    db.record_plan(job.id, &target.digest).await?;
    let mut plan = target.plan.clone();
    if let Some(seed) = job.options.seed {
        plan.rotate(seed);
    }
    let patch = match &job.options.patch {
        Some(name) => Some(BASE64_STANDARD.encode(db.patch(name).await?)),
        None => None,
    };
    let text = format!("{} began {} on {}", lease.worker, job.sha.short(), job.target);
    db.announce(NewEvent::new(&job.project, EventKind::JobStarted, lease.started_at, text).job(job.id));
    Ok(Lease {
        id: lease.id,
        job: job.id,
        commit: job.sha,
        purpose: job.purpose,
        patch,
        clean: job.options.clean,
        only: job.options.only,
        upstream: without_credentials(project.source(target.fork.as_deref()).0),
        plan,
        ttl: app.settings.lease_ttl,
        project: job.project,
    })
}

async fn own_lease(app: &App, caller: &Caller, id: i64) -> Result<LeaseRow> {
    let lease = app.store.read().await?.lease(id).await?.ok_or_else(|| lease_lost(id))?;
    if lease.token != token_of(caller)? {
        return Err(Error::forbidden(format!("lease {id} was given to another token")));
    }
    Ok(lease)
}

pub async fn heartbeat(app: &App, caller: &Caller, id: i64) -> Result<()> {
    let lease = own_lease(app, caller, id).await?;
    let mut db = app.store.write().await?;
    db.touch_worker(&lease.worker, now()).await?;
    if !db.renew_lease(id, app.lease_expiry()).await? {
        return Err(lease_lost(id));
    }
    Ok(db.commit().await?)
}

pub async fn append_log(app: &App, caller: &Caller, id: i64, offset: u64, bytes: &[u8]) -> Result<()> {
    own_lease(app, caller, id).await?;
    if offset.saturating_add(bytes.len() as u64) > MAX_LOG_BYTES {
        return Err(Error::too_large(format!("a log holds at most {} MiB", MAX_LOG_BYTES >> 20)));
    }
    let mut db = app.store.write().await?;
    match db.append_log(id, offset, bytes).await? {
        Appended::Stored => Ok(db.commit().await?),
        Appended::Gap(length) => {
            Err(Error::conflict(format!("the log has {length} bytes; send what comes before {offset} first")))
        }
        Appended::LeaseEnded => Err(lease_lost(id)),
    }
}

pub async fn finish(app: &App, caller: &Caller, id: i64, report: RunReport) -> Result<()> {
    let lease = own_lease(app, caller, id).await?;
    if report.tests.len() > MAX_TESTS_PER_RUN {
        return Err(Error::too_large(format!(
            "a run holds at most {MAX_TESTS_PER_RUN} results; split the suites over targets"
        )));
    }
    if report.status == Status::Infra {
        return give_back(app, &lease, Ending::Infra, &truncate(&report.reason, MAX_DETAIL_CHARS)).await;
    }
    let job = job_of(&mut app.store.read().await?, &lease).await?;
    let run = app.store.pack_run(&job.project, report).await?;
    let mut db = app.store.write().await?;
    if !db.end_lease(id, Ending::Finished, "", now()).await? {
        return repeated(db, id, Ending::Finished).await;
    }
    settle(&mut db, &job, Some(id), run).await?;
    Ok(db.commit().await?)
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

/// Records a job's run, and tells of it.
pub async fn settle(db: &mut Db, job: &JobRow, lease: Option<i64>, run: PackedRun) -> Result<()> {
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
    Ok(db.record_run(job.id, lease, run, now()).await?)
}

async fn give_back(app: &App, lease: &LeaseRow, ending: Ending, reason: &str) -> Result<()> {
    let mut db = app.store.write().await?;
    if !db.end_lease(lease.id, ending, reason, now()).await? {
        return repeated(db, lease.id, ending).await;
    }
    if !db.requeue_job(lease.job, ending != Ending::Released, now()).await? {
        let job = job_of(&mut db, lease).await?;
        let reason = format!("gave up after {MAX_ATTEMPTS} attempts; the last, on {}: {reason}", lease.worker);
        settle(&mut db, &job, Some(lease.id), PackedRun::infra(reason)).await?;
    }
    Ok(db.commit().await?)
}

/// Takes back the jobs of workers that have gone quiet, until the server stops.
pub async fn reap_leases(app: App) {
    let ttl = app.settings.lease_ttl.0;
    // Workers cannot be blamed for silence while this server or its database was away.
    let mut pause = ttl;
    while app.pause(pause).await {
        pause = match reap_once(&app).await {
            Ok(()) => (ttl / 4).min(RECHECK),
            Err(_) => ttl,
        };
    }
}

async fn reap_once(app: &App) -> Result<()> {
    let expired = app.store.read().await?.expired_leases(now()).await?;
    for lease in expired {
        tracing::warn!("{} went quiet on job {}", lease.worker, lease.job);
        match give_back(app, &lease, Ending::Expired, "the worker went quiet").await {
            Err(error) if error.status.is_server_error() => return Err(error),
            // Or else the worker spoke just in time.
            _ => {}
        }
    }
    Ok(())
}
