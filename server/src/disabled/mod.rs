//! Disabled tests: what the lists say at the tip, whether those tests pass by now, and the tasks to enable them.
//!
//! Nothing here is stored. It is all derived from git and from the runs, and cached until one of them changes.

mod gaps;
mod lists;
mod probes;
mod rules;
mod trials;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portbot_model::api::*;
use portbot_model::{Millis, Sha};

pub use lists::variants;

use self::lists::{ListReader, TargetLists};
use crate::history::History;
use crate::latest::Latest;
use crate::project::{Project, ProjectTarget};
use crate::tasks::{self, Snapshot, Subjects};
use crate::{App, Error, Result, now};

/// In case an event is missed, or the last round failed.
const RECHECK: Duration = Duration::from_secs(30);
/// While results pour in, the rest between rounds is ten times a round's length, within these bounds.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(5);
/// How long a request waits for the lists of a new tip.
const PATIENCE: Duration = Duration::from_secs(2);
/// With up to this many tests and rules, a round takes a few milliseconds.
const SMALL_PROJECT: usize = 500;

/// All that is known at one tip. Each list is by target.
#[derive(Default)]
pub struct Disabled {
    tips: Vec<Sha>,
    is_large: bool,
    /// Without their ages and their tasks.
    pub rules: Vec<DisabledRule>,
    pub summaries: Vec<DisabledSummary>,
    pub gaps: Vec<TestGap>,
    pub warnings: BTreeSet<ListWarning>,
}

#[derive(Default)]
pub struct DisabledCache {
    /// By target. Held for the length of a round.
    readings: tokio::sync::Mutex<HashMap<String, Reading>>,
    latest: Mutex<Option<Result<Arc<Disabled>>>>,
}

#[derive(Default)]
struct Reading {
    reader: ListReader,
    /// The tip and the tests with tasks that `lists` was read for.
    basis: Option<(Sha, Vec<String>)>,
    lists: TargetLists,
}

/// One target, with everything that is needed to judge its rules.
struct Survey<'a> {
    app: &'a App,
    project: &'a Project,
    history: &'a History,
    latest: &'a Latest,
    name: &'a str,
    /// Its place in `latest`.
    index: usize,
    target: &'a ProjectTarget,
    lists: &'a TargetLists,
}

impl Survey<'_> {
    fn landing_of(&self, sha: Sha) -> u32 {
        self.history.ledger.commit(sha).map_or(0, |commit| commit.landing)
    }
}

fn tips(project: &Project, history: &History) -> Vec<Sha> {
    project.targets.values().map(|target| history.tip(target.fork.as_deref()).sha).collect()
}

/// What is known now. If the tip has moved and its lists take long to read, that is what was known before.
pub async fn current(app: &App, project: &Project) -> Result<Arc<Disabled>> {
    let cached = || project.disabled.latest.lock().expect("not poisoned").clone();
    let tips = tips(project, &*project.require_history()?);
    let is_fresh = app.settings.follow && cached().is_some_and(|known| known.is_ok_and(|known| known.tips == tips));
    let is_first_round = || cached().is_none() && project.disabled.readings.try_lock().is_err();
    // Where a round takes long, a request would rather have the last tip's answer now.
    let is_slow = app.settings.follow && cached().is_some_and(|known| known.is_ok_and(|known| known.is_large));
    if !is_fresh && !is_slow {
        let (app, project) = (app.for_project(project), app.project(project.name())?.clone());
        let wait = if is_first_round() { PATIENCE / 10 } else { PATIENCE };
        let round = tokio::spawn(async move { app.stopping.run_until_cancelled(refresh(&app, &project)).await });
        let _ = tokio::time::timeout(wait, round).await;
    }
    let unread = || format!("the lists of {} are still being read; try again in a moment", project.name());
    cached().unwrap_or_else(|| Err(Error::unavailable(unread())))
}

