//! For each rule, counts how often in a row its tests have passed, in probes and in ordinary runs.
//!
//! The count is derived from the runs each time, in the order of their commits, so every server finds the same.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use portbot_model::api::Trial;
use portbot_model::{Millis, Outcome};
use portbot_results::lists::Expect;
use portbot_store::{ExpectationRow, RunHeader, RunKind, TestKey};

use super::builder::ReportBuilder;
use super::lists::TipRule;
use crate::base::Result;
use crate::runs::is_pass;

/// A test that is listed as flaky is expected to pass often, so a few passes say little.
const FLAKY_FACTOR: u32 = 10;

/// A rule, with the tests that it disables and their results.
pub struct RuleRuns<'a> {
    pub expect: Expect,
    /// Runs from before the rule was added do not count towards removing it.
    pub since_landing: u32,
    /// When it was recorded, or 0 for a rule of a list.
    pub since_time: Millis,
    pub is_specific: bool,
    /// Each test's id and number, under each variant. The number is 0 if the test has never run.
    pub tests: Vec<(Cow<'a, str>, i64)>,
    pub trial: Option<Trial>,
    is_settled: bool,
}

pub fn is_proven(trial: &Trial) -> bool {
    trial.passes_in_a_row >= trial.passes_needed
}

impl RuleRuns<'_> {
    fn untried(expect: Expect, since_landing: u32, since_time: Millis, is_specific: bool) -> Self {
        Self { expect, since_landing, since_time, is_specific, tests: Vec::new(), trial: None, is_settled: false }
    }

    /// Adds the next older run. `outcomes` has one for each test, or `None` where the run lacks it.
    fn count(&mut self, run: &RunHeader, outcomes: &[Option<Outcome>], passes: u32) {
        let ran = outcomes.iter().flatten().copied().filter(|outcome| *outcome != Outcome::Skip);
        let Some(outcome) = ran.max_by_key(|outcome| (!is_pass(*outcome), outcome.severity())) else { return };
        if is_pass(outcome) && !run.is_complete && outcomes.contains(&None) {
            return;
        }
        let passes_needed = if self.expect == Expect::Flaky { passes * FLAKY_FACTOR } else { passes };
        let latest = Trial { outcome, job: run.job, at: run.finished_at, passes_in_a_row: 0, passes_needed };
        let trial = self.trial.get_or_insert(latest);
        trial.passes_in_a_row += u32::from(is_pass(outcome));
        self.is_settled = !is_pass(outcome) || is_proven(trial);
    }
}

impl<'a> ReportBuilder<'a> {
    /// By rule. One that matches no test that the target has is left out.
    pub(super) async fn trials(&self) -> Result<BTreeMap<&'a str, RuleRuns<'a>>> {
        let mut rules = self.rules_with_tests().await?;
        let unreported = self.unreported_skips(&rules).await?;
        rules.extend(unreported);
        let passes = self.project.config.probes.passes;
        if rules.is_empty() {
            return Ok(rules);
        }
        for run in self.recent_runs(passes).await? {
            let manifest = self.store.runs().manifest(run.manifest).await?;
            let has_run =
                |(_, number): &(Cow<'_, str>, i64)| manifest.outcome(*number).is_some_and(|it| it != Outcome::Skip);
            let open = rules.values_mut().filter(|rule| {
                !rule.is_settled && rule.since_landing <= run.landing && rule.since_time <= run.finished_at
            });
            let open: Vec<&mut RuleRuns<'_>> = open.filter(|rule| rule.tests.iter().any(has_run)).collect();
            if open.is_empty() {
                continue;
            }
            let unexpected = self.store.read().await?.unexpected_results(&[run.job]).await?;
            let unexpected: HashMap<i64, Outcome> =
                unexpected.iter().map(|found| (found.test, found.outcome)).collect();
            for rule in open {
                let outcome =
                    |(_, number): &(Cow<'_, str>, i64)| unexpected.get(number).copied().or(manifest.outcome(*number));
                rule.count(&run, &Vec::from_iter(rule.tests.iter().map(outcome)), passes);
            }
        }
        Ok(rules)
    }

    fn of_list(&self, TipRule { dated, .. }: &TipRule) -> RuleRuns<'a> {
        // With no port and no other target, even a rule for every architecture concerns this target alone.
        let is_only_architecture = self.project.config.ports.is_empty() && self.project.targets.len() == 1;
        let is_specific = dated.rule.specific || is_only_architecture;
        RuleRuns::untried(dated.rule.expect, self.landing_of(dated.since), 0, is_specific)
    }

    fn of_recorded(&self, row: &ExpectationRow) -> RuleRuns<'a> {
        // A force push may have shortened the branch.
        let landing = row.landing.min(self.history.tip(self.target.fork.as_deref()).landing);
        RuleRuns::untried((&row.expectation).into(), landing, row.expectation.at, true)
    }

