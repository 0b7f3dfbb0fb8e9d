//! What was last worked out about a project, for the views to read, and the tasks that follow from it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use portbot_model::api::{Regression, RegressionState, TaskKind};
use portbot_results::regress::{Analysis, Check, Group, Seen, Timeline};

use super::case::{Case, cases};
use super::describe::check_number;
use super::inquire::Foresight;
use super::load::Track;
use crate::history::History;
use crate::project::Project;
use crate::tasks::{self, Derived, Snapshot, Subject, Subjects};
use crate::{App, Result};

/// A regression, with the failures that belong to it.
pub struct Filed {
    pub regression: Regression,
    /// Each check's number, and the landings over which it failed.
    failures: Vec<(i64, RangeInclusive<u32>)>,
}

impl Filed {
    fn new(regression: Regression, group: &Group) -> Self {
        let failures = group.episodes.iter().flat_map(|episode| {
            episode.checks.iter().map(|check| (check_number(*check), episode.onset.by..=episode.last_bad))
        });
        Self { regression, failures: failures.collect() }
    }

    pub fn landings(&self) -> RangeInclusive<u32> {
        self.regression.first_bad.landing..=self.regression.last_bad.landing
    }

    pub fn holds(&self, check: i64, landing: u32) -> bool {
        self.failures.iter().any(|(number, landings)| *number == check && landings.contains(&landing))
    }

    pub fn checks(&self) -> impl Iterator<Item = i64> {
        self.failures.iter().map(|(number, _)| *number)
    }
}

#[derive(Clone, Default)]
pub struct Report {
    /// The open ones oldest first, and then the others newest first.
    pub regressions: Arc<[Filed]>,
    pub targets: BTreeMap<String, (Arc<Timeline>, Arc<Analysis>)>,
    /// By target and check, for those that have been asked about.
    run_counts: Arc<Mutex<BTreeMap<(String, Check), u32>>>,
}

impl Report {
    /// How many of a target's runs passed or failed a check.
    pub fn runs_of(&self, target: &str, check: Check) -> u32 {
        let count = || {
            let seen = self.targets[target].0.runs(..).map(|run| run.seen(check));
            seen.filter(|seen| matches!(seen, Some(Seen::Passed | Seen::Failed(_)))).count() as u32
        };
        *self.run_counts.lock().expect("not poisoned").entry((target.to_owned(), check)).or_insert_with(count)
    }
}

#[derive(Default)]
pub struct Cache {
    report: Mutex<Arc<Report>>,
    /// Written while the tasks are ahead of the report.
    publishing: tokio::sync::RwLock<()>,
}

impl Cache {
    pub fn latest(&self) -> Arc<Report> {
        self.report.lock().expect("not poisoned").clone()
    }

    /// Shows the runs as they are now. Even those that change nothing else count towards a flaky test's rate.
    pub(super) fn set_tracks(&self, tracks: &BTreeMap<String, Track>) {
        let share = |(name, track): (&String, &Track)| (name.clone(), (track.timeline.clone(), track.analysis.clone()));
        self.change(|report| {
            (report.targets, report.run_counts) = (tracks.iter().map(share).collect(), Arc::default());
        });
    }

    fn change(&self, change: impl FnOnce(&mut Report)) {
        change(Arc::make_mut(&mut self.report.lock().expect("not poisoned")));
    }

    /// Like [`Cache::latest`], but never behind a task that the caller has seen.
    pub async fn current(&self) -> Arc<Report> {
        let _published = self.publishing.read().await;
        self.latest()
    }
}

fn add_subjects(subjects: &mut Subjects, case: &Case<'_>, regression: &Regression) {
    let derived = match regression.state {
        _ if case.debt.is_some() => Derived::Moot,
        RegressionState::Fixed => Derived::Done,
        RegressionState::Skipped | RegressionState::Removed => Derived::Moot,
        _ => Derived::Open,
    };
    let mut subject = Subject {
        derived,
        title: regression.title.clone(),
        reason: regression.reason.clone(),
        commit: case.culprit.map(|culprit| culprit.sha),
        closed_by: regression.ended_by.iter().map(|commit| commit.hash).collect(),
    };
    for key in &case.tasks {
        subjects.by_task.insert(key.clone(), subject.clone());
        if let Some(first) = case.snapshot.board.find(&case.tasks[0]) {
            (subject.derived, subject.reason) = (Derived::Moot, format!("It is the same as task {}.", first.row.id));
        }
    }
    if let Some(debt) = case.debt.as_ref().filter(|_| regression.state.is_open()) {
        let targets = subjects.breaks.entry(debt.key.clone()).or_default();
        if !targets.contains(&regression.target) {
            targets.push(regression.target.clone());
        }
    }
}

/// Brings the tasks and the report in line with the analyses. Says what each target need not be run for.
pub async fn publish(
    app: &App,
    project: &Project,
    history: &Arc<History>,
    tracks: &BTreeMap<String, Track>,
) -> Result<BTreeMap<String, Foresight>> {
    let snapshot = Snapshot { history: history.clone(), ..Snapshot::read(app, project).await? };
    let (mut subjects, mut found, mut foresights) = (Subjects::default(), Vec::new(), BTreeMap::new());
    for name in tracks.keys() {
        let foresight: &mut Foresight = foresights.entry(name.clone()).or_default();
        for case in cases(&snapshot, tracks, name) {
            let Some(regression) = case.describe() else { continue };
            add_subjects(&mut subjects, &case, &regression);
            let filed = Filed::new(regression, case.group);
            if case.is_believed() && (case.breaks_build() || case.debt.is_some()) {
                foresight.foregone.push(filed.landings());
            }
            foresight.overruled.extend(case.suspects().filter(|_| case.blamed_by.is_some()));
            found.push((filed, case.tasks.into_iter().next()));
        }
    }
    let _publishing = project.regressions.publishing.write().await;
    tasks::publish(app, project, TaskKind::Regression, subjects).await?;
    let board = Snapshot::read(app, project).await?.board;
    let mut regressions = Vec::new();
    for (mut filed, key) in found {
        filed.regression.task = key.and_then(|key| Some(board.find(&key)?.row.id));
        regressions.push(filed);
    }
    regressions.sort_by_key(|filed| {
        let (is_open, landing) = (filed.regression.state.is_open(), i64::from(filed.regression.first_bad.landing));
        (!is_open, if is_open { landing } else { -landing })
    });
    project.regressions.change(|report| report.regressions = regressions.into());
    Ok(foresights)
}