/// Keeps the tasks and the probes in step with the lists and the results, until the server stops.
pub async fn watch(app: App, project: Arc<Project>) {
    let mut events = app.store.signals().facts(project.name()).subscribe();
    loop {
        events.mark_unchanged();
        let began = Instant::now();
        let Some(turn) = app.stopping.run_until_cancelled(refresh(&app, &project)).await else { return };
        app.pause((began.elapsed() * 10).clamp(SHORTEST_REST, LONGEST_REST)).await;
        let wait = turn.map_or(RECHECK, |at| Duration::from_millis((at - now()).max(0) as u64).min(RECHECK));
        tokio::select! {
            _ = events.changed() => {}
            _ = app.pause(wait) => {}
        }
    }
}

/// Gives the time of the next probe, if one is waiting. A failure is kept for those who ask.
async fn refresh(app: &App, project: &Project) -> Option<Millis> {
    let mut readings = project.disabled.readings.lock().await;
    let history = project.history()?;
    let round = survey(app, project, &history, &mut readings).await;
    let turn = round.as_ref().ok().and_then(|(_, turn)| *turn);
    *project.disabled.latest.lock().expect("not poisoned") = Some(round.map(|(disabled, _)| Arc::new(disabled)));
    turn
}

async fn survey(
    app: &App,
    project: &Project,
    history: &History,
    readings: &mut HashMap<String, Reading>,
) -> Result<(Disabled, Option<Millis>)> {
    let mut disabled = Disabled { tips: tips(project, history), ..Disabled::default() };
    let board = Snapshot::read(app, project).await?.board;
    let tasked = |target: &str| {
        let keys = board.tasks().map(|task| &task.row.key);
        Vec::from_iter(
            keys.filter(|key| key.kind == TaskKind::ReEnable && key.scope == target).map(|key| key.key.clone()),
        )
    };
    for ((name, target), &tip) in project.targets.iter().zip(&disabled.tips) {
        let reading = readings.remove(name).unwrap_or_default();
        readings.insert(name.clone(), read(project, target, reading, (tip, tasked(name))).await?);
    }
    let latest = Latest::read(app, project, history).await?;
    disabled.is_large =
        latest.tests.len() + readings.values().map(|it| it.lists.rules.len()).sum::<usize>() > SMALL_PROJECT;
    let (mut subjects, mut turns) = (Subjects::default(), Vec::new());
    for (index, (name, target)) in project.targets.iter().enumerate() {
        let survey =
            Survey { app, project, history, latest: &latest, name, index, target, lists: &readings[name].lists };
        let trials = survey.trials().await?;
        let rules = survey.describe_rules(&trials, readings);
        subjects.by_task.extend(survey.subjects(&rules, &tasked(name)));
        disabled.summaries.push(survey.summary(&rules));
        disabled.rules.extend(rules);
        disabled.gaps.extend(survey.gaps().await?);
        disabled.warnings.extend(survey.lists.warnings.iter().cloned().chain(survey.dead_rules()));
        if app.settings.follow && app.duties.leads(project.name()) {
            turns.extend(survey.queue_probe(&trials).await?);
        }
    }
    if app.settings.follow {
        tasks::publish(app, project, TaskKind::ReEnable, subjects).await?;
    }
    Ok((disabled, turns.into_iter().min()))
}

async fn read(
    project: &Project,
    target: &ProjectTarget,
    mut reading: Reading,
    basis: (Sha, Vec<String>),
) -> Result<Reading> {
    if reading.basis.as_ref() == Some(&basis) {
        return Ok(reading);
    }
    let plan = target.plan.clone();
    let read = project.mirror.read(move |repo| {
        let lists = reading.reader.read(repo, &plan, basis.0, &basis.1);
        Ok(lists.map(|lists| Reading { lists, basis: Some(basis), ..reading }))
    });
    let unreadable = |cause| Error::unavailable(format!("cannot read the lists of {}: {cause:#}", project.name()));
    read.await.and_then(|read| Ok(read?)).map_err(unreadable)
}
