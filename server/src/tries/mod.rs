//! Tries: a patch is built and tested on some targets, apart from the history, and judged against its base.

mod verdict;
pub mod view;

use base64::prelude::{BASE64_STANDARD, Engine};
use portbot_ledger::Commit;
use portbot_model::api::{JobState, MAX_PATCH_BYTES, NewTry, Role};
use portbot_model::text::{one_line, truncate};
use portbot_model::{Purpose, Status};

use crate::access::Caller;
use crate::history::to_stored;
use crate::project::Project;
use crate::store::{Db, JobOptions, JobRow, JobSelection, NewJob, Priority, TryRow};
use crate::{App, Error, Result, now, random_hex};

pub struct Order<'a> {
    pub key: String,
    pub base: &'a Commit,
    /// From [`Db::add_patch`].
    pub patch: &'a str,
    pub targets: &'a [String],
    pub title: &'a str,
    pub actor: &'a str,
    pub priority: Priority,
    pub allow_network: bool,
}

/// Checks a person's request, and queues it.
pub async fn request(
    app: &App,
    project: &Project,
    caller: &Caller,
    request: &NewTry,
    key: Option<&str>,
) -> Result<i64> {
    if request.allow_network && !caller.may(Role::Admin) {
        return Err(Error::forbidden("only an admin may let a patch use the network; ask one to read it and send it"));
    }
    let patch = BASE64_STANDARD
        .decode(&request.patch)
        .map_err(|error| Error::invalid(format!("`patch` is not base64: {error}")))?;
    if patch.len() > MAX_PATCH_BYTES {
        return Err(Error::too_large(format!("a patch holds at most {} MiB; split it", MAX_PATCH_BYTES >> 20)));
    }
    if !patch.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"diff --git ") || line.starts_with(b"+++ ")) {
        return Err(Error::invalid("`patch` changes no file; send what `git diff` or `git format-patch` writes"));
    }
    if !project.config.has_steps() || project.targets.is_empty() {
        return Err(Error::conflict(format!("{} has no targets and steps to try a patch with", project.name())));
    }
    let history = project.require_history()?;
    let mut targets = request.targets.clone();
    let forks = targets.iter().map(|name| Ok(project.target(name)?.fork.as_deref())).collect::<Result<Vec<_>>>()?;
    let base = match &request.base {
        Some(text) => history.lookup(text)?,
        None => history.tip(forks.first().copied().flatten()),
    };
    // A fork's backend is not upstream, so a target can only try a commit of its own branch.
    let has_base =
        |fork: Option<&str>| history.ledger.brought(fork, base.landing).iter().any(|commit| commit.sha == base.sha);
    if let Some((name, _)) = targets.iter().zip(forks).find(|(_, fork)| !has_base(*fork)) {
        return Err(Error::invalid(format!(
            "{} is not on the branch that {name} builds; try that target on its own",
            base.label()
        )));
    }
    if targets.is_empty() {
        let fitting = project.targets.iter().filter(|(_, target)| has_base(target.fork.as_deref()));
        targets = fitting.map(|(name, _)| name.clone()).collect();
    }
    targets.sort();
    targets.dedup();
    let key = key.map_or_else(random_hex::<12>, |key| format!("{} {key}", caller.name));
    let mut db = app.store.write().await?;
    let patch = db.add_patch(&patch).await?;
    let order = Order {
        key,
        base,
        patch: &patch,
        targets: &targets,
        title: &request.title,
        actor: &caller.name,
        priority: Priority::Asked,
        allow_network: request.allow_network,
    };
    let id = queue(&mut db, project, order).await?;
    db.commit().await?;
    Ok(id)
}

/// Gives the try of the order's key, queueing its jobs if it is new.
pub async fn queue(db: &mut Db, project: &Project, order: Order<'_>) -> Result<i64> {
    let (name, base) = (project.name(), order.base);
    let row = TryRow {
        id: 0,
        project: name.to_owned(),
        key: order.key.clone(),
        base: base.sha,
        patch: order.patch.to_owned(),
        title: one_line(&truncate(order.title, 200)),
        actor: order.actor.to_owned(),
        created_at: now(),
    };
    let Some(id) = db.add_try(row).await? else {
        let earlier = db.try_with_key(name, &order.key).await?;
        let reused = || {
            Error::conflict(format!("this Idempotency-Key made try {}, of another patch; send a new key", earlier.id))
        };
        return (earlier.patch == order.patch).then_some(earlier.id).ok_or_else(reused);
    };
    db.remember_commits(name, vec![to_stored(base)]).await?;
    let mut pairs = Vec::new();
    for target in order.targets {
        let job = queue_job(db, project, &order, target, format!("try {id}"), Some(order.patch)).await?;
        let base_job = match usable_base(db, project, base, target).await? {
            Some(job) => job,
            None => queue_job(db, project, &order, target, format!("try {id} base"), None).await?,
        };
        pairs.push((job, base_job));
    }
    db.add_try_jobs(id, &pairs).await?;
    Ok(id)
}

/// The history's seed for the base, so that both sides run the same variants.
fn seed(base: &Commit) -> Option<u64> {
    Some(base.landing.into())
}

async fn queue_job(
    db: &mut Db,
    project: &Project,
    order: &Order<'_>,
    target: &str,
    key: String,
    patch: Option<&str>,
) -> Result<i64> {
    let Order { base, priority, allow_network, .. } = *order;
    let options =
        JobOptions { clean: true, patch: patch.map(str::to_owned), allow_network, seed: seed(base), only: Vec::new() };
    let (sha, landing, purpose) = (base.sha, base.landing, Purpose::Try);
    let job = NewJob { target: target.to_owned(), key: key.clone(), sha, landing, purpose, priority, options };
    db.queue_jobs(project.name(), vec![job], now()).await?;
    let selection = JobSelection { target: Some(target), key: Some(&key), ..JobSelection::default() };
    Ok(db
        .jobs(project.name(), selection)
        .await?
        .first()
        .ok_or_else(|| Error::internal("a try's job was not queued"))?
        .id)
}

/// A job of the unpatched base that has run under today's plan, or soon will.
async fn usable_base(db: &mut Db, project: &Project, base: &Commit, target: &str) -> Result<Option<i64>> {
    let (landings, plan) = (Some(base.landing..=base.landing), project.target(target)?);
    let selection = JobSelection { target: Some(target), landings, sha: Some(base.sha), ..JobSelection::default() };
    let is_usable = |job: &JobRow| {
        let is_plain = job.options.patch.is_none() && (job.whole || job.purpose == Purpose::Try);
        let is_alike = job.options.seed == seed(base);
        let will_tell = match job.state {
            // A queued history job can be put off or cancelled.
            JobState::Queued => job.purpose == Purpose::Try,
            JobState::Running | JobState::Done => job.plan.as_ref() == Some(&plan.digest),
            JobState::Cancelled => false,
        };
        is_plain && is_alike && will_tell && job.run.as_ref().is_none_or(|run| run.summary.status != Status::Infra)
    };
    Ok(db.jobs(project.name(), selection).await?.into_iter().find(is_usable).map(|job| job.id))
}

/// Cancels the jobs of a try that have not started.
pub async fn cancel(db: &mut Db, id: i64) -> Result<()> {
    let jobs: Vec<i64> = db.try_jobs(&[id]).await?.into_iter().map(|(_, job, _)| job).collect();
    Ok(db.cancel_jobs(&jobs).await?)
}
