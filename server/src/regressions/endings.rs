//! Tells why a failing test is no longer in the reports: it was fixed, a list disables it, or it is gone.
//!
//! The results alone cannot tell: a runner leaves out what it skips, and some reports also leave out what passes.

use std::collections::{BTreeMap, HashMap};

use portbot_git::Repo;
use portbot_ledger::{TestChanges, read_lists};
use portbot_model::config::Plan;
use portbot_model::{Outcome, Sha};
use portbot_results::lists::{BuildFlags, ListEvaluator};
use portbot_results::regress::{Analysis, Ending, Episode, Seen, Timeline};
use portbot_store::{JobRow, TestKey, TestNames};

use super::Regressions;
use crate::base::Result;

/// The job in which a test last failed, the first that does not mention it, and the test's number.
type Question = (i64, i64, i64);

/// Caches its answers, since runs and commits never change.
#[derive(Default)]
pub struct Endings(HashMap<Question, Ending>);

/// A test that failed, and is missing from a later report.
#[derive(Clone)]
struct Vanished {
    question: Question,
    suite: String,
    name: String,
    variant: String,
    outcome: Outcome,
    /// How it ended, judged by the results alone.
    seems: Ending,
    /// Its suite counts fewer tests than it did.
    has_fewer: bool,
}

impl Vanished {
    fn key(&self) -> TestKey<'_> {
        TestKey { suite: &self.suite, name: &self.name, variant: &self.variant }
    }

    /// Its ending if it may have been deleted. Only a report that names every test settles that.
    fn in_doubt(&self) -> Ending {
        if self.seems == Ending::Fixed { Ending::Unreported } else { self.seems }
    }
}

fn question(timeline: &Timeline, episode: &Episode) -> Option<Question> {
    let end = episode.end?;
    let test = episode.check.test().filter(|test| !test.is_suite)?;
    let mut runs = timeline.at(end.edge.by).iter();
    let is_named = runs.clone().any(|run| episode.checks.iter().any(|check| run.has_test(*check)));
    let silent = runs.rfind(|run| matches!(run.seen(episode.check), Some(Seen::Passed | Seen::Absent)))?;
    (!is_named).then_some((episode.job, silent.job, test.number))
}

impl Endings {
    pub async fn correct(
        &mut self,
        regressions: &Regressions,
        (timeline, names): (&Timeline, &TestNames),
        analysis: &mut Analysis,
    ) -> Result<()> {
        let mut open: BTreeMap<(i64, i64), Vec<Vanished>> = BTreeMap::new();
        for episode in analysis.groups.iter().flat_map(|group| &group.episodes) {
            if let Some(question @ (failed, silent, test)) = question(timeline, episode)
                && !self.0.contains_key(&question)
                && let (Some(key), Some(end)) = (names.key(test), episode.end)
            {
                let (outcome, seems) = (episode.failure.outcome, end.how);
                open.entry((failed, silent)).or_default().push(Vanished {
                    question,
                    suite: key.suite.to_owned(),
                    name: key.name.to_owned(),
                    variant: key.variant.to_owned(),
                    outcome,
                    seems,
                    has_fewer: false,
                });
            }
        }
        for (jobs, tests) in open {
            self.0.extend(regressions.explain(jobs, tests).await?);
        }
        for episode in analysis.groups.iter_mut().flat_map(|group| &mut group.episodes) {
            if let Some(how) = question(timeline, episode).and_then(|question| self.0.get(&question)) {
                episode.end.iter_mut().for_each(|end| end.how = *how);
            }
        }
        Ok(())
    }
}

impl Regressions {
    async fn explain(&self, (failed, silent): (i64, i64), mut tests: Vec<Vanished>) -> Result<Vec<(Question, Ending)>> {
        let mut db = self.store.read().await?;
        let (Some(failed), Some(silent)) = (db.job(failed).await?, db.job(silent).await?) else {
            return Ok(Vec::new());
        };
        let received_then = db.received(&failed).await?;
        let received_now = db.received(&silent).await?;
        drop(db);
        for test in &mut tests {
            let key = test.key();
            let then = counted_by_step(&failed, key).or_else(|| received_then.tests_counted(key.suite));
            let now = counted_by_step(&silent, key).or_else(|| received_now.tests_counted(key.suite));
            test.has_fewer = now.is_some() && now < then;
        }
        let plan = self.project.target(&failed.target)?.plan.clone();
        let asked = tests.clone();
        let read =
            self.repository.mirror.read(move |repo| Ok(endings(repo, &plan, [failed.sha, silent.sha], &asked))).await;
        let endings = read.and_then(|endings| endings).unwrap_or_else(|error| {
            tracing::warn!("cannot tell from git why a failing test left the reports: {error:#}");
            tests.iter().map(|test| if test.has_fewer { test.in_doubt() } else { test.seems }).collect()
        });
        Ok(tests.iter().map(|test| test.question).zip(endings).collect())
    }
}

/// A step is named after its suite and its configured variant.
fn counted_by_step(job: &JobRow, TestKey { suite, variant, .. }: TestKey<'_>) -> Option<u32> {
    let with_variant = format!("{suite} {}", variant.split('+').next()?);
    let steps = job.run.as_ref()?.summary.steps.iter();
    steps.filter(|step| step.name == suite || step.name == with_variant).find_map(|step| step.tests_counted)
}

fn endings(repo: &Repo, plan: &Plan, [before, after]: [Sha; 2], tests: &[Vanished]) -> anyhow::Result<Vec<Ending>> {
    let changes = TestChanges::between(repo, &plan.lists, before, after)?;
    let judge_at = |commit| {
        let lists = changes.changes_lists.then(|| read_lists(repo, &plan.lists, commit).ok()).flatten();
        ListEvaluator::new(lists.unwrap_or_default(), plan, BuildFlags::default())
    };
    let then = judge_at(before);
    let now = judge_at(after);
    let needs_files = tests.iter().any(|test| test.has_fewer || changes.deletes(&test.name));
    let files = if needs_files { repo.files(after)? } else { Vec::new() };
    let ending = |test @ Vanished { outcome, seems, has_fewer, .. }: &Vanished| {
        let key = test.key();
        let hides = |judge: &ListEvaluator| judge.hides(&key.id(), key.variant, *outcome);
        if hides(&now) && !hides(&then) {
            Ending::Skipped
        } else if changes.deletes(key.name) {
            if changes.leaves_namesake(key.name, &files) { test.in_doubt() } else { Ending::Removed }
        } else if *has_fewer && !changes.deletes_only_others(key.name, &files) {
            test.in_doubt()
        } else {
            *seems
        }
    };
    Ok(tests.iter().map(ending).collect())
}
