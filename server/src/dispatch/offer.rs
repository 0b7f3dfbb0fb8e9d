//! Hands a job to a worker that asks for one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use portbot_model::api::*;
use portbot_model::text::one_line;
use tokio::time::{Instant, timeout_at};

use super::line::{Line, Lines};
use super::origins::Origins;
use super::{job_of, token_of};
use crate::access::Caller;
use crate::store::{Claim, Db, JobRow, LeaseRow, NewEvent, Priority, Servable};
use crate::upstream::git::without_credentials;
use crate::{App, Error, Result, now};

const LONGEST_WAIT: Duration = Duration::from_secs(50);
/// A retry delay that runs out raises no signal, and nor does a hold that another server lifts.
const RECHECK: Duration = Duration::from_millis(250);
/// A worker that says the same as before is written down no more often than this.
const SIGHTING_PERIOD: Duration = Duration::from_secs(20);
/// After another server has taken the job that a worker went for.
const RETRY: Duration = Duration::from_millis(10);
/// How many workers are kept from backfill for the inquiries that one result may call for.
const RESERVED_PER_HOLD: usize = 4;
const MAX_OFFERS: usize = 1000;

/// The workers that are asking this server for jobs.
#[derive(Default)]
pub struct Waiting {
    lines: Lines,
    origins: Origins,
    /// By worker: what was last written down, and when.
    sightings: Mutex<HashMap<String, (Vec<Offer>, Instant)>>,
}

impl Waiting {
    async fn note(&self, app: &App, worker: &str, offers: &[Offer]) -> Result<()> {
        let sightings = || self.sightings.lock().expect("not poisoned");
        if sightings().get(worker).is_some_and(|(said, at)| said == offers && at.elapsed() < SIGHTING_PERIOD) {
            return Ok(());
        }
        let mut db = app.store.write().await?;
        db.record_worker(worker, offers, now()).await?;
        db.commit().await?;
        let mut sightings = sightings();
        sightings.retain(|_, (_, at)| at.elapsed() < SIGHTING_PERIOD);
        sightings.insert(worker.to_owned(), (offers.to_vec(), Instant::now()));
        Ok(())
    }
}

/// The least urgent job that may go out for a project.
fn lowest_priority(app: &App, is_held: bool) -> Priority {
    match (app.settings.follow, is_held) {
        (false, _) => Priority::Asked,
        (true, true) => Priority::Inquiry,
        (true, false) => Priority::Idle,
    }
}

fn check(request: &LeaseRequest) -> Result<()> {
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
    Ok(())
}

/// Waits for a job that the worker can serve.
pub async fn lease(app: &App, caller: &Caller, request: &LeaseRequest) -> Result<Option<Lease>> {
    let Some(lease) = claim(app, caller, request).await? else { return Ok(None) };
    // This may start git, and so waits until the transaction is over.
    Ok(Some(Lease { upstream: app.waiting.origins.of(&lease.upstream).await, ..lease }))
}

async fn claim(app: &App, caller: &Caller, request: &LeaseRequest) -> Result<Option<Lease>> {
    check(request)?;
    let (token, worker, request_key) = (token_of(caller)?, &one_line(&request.worker), request.key.as_str());
    let deadline = Instant::now() + Duration::from_millis(request.wait_ms.into()).min(LONGEST_WAIT);
    app.waiting.note(app, worker, &request.offers).await?;
    if let Some(answer) = answer_again(app, token, request_key).await? {
        return Ok(answer);
    }
    let is_wanted = |offer: &Offer| app.project(&offer.project).is_ok_and(|it| it.targets.contains_key(&offer.target));
    let usable: Vec<&Offer> =
        request.offers.iter().filter(|offer| offer.problem.is_none() && is_wanted(offer)).collect();
    let line = app.waiting.lines.join(&usable);
    loop {
        // One that runs out of time in the line still takes a last look.
        let Some(front) = app.stopping.run_until_cancelled(timeout_at(deadline, line.front.lock())).await else {
            return Ok(None);
        };
        let Some(targets) = watch_queue(app, &line, (token, request_key), &usable, deadline).await? else {
            return Ok(None);
        };
        // A copy of this request whose connection broke unnoticed may have been ahead in the line.
        if let Some(answer) = answer_again(app, token, request_key).await? {
            return Ok(answer);
        }
        let claiming = line.begin_claim();
        drop(front);
        let mut db = app.store.write().await?;
        let claim = Claim { worker, token, request_key, targets: &targets, now: now(), expires_at: app.lease_expiry() };
        if let Some(lease) = db.claim_job(&claim).await? {
            return begin(app, db, &lease).await.map(Some);
        }
        drop((db, claiming));
        if Instant::now() >= deadline || !app.pause(RETRY).await {
            return Ok(None);
        }
    }
}

