//! Brings the queue in line with what the analysis wishes to have run.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use portbot_model::Purpose;
use portbot_model::config::Plan;
use portbot_results::regress::Wish;
use sha2::{Digest, Sha256};

use super::load::Track;
use crate::history::{History, to_stored};
use crate::project::{Project, ProjectTarget};
use crate::store::{Db, JobOptions, NewJob, Priority, TestNames};
use crate::{App, Result, now};

/// Sets this loop's jobs apart from those that people ask for.
const KEY_PREFIX: &str = "inquiry ";
/// With more tests than this to run, a job runs them all.
const MAX_ONLY: usize = 200;

/// The landings of one target whose results would teach little.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Foresight {
    /// They lie between two commits that fail to build, or fail for want of a port.
    pub foregone: Vec<RangeInclusive<u32>>,
    /// The suspects of a regression whose culprit a person has named.
    pub overruled: Vec<RangeInclusive<u32>>,
}

/// What the queue was last told.
#[derive(Default)]
pub struct Queue {
    told: BTreeMap<String, (Vec<(String, Priority)>, Foresight)>,
}

/// The ids to limit a job to. It has no limit where that would save nothing, since a whole run spares the backfill.
pub fn only(plan: &Plan, names: &TestNames, tests: impl IntoIterator<Item = i64>) -> Vec<String> {
    let keys: Vec<_> = tests.into_iter().filter_map(|number| names.key(number)).collect();
    let ids: BTreeSet<String> = keys.iter().map(|key| key.id()).collect();
    let mut suites = plan.suites.iter();
    let is_everything = suites.all(|suite| suite.list.is_none() && keys.iter().any(|key| key.suite == suite.name));
    if is_everything || ids.len() > MAX_ONLY { Vec::new() } else { ids.into_iter().collect() }
}

fn job(target: &ProjectTarget, history: &History, track: &Track, wish: &Wish) -> Option<NewJob> {
    let commit = history.landing(target.fork.as_deref(), wish.landing)?;
    let only = only(&target.plan, &track.catalog.names, wish.only.iter().flatten().copied());
    let purpose = if wish.confirms { Purpose::Confirm } else { Purpose::Bisect };
    // The number of runs so far makes each repeat a new job, and a wish that still stands the same one.
    let (runs, tests) = (track.timeline.at(wish.landing).len(), hex::encode(&Sha256::digest(only.join("\n"))[..8]));
    Some(NewJob {
        target: target.plan.target.name.clone(),
        key: format!("{KEY_PREFIX}{} {runs} {purpose} {} {tests}", commit.sha, wish.clean),
        sha: commit.sha,
        landing: wish.landing,
        purpose,
        priority: match wish.depth {
            0 => Priority::Inquiry,
            1 => Priority::OneStepAhead,
            _ => Priority::TwoStepsAhead,
        },
        options: JobOptions { clean: wish.clean, only, ..JobOptions::default() },
    })
}

impl Queue {
    /// Also lets backfill go on after the results in `holds`.
    pub async fn reconcile(
        &mut self,
        app: &App,
        project: &Project,
        history: &History,
        tracks: &BTreeMap<String, Track>,
        foresights: BTreeMap<String, Foresight>,
        holds: &[i64],
    ) -> Result<()> {
        let mut changes = Vec::new();
        for (name, foresight) in foresights.into_iter().filter(|_| project.config.has_steps()) {
            let (target, track) = (project.target(&name)?, &tracks[&name]);
            let is_overruled = |wish: &Wish| foresight.overruled.iter().any(|range| range.contains(&wish.landing));
            let due = track.analysis.wishes.iter().filter(|wish| wish.not_before <= now());
            let wishes = due.filter(|wish| wish.confirms || !is_overruled(wish));
            let jobs: Vec<NewJob> = wishes.filter_map(|wish| job(target, history, track, wish)).collect();
            let told = (jobs.iter().map(|job| (job.key.clone(), job.priority)).collect(), foresight.clone());
            let before = self.told.insert(name.clone(), told.clone());
            if before.as_ref() != Some(&told) || !jobs.is_empty() {
                changes.push((name, jobs, before.is_none_or(|(_, before)| before != foresight).then_some(foresight)));
            }
        }
        if changes.is_empty() && holds.is_empty() {
            return Ok(());
        }
        let mut db = app.store.write().await?;
        db.lock(&format!("schedule {}", project.name())).await?;
        for (target, jobs, foresight) in changes {
            let scope = (project.name(), target.as_str());
            queue(&mut db, history, scope, jobs).await?;
            if let Some(foresight) = foresight {
                db.reprioritize(scope, 0..=u32::MAX, Priority::Foregone, Priority::Backfill).await?;
                for landings in foresight.foregone {
                    db.reprioritize(scope, landings, Priority::Backfill, Priority::Foregone).await?;
                }
            }
        }
        db.release_holds(holds).await?;
        db.commit().await?;
        app.store.signals().jobs_queued.send_replace(());
        Ok(())
    }
}

/// Makes `wanted` a target's queued inquiries, less those whose commit is being run already.
async fn queue(db: &mut Db, history: &History, (project, target): (&str, &str), mut wanted: Vec<NewJob>) -> Result<()> {
    let pending = db.pending_inquiries(project, target).await?;
    let (own, taken): (Vec<_>, Vec<_>) =
        pending.iter().partition(|job| job.key.starts_with(KEY_PREFIX) && !job.is_running);
    wanted.retain(|job| !taken.iter().any(|other| other.landing == job.landing));
    for queued in own {
        match wanted.iter().position(|job| job.key == queued.key).map(|place| wanted.remove(place)) {
            Some(job) if job.priority as i64 != queued.priority => db.set_priority(queued.id, job.priority).await?,
            Some(_) => {}
            None => db.withdraw_job(queued.id).await?,
        }
    }
    let commits = wanted.iter().filter_map(|job| history.ledger.commit(job.sha)).map(to_stored).collect();
    db.remember_commits(project, commits).await?;
    db.queue_jobs(project, wanted, now()).await?;
    Ok(())
}
