//! Hands each new analysis to the tasks and the views.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::api::TaskKind;

use super::Regressions;
use super::culprit::cases;
use super::facts::facts;
use super::ids::Ids;
use super::jobs::Deferrals;
use super::load::TargetRuns;
use super::report::TrackedRegression;
use super::sharing::assign_tasks;
use super::waivers::mark_if_waived;
use super::wording;
use crate::base::Result;
use crate::history::History;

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
        ids: &mut Ids,
    ) -> Result<BTreeMap<String, Deferrals>> {
        let mut snapshot = self.tasks.snapshot().await?;
        snapshot.history = history.clone();
        let mut all = Vec::from_iter(tracks.keys().flat_map(|name| cases(&snapshot, tracks, name)));
        assign_tasks(&snapshot, &mut all);
        let ids = ids.of(&self.store, self.project.name(), &all).await?;
        let described = all.into_iter().zip(ids).filter_map(|(case, id)| case.describe(id).map(|it| (case, it)));
        let mut described = Vec::from_iter(described);
        let paused = self.store.read().await?.paused_regression_jobs(self.project.name(), self.clock.now()).await?;
        for (_, regression) in &mut described {
            regression.reason.extend(paused.iter().find_map(|job| wording::pause(regression, job)));
        }
        let facts = facts(&described);
        let mut found = Vec::new();
        let mut deferrals_by_target =
            BTreeMap::from_iter(tracks.keys().map(|name| (name.clone(), Deferrals::default())));
        for (case, regression) in described {
            let deferrals = deferrals_by_target.entry(case.name().to_owned()).or_default();
            let tracked = TrackedRegression::new(regression, case.group, case.new_task_key());
            if case.is_reportable() && (case.breaks_build() || case.debt.is_some()) {
                deferrals.known_to_fail.push(tracked.landings());
            }
            deferrals.overruled.extend(case.suspects().filter(|_| case.blamed_by.is_some()));
            found.push((tracked, case.tasks.into_iter().next()));
        }
        let _publishing = self.report.publishing.write().await;
        self.tasks.publish(TaskKind::Regression, facts).await?;
        let published = self.tasks.snapshot().await?;
        let mut regressions = Vec::new();
        for (mut tracked, key) in found {
            tracked.regression.task = key.and_then(|key| Some(published.table.find(&key)?.row.id));
            mark_if_waived(&published, &mut tracked.regression);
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