/// Waits until the request has a lease, or there is a job that nobody from this line has gone for. Says what may be
/// claimed.
async fn watch_queue(
    app: &App,
    line: &Arc<Line>,
    (token, request_key): (i64, &str),
    offers: &[&Offer],
    deadline: Instant,
) -> Result<Option<Vec<Servable>>> {
    let (mut queued, mut claiming) = (app.store.signals().jobs_queued.subscribe(), line.claiming.subscribe());
    loop {
        let mut db = app.store.read().await?;
        let holds = db.holds_by_project(now()).await?;
        let is_held = |project| holds.get(project).is_some_and(|holds| line.length() <= RESERVED_PER_HOLD * holds);
        let targets: Vec<Servable> = (offers.iter())
            .map(|it| (it.project.clone(), it.target.clone(), lowest_priority(app, is_held(&it.project))))
            .collect();
        let spoken_for = *claiming.borrow_and_update();
        let is_last_look = Instant::now() >= deadline;
        if db.has_job_for(&targets, if is_last_look { 0 } else { spoken_for }, now()).await?
            || db.lease_for_request(token, request_key).await?.is_some()
        {
            return Ok(Some(targets));
        }
        drop(db);
        tokio::select! {
            _ = queued.changed() => {}
            _ = claiming.changed() => {}
            () = tokio::time::sleep(RECHECK) => {}
            () = tokio::time::sleep_until(deadline) => return Ok(None),
            () = app.stopping.cancelled() => return Ok(None),
        }
    }
}

/// The answer for a request that has been given a lease before.
async fn answer_again(app: &App, token: i64, request_key: &str) -> Result<Option<Option<Lease>>> {
    let mut db = app.store.read().await?;
    let Some(lease) = db.lease_for_request(token, request_key).await? else { return Ok(None) };
    let job = job_of(&mut db, &lease).await?;
    let is_configured = app.project(&job.project).is_ok_and(|project| project.targets.contains_key(&job.target));
    Ok(Some(if lease.ended_at.is_none() && is_configured {
        Some(describe(app, &mut db, &lease, job).await?)
    } else {
        None
    }))
}

async fn begin(app: &App, mut db: Db, lease: &LeaseRow) -> Result<Lease> {
    let job = job_of(&mut db, lease).await?;
    db.record_plan(job.id, &app.project(&job.project)?.target(&job.target)?.digest).await?;
    let text = format!("{} began {} on {}", lease.worker, job.sha.short(), job.target);
    db.announce(NewEvent::new(&job.project, EventKind::JobStarted, lease.started_at, text).job(job.id));
    let lease = describe(app, &mut db, lease, job).await?;
    db.commit().await?;
    Ok(lease)
}

async fn describe(app: &App, db: &mut Db, lease: &LeaseRow, job: JobRow) -> Result<Lease> {
    let project = app.project(&job.project)?;
    let target = project.target(&job.target)?;
    let mut plan = target.plan.clone();
    if let Some(seed) = job.options.seed {
        plan.rotate(seed);
    }
    let patch = match &job.options.patch {
        Some(name) => Some(BASE64_STANDARD.encode(db.patch(name).await?)),
        None => None,
    };
    Ok(Lease {
        id: lease.id,
        job: job.id,
        commit: job.sha,
        purpose: job.purpose,
        patch,
        allow_network: job.options.allow_network,
        clean: job.options.clean,
        only: job.options.only,
        upstream: without_credentials(project.source(target.fork.as_deref()).0),
        plan,
        ttl: app.settings.lease_ttl,
        project: job.project,
    })
}
