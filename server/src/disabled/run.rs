//! The loop that keeps the report, the tasks and the probes in step with the lists and the results.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use portbot_model::api::TaskKind;
use portbot_model::{Millis, Sha};
use tokio::sync::watch;

use super::builder::ReportBuilder;
use super::lists::CachedLists;
use super::rules::share_recorded;
use super::{DisabledTests, Report};
use crate::base::{Error, Result, Step};
use crate::history::History;
use crate::projects::ProjectTarget;
use crate::tasks::Facts;

/// While results pour in, the pause between steps is ten times a step's length, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a request waits for the lists of a new tip.
const REQUEST_WAIT: Duration = Duration::from_secs(2);

impl Step for DisabledTests {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        self.refresh().boxed()
    }

    fn signal(&self) -> Option<watch::Receiver<()>> {
        Some(self.store.signals().project_changed(self.project.name()).subscribe())
    }

    fn pause(&self, step_took: Duration) -> Duration {
        (step_took * 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }
}

impl DisabledTests {
    /// If the tip has moved and its lists are slow to read, this returns the previous tip's report.
    pub(super) async fn current(self: &Arc<Self>) -> Result<Arc<Report>> {
        let cached = || self.cache.report.lock().clone();
        let tips = self.tips(&*self.repository.require_history()?);
        let is_fresh =
            self.project.is_followed && cached().is_some_and(|known| known.is_ok_and(|known| known.tips == tips));
        if !is_fresh {
            self.refresh_briefly().await;
        }
        let unread = || format!("the lists of {} are still being read; try again in a moment", self.project.name());
        cached().unwrap_or_else(|| Err(Error::unavailable(unread())))
    }

    /// A refresh that takes longer than a request may wait goes on by itself.
    pub(super) async fn refresh_briefly(self: &Arc<Self>) {
        let this = self.clone();
        let refresh = tokio::spawn(async move { this.project.retired.run_until_cancelled(this.refresh()).await });
        let _ = tokio::time::timeout(REQUEST_WAIT, refresh).await;
    }

    /// Returns when the next probe is due, if one is waiting. A failure is cached too, for requests to report.
    async fn refresh(&self) -> Result<Option<Millis>> {
        let mut lists = self.cache.lists.lock().await;
        let Some(history) = self.repository.history() else { return Ok(None) };
        let surveyed = self.survey(&history, &mut lists).await.map(|(report, due)| (Arc::new(report), due));
        *self.cache.report.lock() = Some(surveyed.clone().map(|(report, _)| report));
        Ok(surveyed?.1)
    }

    fn tips(&self, history: &History) -> Vec<Sha> {
        self.project.targets.values().map(|target| history.tip(target.fork.as_deref()).sha).collect()
    }

    async fn survey(
        &self,
        history: &History,
        cached: &mut HashMap<String, CachedLists>,
    ) -> Result<(Report, Option<Millis>)> {
        let mut disabled = Report { tips: self.tips(history), ..Report::default() };
        let table = self.tasks.snapshot().await?.table;
        let tasked = |target: &str| {
            let keys = table.tasks().map(|task| &task.row.key);
            Vec::from_iter(
                keys.filter(|key| key.kind == TaskKind::ReEnable && key.scope == target).map(|key| key.key.clone()),
            )
        };
        for ((name, target), &tip) in self.project.targets.iter().zip(&disabled.tips) {
            let known = cached.remove(name).unwrap_or_default();
            cached.insert(name.clone(), self.read_lists(target, known, (tip, tasked(name))).await?);
        }
        let latest = self.runs.latest(history).await?;
        let mut facts = Facts::default();
        let mut probes_due = Vec::new();
        for (index, (name, target)) in self.project.targets.iter().enumerate() {
            let expectations = self.store.read().await?.expectations((self.project.name(), name)).await?;
            let (recorded, withdrawn): (Vec<_>, Vec<_>) =
                expectations.into_iter().partition(|it| it.withdrawn.is_none());
            let survey = ReportBuilder {
                store: &self.store,
                clock: &self.clock,
                project: &self.project,
                history,
                latest: &latest,
                name,
                index,
                target,
                lists: &cached[name].lists,
                recorded: &recorded,
                withdrawn: &withdrawn,
            };
            let trials = survey.trials().await?;
            let rules = survey.describe_rules(&trials, cached);
            facts.by_task.extend(survey.facts(&rules, &tasked(name)));
            disabled.summaries.push(survey.summary(&rules));
            disabled.rules.extend(rules);
            disabled.gaps.extend(survey.gaps().await?);
            disabled.warnings.extend(survey.lists.warnings.iter().cloned());
            disabled.warnings.extend(survey.stale_rules(&self.repository.mirror).await?);
            if self.project.is_followed && self.leader.leads(self.project.name()) {
                probes_due.extend(survey.queue_probe(&trials).await?);
            }
        }
        share_recorded(&mut disabled.rules);
        if self.project.is_followed {
            self.tasks.publish(TaskKind::ReEnable, facts).await?;
        }
        Ok((disabled, probes_due.into_iter().min()))
    }

    async fn read_lists(
        &self,
        target: &ProjectTarget,
        mut known: CachedLists,
        inputs: (Sha, Vec<String>),
    ) -> Result<CachedLists> {
        if known.inputs.as_ref() == Some(&inputs) {
            return Ok(known);
        }
        let plan = target.plan.clone();
        let read = self.repository.mirror.read(move |repo| {
            let lists = known.reader.read(repo, &plan, inputs.0, &inputs.1);
            Ok(lists.map(|lists| CachedLists { lists, inputs: Some(inputs), ..known }))
        });
        let unreadable =
            |cause| Error::unavailable(format!("cannot read the lists of {}: {cause:#}", self.project.name()));
        read.await.and_then(|read| Ok(read?)).map_err(unreadable)
    }
}
