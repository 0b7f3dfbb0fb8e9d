//! Follows upstream: fetches, brings the ledger forward, and then has tasks and jobs catch up with it.

pub mod git;
mod mirror;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use portbot_ledger::{Ledger, LookupError, Tips};
use portbot_model::Sha;
use portbot_model::api::EventKind;

pub use mirror::Mirror;

use crate::history::History;
use crate::project::{Project, SyncStatus};
use crate::store::NewEvent;
use crate::{App, now, schedule, tasks};

/// After a failure, the next try does not wait for a long poll interval.
const RETRY: Duration = Duration::from_secs(30);

/// How far the syncs of this process have come.
#[derive(Default)]
pub struct Progress {
    /// The tips that tasks and jobs have caught up with.
    settled: Option<Tips>,
    /// By target: the newest landing that has been queued, and its commit.
    pub queued: HashMap<String, (u32, Sha)>,
}

/// Polls, and heeds push hooks, until the server stops.
pub async fn follow(app: App, project: Arc<Project>) {
    while app.stopping.run_until_cancelled(sync(&app, &project)).await.is_some() {
        let poll = project.config.project.poll.0;
        tokio::select! {
            _ = app.pause(if project.sync_status().failure.is_some() { poll.min(RETRY) } else { poll }) => {}
            () = project.pushed.notified() => {}
        }
    }
}

/// A sync that goes on even if its caller does not: git leaves lock files behind when it is cut off.
pub fn sync_detached(app: &App, project: &Arc<Project>) -> tokio::task::JoinHandle<Option<()>> {
    let (app, project) = (app.clone(), project.clone());
    tokio::spawn(async move { app.stopping.run_until_cancelled(sync(&app, &project)).await })
}

/// A failure is kept in the project's status, and the next sync tries everything again.
pub async fn sync(app: &App, project: &Project) {
    let mut progress = project.syncing.lock().await;
    let before = project.sync_status();
    let status = match try_sync(app, project, &mut progress).await {
        Ok(()) => SyncStatus { at: Some(now()), failure: None },
        Err(error) => SyncStatus { at: before.at, failure: Some(format!("{error:#}")) },
    };
    if let Some(failure) = status.failure.as_ref().filter(|_| status.failure != before.failure && app.settings.follow) {
        tracing::warn!("{}: {}", project.name(), portbot_model::text::one_line(failure));
    }
    project.set_sync_status(status);
}

async fn try_sync(app: &App, project: &Project, progress: &mut Progress) -> Result<()> {
    let mut unreachable = None;
    let upstream = fetch_tip(project, None, &mut unreachable).await?;
    let mut forks = BTreeMap::new();
    for (name, _) in project.config.ports.iter().filter(|(_, port)| port.is_fork()) {
        forks.insert(name.clone(), fetch_tip(project, Some(name), &mut unreachable).await?);
    }
    let tips = Tips { upstream, forks };
    if progress.settled.as_ref() != Some(&tips) {
        let history = tasks::catch_up(app, project, read_history(app, project, &tips).await?).await?;
        let tip = history.tip(None);
        tracing::info!("{} is at {}", project.name(), tip.label());
        let mut db = app.store.write().await?;
        if app.settings.follow {
            schedule::queue_history(&mut db, project, &history, &progress.queued).await?;
        }
        let text = format!("{} is at {}: {}", project.name(), tip.label(), tip.title);
        db.announce(NewEvent::new(project.name(), EventKind::BranchMoved, now(), text));
        db.commit().await?;
        *progress = Progress { settled: Some(tips), queued: schedule::tips_by_target(project, &history) };
    }
    unreachable.map_or(Ok(()), Err)
}

/// While a branch cannot be fetched, its last known tip stands, and `unreachable` says why.
async fn fetch_tip(project: &Project, port: Option<&str>, unreachable: &mut Option<anyhow::Error>) -> Result<Sha> {
    let (repo, branch) = project.source(port);
    let fetched = project.mirror.fetch(repo, branch).await;
    match fetched.with_context(|| format!("cannot fetch `{branch}` from {}", git::without_credentials(repo))) {
        Ok(tip) => Ok(tip),
        Err(error) => match project.mirror.last_fetched(repo, branch).await {
            Some(tip) => {
                *unreachable = Some(error);
                Ok(tip)
            }
            None => Err(error),
        },
    }
}

async fn read_history(app: &App, project: &Project, tips: &Tips) -> Result<History> {
    let (before, tips, empty) = (project.history(), tips.clone(), Ledger::new(&project.config));
    let update = project.read_repo(move |repo| {
        let mut ledger = before.map_or(empty, |before| before.ledger.clone());
        ledger.update(repo, &tips).map(|()| ledger)
    });
    let ledger = update.await.context("cannot read the history")?;
    // A force push can drop the commit that a setting names, which must not stop everything else.
    let mut warnings = Vec::new();
    let mut setting = async |key: &str, rev: &Option<String>| {
        let found = resolve(project, &ledger, rev.as_ref()?).await;
        let found = found.and_then(|sha| ledger.commit(sha).context("its commit is not on the branch"));
        found
            .map_err(|error| warnings.push(format!("`{key}` keeps the meaning that it last had, if any: {error:#}")))
            .ok()
    };
    let start = setting("start", &project.config.project.start).await.map(|commit| commit.sha);
    let baseline = setting("baseline", &project.config.project.baseline).await.map(|commit| commit.landing);
    warnings.iter().for_each(|warning| tracing::warn!("{}: {warning}", project.name()));
    let mut db = app.store.write().await?;
    let baseline =
        db.baseline(project.name(), baseline.or(project.config.project.baseline.is_none().then_some(0))).await?;
    db.commit().await?;
    warnings.extend(ledger.warnings());
    Ok(History { ledger, start, baseline, warnings, dropped: HashMap::new() })
}

/// The commit that the operator means by a position, a hash, or any revision of upstream.
pub async fn resolve(project: &Project, ledger: &Ledger, rev: &str) -> Result<Sha> {
    let (name, steps) = rev.split_at(rev.find(['^', '~']).unwrap_or(rev.len()));
    match ledger.lookup(name).map(|commit| format!("{}{steps}", commit.sha)) {
        Ok(spelt_out) => project.read_repo(move |repo| repo.resolve(&spelt_out)).await,
        Err(error @ LookupError::Ambiguous { .. }) => Err(error.into()),
        Err(LookupError::Unknown(_)) => {
            let fetched = project.mirror.fetch(&project.config.project.repo, rev).await;
            let last = project.mirror.last_fetched(&project.config.project.repo, rev).await;
            fetched
                .ok()
                .or(last)
                .with_context(|| format!("`{rev}` names no commit; give a position such as r1234, a hash or a tag"))
        }
    }
}
