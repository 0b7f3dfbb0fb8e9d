//! For each rule, counts how often in a row its tests have passed, in probes and in ordinary runs.
//!
//! The count is derived from the runs each time, in the order of their commits, so every server finds the same.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use portbot_model::Outcome;
use portbot_model::api::Trial;
use portbot_results::lists::Expect;
use portbot_store::{RunHeader, RunKind, TestKey};

use super::builder::ReportBuilder;
use crate::base::Result;
use crate::runs::is_pass;

/// A test that is listed as flaky is expected to pass often, so a few passes say little.
const FLAKY_FACTOR: u32 = 10;

/// A rule, with the tests that it disables and their results.
pub struct RuleRuns<'a> {
    pub expect: Expect,
    /// Runs from before the rule was added do not count towards removing it.
    pub since_landing: u32,
    /// Each test's id and number, under each variant.
    pub tests: Vec<(&'a str, i64)>,
    pub trial: Option<Trial>,
    is_settled: bool,
}

pub fn is_proven(trial: &Trial) -> bool {
    trial.passes_in_a_row >= trial.passes_needed
}

impl RuleRuns<'_> {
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
        let passes = self.project.config.probes.passes;
        if rules.is_empty() {
            return Ok(rules);
        }
        for run in self.recent_runs(passes).await? {
            let manifest = self.store.runs().manifest(run.manifest).await?;
            let has_run = |(_, number): &(&str, i64)| manifest.outcome(*number).is_some_and(|it| it != Outcome::Skip);
            let open = rules.values_mut().filter(|rule| !rule.is_settled && rule.since_landing <= run.landing);
            let open: Vec<&mut RuleRuns<'_>> = open.filter(|rule| rule.tests.iter().any(has_run)).collect();
            if open.is_empty() {
                continue;
            }
            let unexpected = self.store.read().await?.unexpected_results(&[run.job]).await?;
            let unexpected: HashMap<i64, Outcome> =
                unexpected.iter().map(|found| (found.test, found.outcome)).collect();
            for rule in open {
                let outcome = |(_, number): &(&str, i64)| unexpected.get(number).copied().or(manifest.outcome(*number));
                rule.count(&run, &Vec::from_iter(rule.tests.iter().map(outcome)), passes);
            }
        }
        Ok(rules)
    }

    async fn rules_with_tests(&self) -> Result<BTreeMap<&'a str, RuleRuns<'a>>> {
        let mut rules = BTreeMap::new();
        let mut skipped = HashMap::new();
        for test in self.latest.tests().take_while(|_| !self.lists.rules.is_empty()) {
            for result in test.on(self.index) {
                let key = self.latest.key(result);
                let rule = self.lists.rule_for(test.id, key.variant);
                let Some((name, rule)) = rule.and_then(|rule| self.lists.rules.get_key_value(&rule.test)) else {
                    continue;
                };
                let untried = || RuleRuns {
                    expect: rule.dated.rule.expect,
                    since_landing: self.landing_of(rule.dated.since),
                    tests: Vec::new(),
                    trial: None,
                    is_settled: false,
                };
                rules.entry(name.as_str()).or_insert_with(untried).tests.push((test.id, result.number()));
                if result.outcome == Outcome::Skip {
                    skipped.insert([key.suite, key.name, key.variant], (name.as_str(), test.id));
                }
            }
        }
        // A test that is skipped as a whole may report subtests once a probe runs it.
        let add_subtest = |number, key: TestKey<'_>| {
            let mut wholes = key.name.match_indices('/').map(|(end, _)| [key.suite, &key.name[..end], key.variant]);
            if let Some((name, id)) = wholes.find_map(|whole| skipped.get(&whole).copied()) {
                rules.entry(name).and_modify(|rule| rule.tests.push((id, number)));
            }
        };
        if !skipped.is_empty() {
            self.store.runs().for_each_test(self.project.name(), add_subtest).await?;
        }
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
