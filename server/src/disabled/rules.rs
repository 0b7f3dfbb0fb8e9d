//! Describes a target's rules, sums them up, and derives their `re-enable` tasks.

use std::collections::{BTreeMap, HashMap};

use portbot_model::DAY_MS;
use portbot_model::api::*;
use portbot_results::lists::Expect;
use portbot_store::{ExpectationRow, TaskKey};

use super::builder::ReportBuilder;
use super::lists::CachedLists;
use super::trials::{RuleRuns, is_proven};
use crate::tasks::{Derived, Fact};

/// Fills in `also_on` of the recorded expectations, given the rules of all targets.
pub(super) fn share_recorded(rules: &mut [DisabledRule]) {
    let mut targets: HashMap<String, Vec<String>> = HashMap::new();
    for rule in rules.iter().filter(|rule| rule.recorded.is_some()) {
        targets.entry(rule.test.clone()).or_default().push(rule.target.clone());
    }
    for rule in rules.iter_mut().filter(|rule| rule.recorded.is_some()) {
        rule.also_on = targets[&rule.test].iter().filter(|other| **other != rule.target).cloned().collect();
    }
}

impl ReportBuilder<'_> {
    /// The recorded expectations come first, and then the rules of this architecture alone. The newest are first.
    pub(super) fn describe_rules(
        &self,
        trials: &BTreeMap<&str, RuleRuns<'_>>,
        all_targets: &HashMap<String, CachedLists>,
    ) -> Vec<DisabledRule> {
        let rules = self.lists.rules.iter().map(|(test, held)| {
            let rule = &held.dated.rule;
            let others = self.project.targets.keys().filter(|other| *other != self.name);
            DisabledRule {
                target: self.name.to_owned(),
                test: test.clone(),
                expect: rule.expect.to_string(),
                variants: held.variants.clone(),
                recorded: None,
                file: rule.file.clone(),
                line: rule.line as u32,
                reason: rule.reason.clone(),
                bug: rule.bug.clone(),
                since: self.history.info(held.dated.since),
                age_ms: None,
                specific: rule.specific,
                also_on: others.filter(|other| all_targets[*other].lists.rules.contains_key(test)).cloned().collect(),
                trial: trials.get(test.as_str()).and_then(|tried| tried.trial.clone()),
                task: None,
            }
        });
        let mut rules: Vec<DisabledRule> = rules.collect();
        rules.sort_by_key(|rule| std::cmp::Reverse((rule.specific, rule.since.as_ref().map(|since| since.landing))));
        let recorded = self.recorded.iter().rev().map(|ExpectationRow { expectation, .. }| DisabledRule {
            target: self.name.to_owned(),
            test: expectation.test.clone(),
            expect: Expect::from(expectation).to_string(),
            variants: expectation.variants.clone(),
            recorded: Some(expectation.clone()),
            file: String::new(),
            line: 0,
            reason: expectation.reason.clone(),
            bug: None,
            since: None,
            age_ms: None,
            specific: true,
            also_on: Vec::new(),
            trial: trials.get(expectation.test.as_str()).and_then(|tried| tried.trial.clone()),
            task: None,
        });
        recorded.chain(rules).collect()
    }

    pub(super) fn summary(&self, rules: &[DisabledRule]) -> DisabledSummary {
        let mut trend: Vec<DisabledPoint> = Vec::new();
        for count in &self.lists.trend {
            // Commit dates can run backwards, and a chart's axis cannot.
            let at = trend.last().map_or(count.time, |last| last.at.max(count.time));
            trend.pop_if(|last| last.at / DAY_MS == at / DAY_MS);
            trend.push(DisabledPoint { at, rules: (count.skip + count.fail + count.flaky) as u32 });
        }
        DisabledSummary {
            target: self.name.to_owned(),
            rules: rules.len() as u32,
            specific: rules.iter().filter(|rule| rule.specific).count() as u32,
            passing: rules.iter().filter(|rule| rule.trial.as_ref().is_some_and(is_proven)).count() as u32,
            trend,
        }
    }

    /// `tasked` are the tests that have a task already. Any other gets one only once it has passed often enough.
    pub(super) fn facts(&self, rules: &[DisabledRule], tasked: &[String]) -> Vec<(TaskKey, Fact)> {
        let fact = |test: &str, derived, reason| {
            let key = TaskKey { kind: TaskKind::ReEnable, scope: self.name.to_owned(), key: test.to_owned() };
            let title = format!("Enable {test} on {}", self.name);
            (
                key,
                Fact {
                    derived,
                    title,
                    reason,
                    targets: vec![self.name.to_owned()],
                    commit: None,
                    closed_by: Vec::new(),
                },
            )
        };
        let in_force = rules.iter().filter_map(|rule| {
            let (derived, reason) = match &rule.trial {
                Some(trial) if is_proven(trial) => {
                    let place = match &rule.recorded {
                        Some(recorded) => format!("{}'s expectation", recorded.actor),
                        None => format!("{}:{}", rule.file, rule.line),
                    };
                    (
                        Derived::Open,
                        format!("It has passed {} times in a row, yet {place} disables it.", trial.passes_needed),
                    )
                }
                _ if !tasked.contains(&rule.test) => return None,
                Some(trial) if trial.passes_in_a_row == 0 => {
                    (Derived::Moot, format!("It no longer passes: {} in job {}.", trial.outcome, trial.job))
                }
                _ => {
                    (Derived::Moot, "It has yet to pass often enough since it last failed or was disabled.".to_owned())
                }
            };
            let (key, fact) = fact(&rule.test, derived, reason);
            Some((key, Fact { commit: rule.since.as_ref().map(|since| since.hash), ..fact }))
        });
        let is_recorded = |test: &String| self.recorded.iter().any(|row| row.expectation.test == *test);
        let gone =
            tasked.iter().filter(|test| !self.lists.rules.contains_key(*test) && !is_recorded(test)).map(|test| {
                let remover = self.lists.removed_by.get(test).and_then(|sha| self.history.info(*sha));
                let withdrawn = self.withdrawn.iter().rfind(|row| row.expectation.test == *test);
                let withdrawal = withdrawn.and_then(|row| row.withdrawn.as_ref());
                match (withdrawal.filter(|(_, at)| remover.as_ref().is_none_or(|commit| commit.time < *at)), remover) {
                    (Some((actor, _)), _) => fact(test, Derived::Done, format!("{actor} withdrew its expectation.")),
                    (None, Some(commit)) => {
                        let (key, fact) =
                            fact(test, Derived::Done, format!("{} enabled it.", self.history.label(&commit)));
                        (key, Fact { closed_by: vec![commit.hash], ..fact })
                    }
                    (None, None) => fact(test, Derived::Moot, "No list on the branch has its rule.".to_owned()),
                }
            });
        in_force.chain(gone).collect()
    }
}
