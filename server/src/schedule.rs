//! Turns landings into jobs: each target's tip first, and then the gaps from the newest down.

use std::collections::{HashMap, HashSet};

use portbot_ledger::Commit;
use portbot_model::api::JobState;
use portbot_model::{Purpose, Sha, Status};

use crate::history::{History, to_stored};
use crate::project::{Project, ProjectTarget};
use crate::store::{Db, JobOptions, JobSelection, NewJob, Priority};
use crate::upstream::{self, Revision, git};
use crate::{App, Error, Result, now, random_hex};

pub fn tips_by_target(project: &Project, history: &History) -> HashMap<String, (u32, Sha)> {
    let tip = |target: &ProjectTarget| history.tip(target.fork.as_deref());
    project.targets.iter().map(|(name, target)| (name.clone(), (tip(target).landing, tip(target).sha))).collect()
}

/// The oldest landing that a target builds.
pub async fn first_landing(db: &mut Db, project: &Project, history: &History, target: &str) -> Result<u32> {
    let fork = project.target(target)?.fork.as_deref();
    let start = history.start.and_then(|start| history.ledger.branch(fork).iter().find(|commit| commit.sha == start));
    let first = start.map_or(history.tip(fork).landing, |start| start.landing);
    // Kept even for a configured start, in case a force push drops that commit.
    let remembered = db.first_landing(project.name(), target, first).await?;
    Ok(if start.is_some() { first } else { remembered })
}

pub fn history_job(target: &ProjectTarget, commit: &Commit, priority: Priority) -> NewJob {
    NewJob {
        target: target.plan.target.name.clone(),
        key: format!("history {} {}", commit.sha, target.digest),
        sha: commit.sha,
        landing: commit.landing,
        purpose: Purpose::History,
        priority,
        options: JobOptions { seed: Some(commit.landing.into()), ..JobOptions::default() },
    }
}

/// Queues what has no job yet, and cancels the queued jobs of commits that are no longer wanted.
///
/// `queued` says how far each target had come, so that a branch that only grew is not gone through again.
pub async fn queue_history(
    db: &mut Db,
    project: &Project,
    history: &History,
    queued: &HashMap<String, (u32, Sha)>,
) -> Result<()> {
    db.lock(&format!("schedule {}", project.name())).await?;
    let (mut jobs, mut commits) = (Vec::new(), HashMap::new());
    for (name, target) in project.targets.iter().filter(|_| project.config.has_steps()) {
        let (fork, first) = (target.fork.as_deref(), first_landing(db, project, history, name).await?);
        let tip = history.tip(fork);
        let reached = queued.get(name).filter(|(landing, sha)| history.is_landed(fork, *landing, *sha));
        let from = reached.map_or(0, |(landing, _)| *landing);
        let selection = JobSelection { target: Some(name), landings: Some(from..=u32::MAX), ..JobSelection::default() };
        let (mut covered, mut unwanted, mut outdated) = (HashSet::new(), Vec::new(), None);
        for job in db.jobs(project.name(), selection).await? {
            let is_history = job.purpose == Purpose::History;
            let is_wanted = history.is_landed(fork, job.landing, job.sha) && (job.landing >= first || !is_history);
            // A changed configuration is tried on the tip at once. Older results stand.
            // Jobs come newest first, so one from before a change that has been undone does not cover the tip.
            if job.whole && job.sha == tip.sha && job.plan.as_ref().is_some_and(|plan| *plan != target.digest) {
                outdated.get_or_insert(job.id);
            }
            let is_outdated = job.sha == tip.sha && outdated.is_some();
            let speaks_for_commit =
                job.whole && job.run.as_ref().is_some_and(|run| run.summary.status != Status::Infra);
            let is_clean_rebuild = is_history && job.options.clean;
            match job.state {
                // A newer tip, or the same under a new configuration, takes its place.
                JobState::Queued if is_clean_rebuild => unwanted.push(job.id),
                JobState::Queued if !is_wanted && job.purpose != Purpose::Try => unwanted.push(job.id),
                JobState::Cancelled => {}
                _ if (is_history || speaks_for_commit) && !is_outdated => drop(covered.insert(job.sha)),
                _ => {}
            }
        }
        db.cancel_jobs(&unwanted).await?;
        let scope = (project.name(), name.as_str());
        db.reprioritize(scope, 0..=tip.landing - 1, Priority::Tip, Priority::Backfill).await?;
        db.reprioritize(scope, tip.landing..=tip.landing, Priority::Backfill, Priority::Tip).await?;
        let landings = history.ledger.landings(fork).rev().take_while(|commit| commit.landing >= first.max(from));
        for commit in landings.filter(|commit| !covered.contains(&commit.sha)) {
            let is_tip = commit.sha == tip.sha;
            let mut job = history_job(target, commit, if is_tip { Priority::Tip } else { Priority::Backfill });
            job.key.extend(outdated.filter(|_| is_tip).map(|id| format!(" after {id}")));
            jobs.push(job);
            commits.insert(commit.sha, commit);
        }
    }
    // Oldest first, so that job numbers follow the history.
    jobs.sort_by_key(|job| job.landing);
    db.remember_commits(project.name(), commits.into_values().map(to_stored).collect()).await?;
    db.queue_jobs(project.name(), jobs, now()).await?;
    Ok(())
}

