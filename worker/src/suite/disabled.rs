//! Applies the checkout's lists of disabled tests to a job's results.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;

use portbot_model::api::{Lease, MAX_DETAIL_CHARS, TestResult, test_id};
use portbot_model::text::{one_line, truncate};
use portbot_model::{Outcome, Purpose};
use portbot_results::lists::{Expect, Expectations, List, MAX_LIST_BYTES, Platform, Rule};

use super::Subject;
use crate::log::Log;
use crate::stop::{OrInfra, Result, Stop};
use crate::tree::Tree;

/// A list that cannot be read is the commit's fault. Running without it would raise false alarms.
pub fn read_lists(tree: &Tree, lease: &Lease, log: &Log) -> Result<Vec<List>> {
    let (mut lists, mut seen) = (Vec::new(), HashSet::new());
    let platform = Platform::new(&lease.plan.target, "");
    for config in &lease.plan.lists {
        for path in tree.find(&config.files)?.into_iter().filter(|path| seen.insert(path.clone())) {
            let (name, mut bytes) = (path.to_string_lossy(), Vec::new());
            File::open(tree.source().join(&path))
                .and_then(|file| file.take(MAX_LIST_BYTES as u64 + 1).read_to_end(&mut bytes))
                .or_infra(format_args!("read {name}"))?;
            let list = List::parse(&name, config, &bytes).map_err(|error| Stop::Build(error.to_string()))?;
            list.warnings(&platform).iter().for_each(|warning| log.note(&format!("warning: {warning}")));
            lists.push(list);
        }
    }
    Ok(lists)
}

/// The rules in force for one target and variant.
pub struct Disabled<'a> {
    expectations: Expectations,
    /// For a probe, the tests that run in spite of the rules; all of them if it is empty.
    probed: Option<HashSet<&'a str>>,
}

impl<'a> Disabled<'a> {
    pub fn new(lists: &[List], lease: &'a Lease, variant: &str) -> Self {
        Self {
            expectations: Expectations::new(lists, &Platform::new(&lease.plan.target, variant)),
            probed: (lease.purpose == Purpose::Probe).then(|| lease.only.iter().map(String::as_str).collect()),
        }
    }

    fn rule(&self, id: &str) -> Option<&Rule> {
        let is_probed = self.probed.as_ref().is_some_and(|probed| probed.is_empty() || probed.contains(id));
        self.expectations.of(id).filter(|rule| rule.expect.disables() && !is_probed)
    }

    pub fn reason_to_skip(&self, subject: Subject) -> Option<String> {
        self.rule(&test_id(subject.suite, subject.test)).filter(|rule| rule.expect == Expect::Skip).map(reason)
    }

    pub fn apply(&self, test: &mut TestResult) {
        // No rule excuses the suite itself.
        let Some(rule) = self.rule(&test.id()).filter(|_| !test.name.is_empty()) else { return };
        test.outcome = rule.expect.judge(test.outcome);
        test.listed = true;
        if test.outcome == Outcome::Skip || test.detail.is_empty() && test.outcome != Outcome::Pass {
            test.detail = reason(rule);
        }
    }
}

fn reason(rule: &Rule) -> String {
    let reason = format!("{}:{} {}", rule.file, rule.line, rule.reason);
    one_line(&truncate(reason.trim_end(), MAX_DETAIL_CHARS))
}
