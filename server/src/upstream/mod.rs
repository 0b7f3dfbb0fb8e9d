//! Follows upstream: fetches, brings the ledger forward, and then has tasks and jobs catch up with it.

mod check;
pub mod git;
mod mirror;
mod watch;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use portbot_ledger::{Commit, Ledger, LookupError, Repo, Tips};
use portbot_model::Sha;
use portbot_model::api::EventKind;

pub use check::check_change;
pub use mirror::{Mirror, Revision};
pub use watch::{follow, heed_peers};

use crate::history::History;
use crate::project::{Project, SyncStatus};
use crate::store::{Db, NewEvent};
use crate::tasks::Snapshot;
use crate::{App, Error, now, schedule, tasks};

/// How far the syncs of this process have come.
#[derive(Default)]
pub struct Progress {
    /// The tips that tasks and jobs have caught up with, as [`spell`] writes them.
    settled: Option<String>,
    /// By target: the newest landing that has been queued, and its commit.
    pub queued: HashMap<String, (u32, Sha)>,
}

/// Why a sync is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A poll, a hook or a request.
    Own,
    /// Another server has found other tips. If this one finds no change, it lets that stand: two that see different
    /// repositories would otherwise overrule each other without end.
    Peer,
}

/// A sync that goes on even if its caller does not: git leaves lock files behind when it is cut off.
pub async fn sync_detached(app: &App, project: &Arc<Project>) -> crate::Result<()> {
    let (app, project) = (app.for_project(project), project.clone());
    let synced = tokio::spawn(async move { app.stopping.run_until_cancelled(sync(&app, &project, Cause::Own)).await });
    synced
        .await
        .map_err(Error::internal)?
        .ok_or_else(|| Error::unavailable("the server is stopping or reloading; try again"))
}

/// A failure is kept in the project's status, and the next sync tries everything again.
pub async fn sync(app: &App, project: &Project, cause: Cause) {
    let mut progress = project.syncing.lock().await;
    let before = project.sync_status();
    let status = match try_sync(app, project, &mut progress, cause).await {
        Ok(()) => SyncStatus { at: Some(now()), failure: None },
        Err(error) => SyncStatus { at: before.at, failure: Some(format!("{error:#}")) },
    };
    if let Some(failure) = status.failure.as_ref().filter(|_| status.failure != before.failure && app.settings.follow) {
        tracing::warn!("{}: {}", project.name(), portbot_model::text::one_line(failure));
    }
    project.set_sync_status(status);
}

async fn try_sync(app: &App, project: &Project, progress: &mut Progress, cause: Cause) -> Result<()> {
    loop {
        let recorded = app.store.read().await?.last_sync(project.name()).await?.map(|sync| sync.tips);
        let mut unreachable = Vec::new();
        let tips = fetch_tips(project, &mut unreachable).await?;
        let spelt = Some(spell(&tips));
        // The last known tip of a branch that cannot be fetched may be older than another server's.
        let is_recorded = |(tip, _): &(Sha, _)| recorded.as_ref().is_some_and(|tips| tips.contains(&tip.to_string()));
        let is_fresh = unreachable.iter().all(is_recorded);
        if progress.settled != spelt || (recorded != spelt && cause == Cause::Own) {
            let (mut snapshot, mut db) =
                tasks::lock_for(app, project, read_history(app, project, &tips).await?).await?;
            let latest = db.last_sync(project.name()).await?.map(|sync| sync.tips);
            // Another server may have seen a later state, which this one must not take for a force push.
            let is_newest = latest.is_none() || latest == spelt || (latest == recorded && is_fresh);
            let settles = is_newest || !app.store.is_shared();
            if settles {
                settle(app, &mut snapshot, &mut db, progress, (latest != spelt).then_some(&tips)).await?;
            }
            // Before the commit, so that the next to get the lock finds it.
            project.set_history(snapshot.history.clone());
            db.commit().await?;
            app.store.signals().facts(project.name()).send_replace(());
            if settles {
                *progress = Progress { settled: spelt, queued: schedule::tips_by_target(project, &snapshot.history) };
            } else if is_fresh {
                continue;
            }
        } else if unreachable.is_empty() && app.store.is_shared() {
            let mut db = app.store.write().await?;
            db.confirm_sync(project.name(), &spell(&tips), now()).await?;
            db.commit().await?;
        }
        return unreachable.pop().map_or(Ok(()), |(_, error)| Err(error));
    }
}

/// Has tasks and jobs catch up with a history. `moved` are its tips, if no server has told of them yet.
async fn settle(
    app: &App,
    snapshot: &mut Snapshot<'_>,
    db: &mut Db,
    progress: &Progress,
    moved: Option<&Tips>,
) -> Result<()> {
    tasks::catch_up(snapshot, db).await?;
    let (project, tip) = (snapshot.project, snapshot.history.tip(None));
    tracing::info!("{} is at {}", project.name(), tip.label());
    if app.settings.follow {
        schedule::queue_history(db, project, &snapshot.history, &progress.queued).await?;
    }
    if let Some(tips) = moved {
        db.record_sync(project.name(), &spell(tips), now()).await?;
        let text = format!("{} is at {}: {}", project.name(), tip.label(), tip.title);
        db.announce(NewEvent::new(project.name(), EventKind::BranchMoved, now(), text));
    }
    Ok(())
}

