//! Applies the lists to test results, so that an expected failure becomes `xfail`.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use portbot_model::Outcome;
use portbot_model::api::TestResult;
use portbot_model::config::{Plan, ReportFormat};

use super::build_flags::BuildFlags;
use super::expectations::Expectations;
use super::list::List;
use super::platform::Platform;
use super::rule::{Expect, Modifier, Rule};
use crate::report::Report;

/// A report can name any number of variants. Beyond this many, a variant gets no rules, so none of its failures is
/// expected.
const MAX_VARIANTS: usize = 256;

/// One commit's lists, for one target and build.
pub struct ListEvaluator {
    lists: Vec<List>,
    plan: Plan,
    build: Arc<BuildFlags>,
    by_variant: Mutex<HashMap<String, Arc<Expectations>>>,
}

impl ListEvaluator {
    pub fn new(lists: Vec<List>, plan: &Plan, build: BuildFlags) -> Self {
        Self { lists, plan: plan.clone(), build: Arc::new(build), by_variant: Mutex::default() }
    }

    fn for_variant(&self, variant: &str) -> Arc<Expectations> {
        let mut known = self.by_variant.lock();
        if !known.contains_key(variant) && known.len() < MAX_VARIANTS {
            let platform = Platform::of_plan(&self.plan, variant).with_build(self.build.clone());
            known.insert(variant.to_owned(), Arc::new(Expectations::new(&self.lists, &platform)));
        }
        known.get(variant).cloned().unwrap_or_default()
    }

    /// The strongest rule that disables a test.
    pub fn rule(&self, id: &str, variant: &str) -> Option<Rule> {
        self.for_variant(variant).of(id).filter(|rule| rule.expect.disables()).cloned()
    }

    pub fn has_modifier(&self, id: &str, variant: &str, modifier: Modifier) -> bool {
        self.for_variant(variant).has_modifier(id, modifier)
    }

    /// Whether a runner that applies the lists would leave this failure out of its report.
    pub fn hides(&self, id: &str, variant: &str, outcome: Outcome) -> bool {
        let expectations = self.for_variant(variant);
        expectations.matching(id).any(|rule| rule.expect == Expect::Skip || rule.expected_failures.contains(&outcome))
    }

    /// Adjusts a result's outcome by the rules. A skip rule changes nothing, since the test did run.
    pub fn apply(&self, test: &mut TestResult) {
        // V8 counts an abort as `FAIL` and not `CRASH`, since that is how a `CHECK` fails.
        let aborted = test.outcome == Outcome::Crash && test.detail.starts_with("SIGABRT");
        let outcome = test.outcome;
        let variant = test.variant.clone();
        self.rewrite(test, &variant, |rule| match (outcome, rule.expect) {
            _ if rule.expected_failures.contains(&outcome) => Some(Outcome::XFail),
            _ if aborted && rule.expected_failures.contains(&Outcome::Fail) => Some(Outcome::XFail),
            _ if outcome.is_failure() => None,
            (Outcome::Pass, Expect::Fail) => Some(Outcome::XPass),
            (Outcome::Pass, Expect::Skip) => None,
            _ => Some(outcome),
        });
    }

    /// Whether the report's runner has already applied the lists, so that they must not be applied again.
    pub fn is_applied_by_runner(report: &Report) -> bool {
        matches!(report.format, ReportFormat::V8Json | ReportFormat::V8Verbose)
    }

    /// Recovers the real outcome from a runner that applied the lists. V8's verbose lines say only whether a test did
    /// as expected.
    pub fn interpret(&self, test: &mut TestResult, report: &Report) {
        let is_verbose = report.format == ReportFormat::V8Verbose;
        let outcome = test.outcome;
        let variant = test.variant.rsplit('+').next().unwrap_or_default().to_owned();
        let may_pass = self.for_variant(&variant).matching(&test.id()).any(|rule| rule.expect == Expect::Flaky);
        // A timeout is also printed as `FAIL`, and only the blocks at the end of a complete report tell the two apart.
        let may_have_passed = is_verbose && !may_pass && report.incomplete.is_none();
        self.rewrite(test, &variant, |rule| match (outcome, rule.expect) {
            (_, Expect::Skip) => None,
            (Outcome::Pass, _) if is_verbose => Some(Outcome::XFail),
            (Outcome::Fail, _) if may_have_passed && rule.expected_failures.contains(&Outcome::Fail) => {
                Some(Outcome::XPass)
            }
            _ => (!outcome.is_failure()).then_some(outcome),
        });
    }

    /// Sets a test's outcome from the strongest rule for which `outcome_by` returns one.
    fn rewrite(&self, test: &mut TestResult, variant: &str, outcome_by: impl Fn(&Rule) -> Option<Outcome>) {
        let expectations = self.for_variant(variant);
        let id = test.id();
        // An empty name means a failure of the whole suite, to which no rule applies.
        let rules = expectations.matching(&id).filter(|rule| rule.expect.disables() && !test.name.is_empty());
        let decisive = rules.filter_map(|rule| Some((rule, outcome_by(rule)?))).max_by_key(|(rule, _)| rule.expect);
        let Some((rule, outcome)) = decisive else { return };
        test.outcome = outcome;
        test.listed = true;
        if outcome == Outcome::Skip || (test.detail.is_empty() && outcome != Outcome::Pass) {
            test.detail = rule.citation();
        }
    }
}
