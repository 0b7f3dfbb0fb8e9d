//! Compares the lists with the results, to find tests that no rule explains skipping.

use std::collections::HashSet;

use portbot_model::Outcome;
use portbot_model::api::{GapKind, TestGap};

use super::builder::ReportBuilder;
use crate::base::Result;
use crate::runs::{LatestResult, LatestTest};

impl ReportBuilder<'_> {
    /// By test.
    pub(super) async fn gaps(&self) -> Result<Vec<TestGap>> {
        let lacking = self.lacking().await?;
        let gap = |test: LatestTest<'_>| {
            let (kind, job, variants) = match test.on(self.index).next() {
                Some(_) if test.on(self.index).any(|result| result.outcome != Outcome::Skip || result.listed) => {
                    return None;
                }
                Some(skipped) => (GapKind::Skipped, Some(skipped.job), test.on(self.index).collect()),
                None if test.results.iter().any(|result| lacking.contains(&result.number())) => {
                    (GapKind::Absent, None, Vec::from_iter(test.results))
                }
                None => return None,
            };
            let is_ruled = |result: &&LatestResult| {
                let variant = self.latest.key(result).variant;
                self.lists.rule_for(test.id, variant).is_some() || self.recorded_for(test.id, variant).is_some()
            };
            let running = test.results.iter().filter(|result| result.outcome != Outcome::Skip);
            let mut runs_on: Vec<String> =
                running.map(|result| self.latest.targets[result.target()].name.clone()).collect();
            runs_on.dedup();
            let gap = TestGap { target: self.name.to_owned(), test: test.id.to_owned(), kind, job, runs_on };
            (!variants.iter().any(is_ruled)).then_some(gap)
        };
        Ok(self.latest.tests().filter_map(gap).collect())
    }

    /// The tests that another target ran and this one did not, on the newest commit that both have tested in full.
    /// Comparing their latest runs would make the slower target seem to lack every new test.
    async fn lacking(&self) -> Result<HashSet<i64>> {
        let mut lacking = HashSet::new();
        for other in self.latest.targets.iter().filter(|other| other.name != self.name) {
            let own_runs = self.latest.targets[self.index].runs.iter().filter(|run| run.is_complete);
            let mut pairs = own_runs.filter_map(|own| Some((own, other.runs.iter().find(|run| run.sha == own.sha)?)));
            let Some((own, theirs)) = pairs.next() else { continue };
            let had = self.store.runs().manifest(own.manifest).await?;
            let ran = self.store.runs().manifest(theirs.manifest).await?;
            let names = self.store.runs().names_in(self.project.name(), &[theirs.manifest]).await?;
            let is_lacking = |number: i64| {
                let key = names.key(number);
                // A result for a whole suite, such as a crash, is not a test.
                had.outcome(number).is_none()
                    && key.is_some_and(|key| !key.name.is_empty() && !own.names_failures_only(key.suite))
            };
            let ran = ran.iter().filter(|(_, outcome, _)| *outcome != Outcome::Skip).map(|(number, ..)| number);
            lacking.extend(ran.filter(|number| is_lacking(*number)));
        }
        Ok(lacking)
    }
}
