//! Finds the rules whose test is gone. A test may also be missing because a run covered only part of its suite.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use portbot_ledger::tests_in_tree;
use portbot_model::Outcome;
use portbot_model::api::ListWarning;
use portbot_results::lists::{Expect, Rule, unmatched};
use portbot_store::RunHeader;

use super::builder::ReportBuilder;
use super::lists::to_warning;
use crate::base::Result;
use crate::history::Mirror;

/// If most of a list's rules match no test, and at least this many, the run is taken to have left their tests out.
const RULES_LEFT_OUT: usize = 3;

impl ReportBuilder<'_> {
    /// That takes a complete run that names every test.
    pub(super) async fn stale_rules(&self, mirror: &Mirror) -> Result<Vec<ListWarning>> {
        let complete = self.latest.targets[self.index].newest_complete();
        let Some(run) = complete.filter(|run| run.names_every_test()) else { return Ok(Vec::new()) };
        let mut stale = self.unmatched(run, &Vec::from_iter(self.latest.tests().map(|test| test.id)));
        if !stale.is_empty() && self.may_get_more_uploads(run).await? {
            let mut ever_run = BTreeSet::new();
            self.store.runs().for_each_test(self.project.name(), |_, key| _ = ever_run.insert(key.id())).await?;
            let never_run = self.unmatched(run, &Vec::from_iter(ever_run.iter().map(String::as_str)));
            stale.retain(|warning, _| never_run.contains_key(warning));
        }
        let is_unknown = |test: &&String| !self.lists.in_tree.lock().contains_key(*test);
        let asked = Vec::from_iter(stale.values().filter(is_unknown).cloned());
        if !asked.is_empty() {
            let tip = self.history.tip(self.target.fork.as_deref()).sha;
            match mirror.read(move |repo| tests_in_tree(repo, tip, asked)).await {
                Ok(found) => self.lists.in_tree.lock().extend(found),
                Err(error) => tracing::warn!("cannot look for the tests of some rules: {error:#}"),
            }
        }
        let in_tree = self.lists.in_tree.lock();
        Ok(stale.into_iter().filter(|(_, test)| in_tree.get(test) == Some(&false)).map(|(it, _)| it).collect())
    }

    async fn may_get_more_uploads(&self, run: &RunHeader) -> Result<bool> {
        let mut db = self.store.read().await?;
        let Some(job) = db.job(run.job).await?.filter(|job| job.is_upload()) else { return Ok(false) };
        Ok(db.received(&job).await?.parts_expected == 0)
    }

    /// A warning for each rule that matches none of `ids`, with the rule's test.
    fn unmatched(&self, run: &RunHeader, ids: &[&str]) -> BTreeMap<ListWarning, String> {
        let skips = self.latest.tests().flat_map(|test| test.on(self.index).map(move |result| (test, result)));
        let skips = skips.filter(|(_, result)| result.outcome == Outcome::Skip);
        let rules = skips.filter_map(|(test, result)| self.lists.rule_for(test.id, self.latest.key(result).variant));
        let lists_with_skips: HashSet<String> = rules.map(|rule| rule.file).collect();
        // Many runners leave a skipped test out of their report, which then looks just as if it were gone.
        let would_show = |rule: &&Rule| {
            let suites = &self.target.plan.suites;
            let own_suite = suites.iter().find(|suite| rule.test.split('/').next() == Some(&suite.name));
            let all_list = !suites.is_empty() && suites.iter().all(|suite| suite.list.is_some());
            let is_enumerated = own_suite.map_or(all_list, |suite| suite.list.is_some());
            let is_older =
                self.lists.rules.get(&rule.test).is_none_or(|it| self.landing_of(it.dated.since) <= run.landing);
            is_older && (rule.expect != Expect::Skip || is_enumerated || lists_with_skips.contains(rule.file.as_str()))
        };
        let mut found = BTreeMap::new();
        for (_, platform, expectations) in &self.lists.platforms {
            let warnings = unmatched(&self.lists.lists, platform, ids.iter().copied());
            for of_list in warnings.chunk_by(|(a, _), (b, _)| a.file == b.file) {
                let in_list = expectations.rules().iter().filter(|rule| rule.file == of_list[0].0.file);
                let checked = Vec::from_iter(in_list.filter(would_show).map(|rule| (rule.line, &rule.test)));
                let missing = Vec::from_iter(of_list.iter().filter(|(it, test)| checked.contains(&(it.line, test))));
                if missing.len() < RULES_LEFT_OUT || 2 * missing.len() <= checked.len() {
                    found.extend(missing.into_iter().map(|(it, test)| (to_warning(it.clone()), test.clone())));
                }
            }
        }
        found
    }
}