/// Queues fresh jobs for `A..B`, for one revision, or else for each target's tip. Gives them oldest commit first.
pub async fn queue_range(app: &App, project: &Project, range: Option<&str>, targets: &[String]) -> Result<Vec<i64>> {
    let history = project.require_history()?;
    let chosen = match range {
        Some(range) => {
            Some(commits_in(project, &history, range).await.map_err(|error| Error::invalid(format!("{error:#}")))?)
        }
        None => None,
    };
    let (mut jobs, mut commits, batch) = (Vec::new(), Vec::new(), random_hex::<8>());
    for name in targets {
        let target = project.target(name)?;
        for commit in chosen.clone().unwrap_or_else(|| vec![history.tip(target.fork.as_deref())]) {
            let key = format!("asked {} {batch}", commit.sha);
            jobs.push(NewJob { key, options: JobOptions::default(), ..history_job(target, commit, Priority::Asked) });
            commits.push(to_stored(commit));
        }
    }
    jobs.sort_by_key(|job| job.landing);
    let mut db = app.store.write().await?;
    let leftovers =
        db.jobs(project.name(), JobSelection { state: Some(JobState::Queued), ..JobSelection::default() }).await?;
    let interrupted: Vec<i64> =
        leftovers.iter().filter(|job| job.key.starts_with("asked ")).map(|job| job.id).collect();
    db.cancel_jobs(&interrupted).await?;
    db.remember_commits(project.name(), commits).await?;
    let count = db.queue_jobs(project.name(), jobs, now()).await?;
    let queued =
        db.jobs(project.name(), JobSelection { limit: Some(count as usize), ..JobSelection::default() }).await?;
    db.commit().await?;
    Ok(queued.iter().rev().map(|job| job.id).collect())
}

async fn commits_in<'a>(project: &Project, history: &'a History, range: &str) -> anyhow::Result<Vec<&'a Commit>> {
    let resolve = async |rev: &str| match rev {
        "" => Ok(history.tip(None).sha),
        _ => {
            upstream::resolve(project, &history.ledger, Revision::branch_first(&project.config.project.repo, rev)).await
        }
    };
    let shas = match range.split_once("..") {
        None => vec![resolve(range).await?],
        Some((after, last)) => {
            let span = format!("{}..{}", resolve(after).await?, resolve(last).await?);
            let listed = git::run(project.mirror.path(), ["rev-list", "--first-parent", "--reverse", &span]).await?;
            listed.lines().map(str::parse).collect::<std::result::Result<_, _>>()?
        }
    };
    anyhow::ensure!(!shas.is_empty(), "`{range}` holds no commit; write the older one first, and A^..B to take A in");
    let off_branch =
        |sha: Sha| anyhow::anyhow!("{} is not on the branch; name one that has it with `branch`", sha.short());
    shas.into_iter().map(|sha| history.ledger.commit(sha).ok_or_else(|| off_branch(sha))).collect()
}
