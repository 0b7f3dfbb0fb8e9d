//! Hands each new analysis to the tasks and the views.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::api::{Regression, TaskKind};

use super::Regressions;
use super::culprit::{Analysis, cases};
use super::jobs::Deferrals;
use super::load::TargetRuns;
use super::report::TrackedRegression;
use crate::base::Result;
use crate::history::History;
use crate::tasks::{Derived, Fact, Facts};

fn add_facts(facts: &mut Facts, case: &Analysis<'_>, regression: &Regression) {
    let derived = if case.debt.is_some() { Derived::Moot } else { Derived::of(regression.state) };
    let mut fact = Fact {
        derived,
        title: regression.title.clone(),
        reason: regression.reason.clone(),
        commit: case.culprit.map(|culprit| culprit.sha),
        closed_by: regression.ended_by.iter().map(|commit| commit.hash).collect(),
    };
    for key in &case.tasks {
        facts.by_task.insert(key.clone(), fact.clone());
        if let Some(first) = case.snapshot.table.find(&case.tasks[0]) {
            (fact.derived, fact.reason) = (Derived::Moot, format!("It is the same as task {}.", first.row.id));
        }
    }
    if let Some(debt) = case.debt.as_ref().filter(|_| regression.state.is_open()) {
        let targets = facts.breaks.entry(debt.key.clone()).or_default();
        if !targets.contains(&regression.target) {
            targets.push(regression.target.clone());
        }
    }
}

impl Regressions {
    /// Publishes every run, since even one that changes no regression counts towards a flaky test's rate.
    pub(super) fn publish_runs(&self, tracks: &BTreeMap<String, TargetRuns>) {
        let share =
            |(name, track): (&String, &TargetRuns)| (name.clone(), (track.timeline.clone(), track.analysis.clone()));
        self.report.change(|report| {
            (report.targets, report.run_counts) = (tracks.iter().map(share).collect(), Arc::default());
        });
    }

    /// Updates the tasks and the report from the analyses. Returns the landings to defer, by target.
    pub(super) async fn publish(
        &self,
        history: &Arc<History>,
        tracks: &BTreeMap<String, TargetRuns>,
    ) -> Result<BTreeMap<String, Deferrals>> {
        let mut snapshot = self.tasks.snapshot().await?;
        snapshot.history = history.clone();
        let mut facts = Facts::default();
        let mut found = Vec::new();
        let mut deferrals_by_target = BTreeMap::new();
        for name in tracks.keys() {
            let deferrals: &mut Deferrals = deferrals_by_target.entry(name.clone()).or_default();
            for case in cases(&snapshot, tracks, name) {
                let Some(regression) = case.describe() else { continue };
                add_facts(&mut facts, &case, &regression);
                let tracked = TrackedRegression::new(regression, case.group, case.new_task_key());
                if case.is_reportable() && (case.breaks_build() || case.debt.is_some()) {
                    deferrals.known_to_fail.push(tracked.landings());
                }
                deferrals.overruled.extend(case.suspects().filter(|_| case.blamed_by.is_some()));
                found.push((tracked, case.tasks.into_iter().next()));
            }
        }
        let _publishing = self.report.publishing.write().await;
        self.tasks.publish(TaskKind::Regression, facts).await?;
        let table = self.tasks.snapshot().await?.table;
        let mut regressions = Vec::new();
        for (mut tracked, key) in found {
            tracked.regression.task = key.and_then(|key| Some(table.find(&key)?.row.id));
            regressions.push(tracked);
        }
        regressions.sort_by_key(|tracked| {
            let is_open = tracked.regression.state.is_open();
            let landing = i64::from(tracked.regression.first_bad.landing);
            (!is_open, if is_open { landing } else { -landing })
        });
        self.report.change(|report| report.regressions = regressions.into());
        Ok(deferrals_by_target)
    }
}