    /// The rule that disables a test, as it is written.
    fn rule_of(&self, id: &str, variant: &str) -> Option<(&'a str, RuleRuns<'a>)> {
        if let Some(row) = self.recorded_for(id, variant) {
            return Some((&row.expectation.test, self.of_recorded(row)));
        }
        let (name, rule) = self.lists.rules.get_key_value(&self.lists.rule_for(id, variant)?.test)?;
        Some((name, self.of_list(rule)))
    }

    async fn rules_with_tests(&self) -> Result<BTreeMap<&'a str, RuleRuns<'a>>> {
        let mut rules = BTreeMap::new();
        let mut skipped = HashMap::new();
        for test in self.latest.tests().take_while(|_| !self.lists.rules.is_empty() || !self.recorded.is_empty()) {
            for result in test.on(self.index) {
                let key = self.latest.key(result);
                let Some((name, untried)) = self.rule_of(test.id, key.variant) else { continue };
                rules.entry(name).or_insert(untried).tests.push((test.id.into(), result.number()));
                if result.outcome == Outcome::Skip {
                    skipped.insert([key.suite, key.name, key.variant], (name, test.id));
                }
            }
        }
        // A test that is skipped as a whole may report subtests once a probe runs it.
        let add_subtest = |number, key: TestKey<'_>| {
            let mut wholes = key.name.match_indices('/').map(|(end, _)| [key.suite, &key.name[..end], key.variant]);
            if let Some((name, id)) = wholes.find_map(|whole| skipped.get(&whole).copied()) {
                rules.entry(name).and_modify(|rule| rule.tests.push((id.into(), number)));
            }
        };
        if !skipped.is_empty() {
            self.store.runs().for_each_test(self.project.name(), add_subtest).await?;
        }
        Ok(rules)
    }

    /// The skips that a suite's own runner obeys, so that their tests are in no report until a probe asks for them.
    async fn unreported_skips(&self, known: &BTreeMap<&str, RuleRuns<'_>>) -> Result<BTreeMap<&'a str, RuleRuns<'a>>> {
        let runners = self.target.plan.suites.iter().filter(|suite| suite.list.is_none() && !suite.is_one_test());
        let runners = Vec::from_iter(runners.map(|suite| suite.name.as_str()));
        let listed = self.lists.rules.iter().map(|(test, rule)| (test.as_str(), self.of_list(rule)));
        let recorded = self.recorded.iter().map(|row| (row.expectation.test.as_str(), self.of_recorded(row)));
        let mut rules = BTreeMap::from_iter(listed.chain(recorded).filter(|(name, rule)| {
            !runners.is_empty() && rule.expect == Expect::Skip && rule.is_specific && !known.contains_key(name)
        }));
        if rules.is_empty() {
            return Ok(rules);
        }
        // A list calls a test by its name in the report, whose first part shows which suite reports it.
        let mut suites = HashMap::new();
        let add = |number, key: TestKey<'_>| {
            let Some(suite) = runners.iter().find(|suite| **suite == key.suite) else { return };
            let id = key.id();
            if let Some((part, _)) = key.name.split_once('/').filter(|(part, _)| !suites.contains_key(*part)) {
                suites.insert(part.to_owned(), *suite);
            }
            if let Some(rule) = self.rule_of(&id, key.variant).and_then(|(name, _)| rules.get_mut(name)) {
                rule.tests.push((id.into(), number));
            }
        };
        self.store.runs().for_each_test(self.project.name(), add).await?;
        for (name, rule) in rules.iter_mut().filter(|(name, rule)| rule.tests.is_empty() && !name.ends_with('*')) {
            let part = name.split_once('/').map(|(part, _)| part);
            let id = match (part, part.and_then(|part| suites.get(part)), &runners[..]) {
                (_, Some(suite), _) | (None, _, [suite]) if rule.since_time == 0 => format!("{suite}/{name}"),
                (Some(part), ..) if runners.contains(&part) => name.to_string(),
                _ => continue,
            };
            rule.tests.push((id.into(), 0));
        }
        rules.retain(|_, rule| !rule.tests.is_empty());
        Ok(rules)
    }

    /// The recent runs, newest first: enough to hold the longest streak that a rule needs.
    async fn recent_runs(&self, passes: u32) -> Result<Vec<RunHeader>> {
        let scope = (self.project.name(), self.name);
        let mut db = self.store.read().await?;
        let mut runs = db.run_headers(scope, RunKind::Whole, (2 * passes * FLAKY_FACTOR) as usize).await?;
        // Probes of other rules can lie between two probes of this one.
        runs.extend(db.run_headers(scope, RunKind::Probe, (2 * passes * passes) as usize).await?);
        runs.retain(|run| self.history.is_landed(self.target.fork.as_deref(), run.landing, run.sha));
        runs.sort_by_key(|run| Reverse((run.landing, run.job)));
        Ok(runs)
    }
}
