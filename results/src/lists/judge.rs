//! What the lists make of a result, under the result's own variant.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use portbot_model::Outcome;
use portbot_model::api::{MAX_DETAIL_CHARS, TestResult};
use portbot_model::config::{Plan, ReportFormat};
use portbot_model::text::{one_line, truncate};

use super::{BuildFlags, Expect, Expectations, List, Platform, Rule};
use crate::report::Report;

/// A report can name any number of variants. Those past this many have no rules, so nothing in them is excused.
const MAX_VARIANTS: usize = 256;

/// One commit's lists, for one target and build.
pub struct Judge {
    lists: Vec<List>,
    plan: Plan,
    build: Arc<BuildFlags>,
    by_variant: Mutex<HashMap<String, Arc<Expectations>>>,
}

impl Judge {
    pub fn new(lists: Vec<List>, plan: &Plan, build: BuildFlags) -> Self {
        Self { lists, plan: plan.clone(), build: Arc::new(build), by_variant: Mutex::default() }
    }

    fn under(&self, variant: &str) -> Arc<Expectations> {
        let mut known = self.by_variant.lock().expect("not poisoned");
        if !known.contains_key(variant) && known.len() < MAX_VARIANTS {
            let platform = Platform::of_plan(&self.plan, variant).with_build(self.build.clone());
            known.insert(variant.to_owned(), Arc::new(Expectations::new(&self.lists, &platform)));
        }
        known.get(variant).cloned().unwrap_or_default()
    }

    /// The strongest rule that disables a test.
    pub fn rule(&self, id: &str, variant: &str) -> Option<Rule> {
        self.under(variant).of(id).filter(|rule| rule.expect.disables()).cloned()
    }

    /// Whether a runner that obeys the lists would not tell of this failure.
    pub fn hides(&self, id: &str, variant: &str, outcome: Outcome) -> bool {
        let expectations = self.under(variant);
        expectations.matching(id).any(|rule| rule.expect == Expect::Skip || rule.excuses.contains(&outcome))
    }

    /// Judges what a test did. A skip rule changes nothing, since the test has run after all.
    pub fn apply(&self, test: &mut TestResult) {
        // For V8 an abort is a failure, since that is how a `CHECK` fails.
        let aborted = test.outcome == Outcome::Crash && test.detail == "SIGABRT";
        let (outcome, variant) = (test.outcome, test.variant.clone());
        self.rewrite(test, &variant, |rule| match (outcome, rule.expect) {
            _ if rule.excuses.contains(&outcome) => Some(Outcome::XFail),
            _ if aborted && rule.excuses.contains(&Outcome::Fail) => Some(Outcome::XFail),
            _ if outcome.is_failure() => None,
            (Outcome::Pass, Expect::Fail) => Some(Outcome::XPass),
            (Outcome::Pass, Expect::Skip) => None,
            _ => Some(outcome),
        });
    }

    /// Whether the report comes from a runner that has applied the lists itself, so that they excuse nothing more.
    pub fn has_judged(report: &Report) -> bool {
        matches!(report.format, ReportFormat::V8Json | ReportFormat::V8Verbose)
    }

    /// Tells what a test did from the word of such a runner. A verbose line says only whether it was as expected.
    pub fn interpret(&self, test: &mut TestResult, report: &Report) {
        let is_verbose = report.format == ReportFormat::V8Verbose;
        let (outcome, variant) = (test.outcome, test.variant.rsplit('+').next().unwrap_or_default().to_owned());
        let may_pass = self.under(&variant).matching(&test.id()).any(|rule| rule.expect == Expect::Flaky);
        // A hang reads `FAIL` too, until the blocks at the report's end say otherwise.
        let may_have_passed = is_verbose && !may_pass && report.incomplete.is_none();
        self.rewrite(test, &variant, |rule| match (outcome, rule.expect) {
            (_, Expect::Skip) => None,
            (Outcome::Pass, _) if is_verbose => Some(Outcome::XFail),
            (Outcome::Fail, _) if may_have_passed && rule.excuses.contains(&Outcome::Fail) => Some(Outcome::XPass),
            _ => (!outcome.is_failure()).then_some(outcome),
        });
    }

    /// Gives a test the outcome that the strongest rule with one has for it.
    fn rewrite(&self, test: &mut TestResult, variant: &str, outcome_by: impl Fn(&Rule) -> Option<Outcome>) {
        let (expectations, id) = (self.under(variant), test.id());
        // No rule excuses the suite itself.
        let rules = expectations.matching(&id).filter(|rule| rule.expect.disables() && !test.name.is_empty());
        let judged = rules.filter_map(|rule| Some((rule, outcome_by(rule)?))).max_by_key(|(rule, _)| rule.expect);
        let Some((rule, outcome)) = judged else { return };
        (test.outcome, test.listed) = (outcome, true);
        if outcome == Outcome::Skip || (test.detail.is_empty() && outcome != Outcome::Pass) {
            test.detail = rule.citation();
        }
    }
}

impl Rule {
    /// Its place and its reason, as a result's detail.
    pub fn citation(&self) -> String {
        let citation = format!("{}:{} {}", self.file, self.line, self.reason);
        one_line(&truncate(citation.trim_end(), MAX_DETAIL_CHARS))
    }
}