fn spell(Tips { upstream, forks }: &Tips) -> String {
    forks.iter().fold(upstream.to_string(), |text, (port, tip)| format!("{text} {port}={tip}"))
}

async fn fetch_tips(project: &Project, unreachable: &mut Vec<(Sha, anyhow::Error)>) -> Result<Tips> {
    require_contents(project).await?;
    let mut tips = Tips::from(fetch_tip(project, None, unreachable).await?);
    for (name, _) in project.config.ports.iter().filter(|(_, port)| port.is_fork()) {
        tips.forks.insert(name.clone(), fetch_tip(project, Some(name), unreachable).await?);
    }
    Ok(tips)
}

/// While a branch cannot be fetched, its last known tip stands, and `unreachable` says why.
async fn fetch_tip(project: &Project, port: Option<&str>, unreachable: &mut Vec<(Sha, anyhow::Error)>) -> Result<Sha> {
    let (repo, branch) = project.source(port);
    match fetch_branch(project, port).await {
        Ok(tip) => Ok(tip),
        Err(error) => match project.mirror.last_fetched(Revision::branch_first(repo, branch)).await {
            Some(tip) => {
                unreachable.push((tip, error));
                Ok(tip)
            }
            None => Err(error),
        },
    }
}

/// The tip of the branch that a port lives on. `None` means upstream.
async fn fetch_branch(project: &Project, port: Option<&str>) -> Result<Sha> {
    let (repo, branch) = project.source(port);
    let fetched = project.mirror.fetch(Revision::branch_first(repo, branch)).await;
    fetched.with_context(|| format!("cannot fetch `{branch}` from {}", git::without_credentials(repo)))
}

/// A ledger that cannot see what commits changed would be wrong. Builds need only the commits that they run.
async fn require_contents(project: &Project) -> Result<()> {
    let ports = &project.config.ports;
    if ports.values().all(|port| port.follows.is_empty()) {
        return Ok(());
    }
    let repos = ports.values().filter_map(|port| port.repo.clone()).chain([project.config.project.repo.clone()]);
    for repo in repos.filter(|repo| Path::new(repo).is_absolute()) {
        let context = format!("cannot read {repo}");
        // Whether it can be opened at all is for the fetch to say.
        let check = move || Repo::open(repo).map_or(Ok(()), |repo| repo.require_contents());
        tokio::task::spawn_blocking(check).await?.context(context)?;
    }
    Ok(())
}

async fn read_history(app: &App, project: &Project, tips: &Tips) -> Result<History> {
    let (before, tips, empty) = (project.history(), tips.clone(), Ledger::new(&project.config));
    let update = project.mirror.read(move |repo| {
        let mut ledger = before.map_or(empty, |before| before.ledger.clone());
        ledger.update(repo, &tips).map(|()| ledger)
    });
    let ledger = update.await.context("cannot read the history")?;
    // A force push can drop the commit that a setting names, which must not stop everything else.
    let mut warnings = Vec::new();
    let mut setting = async |key: &str, rev: &Option<String>| {
        resolve_setting(project, &ledger, rev.as_ref()?)
            .await
            .map_err(|error| warnings.push(format!("`{key}` keeps the meaning that it last had, if any: {error:#}")))
            .ok()
    };
    let start = setting("start", &project.config.project.start).await.map(|commit| commit.sha);
    let baseline = setting("baseline", &project.config.project.baseline).await.map(|commit| commit.landing);
    warnings.iter().for_each(|warning| tracing::warn!("{}: {warning}", project.name()));
    let baseline = baseline.or(project.config.project.baseline.is_none().then_some(0));
    let kept = app.store.read().await?.baseline(project.name()).await?;
    if let Some(landing) = baseline.filter(|landing| *landing != kept) {
        let mut db = app.store.write().await?;
        db.set_baseline(project.name(), landing).await?;
        db.commit().await?;
    }
    let baseline = baseline.unwrap_or(kept);
    warnings.extend(ledger.warnings());
    Ok(History { ledger, start, baseline, warnings, dropped: HashMap::new() })
}

/// The commit that `start` or `baseline` names.
async fn resolve_setting<'a>(project: &Project, ledger: &'a Ledger, rev: &str) -> Result<&'a Commit> {
    let sha = resolve(project, ledger, Revision::tag_first(&project.config.project.repo, rev)).await?;
    ledger.commit(sha).context("its commit is not on the branch")
}

/// The commit that the operator means by a position, a hash, or any revision of upstream.
pub async fn resolve(project: &Project, ledger: &Ledger, revision: Revision<'_>) -> Result<Sha> {
    let rev = revision.name;
    let (name, steps) = rev.split_at(rev.find(['^', '~']).unwrap_or(rev.len()));
    match ledger.lookup(name).map(|commit| format!("{}{steps}", commit.sha)) {
        Ok(spelt_out) => project.mirror.read(move |repo| repo.resolve(&spelt_out)).await,
        Err(error @ LookupError::Ambiguous { .. }) => Err(error.into()),
        Err(LookupError::Unknown(_)) => {
            let fetched = project.mirror.fetch(revision).await;
            let last = project.mirror.last_fetched(revision).await;
            fetched
                .ok()
                .or(last)
                .with_context(|| format!("`{rev}` names no commit; give a position such as r1234, a hash or a tag"))
        }
    }
}
