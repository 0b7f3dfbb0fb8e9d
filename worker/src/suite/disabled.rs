//! Applies the checkout's lists of disabled tests, and the expectations recorded in Portbot, to a job.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use portbot_model::Purpose;
use portbot_model::api::{Expectation, Lease, TestResult, is_within};
use portbot_model::config::{Suite, Variant};
use portbot_results::lists::{
    BuildFlags, Expect, List, ListEvaluator, MAX_LIST_BYTES, Modifier, Platform, apply_recorded,
};
use portbot_results::report::Report;

use super::results::{Results, Scope};
use super::selection::recorded;
use crate::error::{JobError, OrInfra, Result};
use crate::log::Log;
use crate::process::Finished;
use crate::workdir::Tree;

/// How many times longer a `SLOW` test may take. V8's runner gives it the same.
const SLOW_FACTOR: f64 = 4.0;

/// An invalid list is the commit's fault. Running the tests without it would report false failures.
pub fn read_lists(tree: &Tree, lease: &Lease, log: &Log) -> Result<Vec<List>> {
    let mut lists = Vec::new();
    let mut seen = HashSet::new();
    let platform = Platform::new(&lease.plan.target, "");
    for config in &lease.plan.lists {
        for path in tree.find(&config.files)?.into_iter().filter(|path| seen.insert(path.clone())) {
            let name = path.to_string_lossy();
            let bytes = read(tree, &path)?;
            let list = List::parse(&name, config, &bytes).map_err(|error| JobError::Build(error.to_string()))?;
            list.warnings(&platform).iter().for_each(|warning| log.note(&format!("warning: {warning}")));
            lists.push(list);
        }
    }
    Ok(lists)
}

fn read(tree: &Tree, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(tree.source().join(path))
        .and_then(|file| file.take(MAX_LIST_BYTES as u64 + 1).read_to_end(&mut bytes))
        .or_infra(format_args!("read {}", path.display()))?;
    Ok(bytes)
}

/// Finds V8's file of build flags. If there are several builds, it takes the one whose folder the suite's command
/// mentions, or else the newest.
fn build_flags_file(tree: &Tree, lease: &Lease, lists: &[List], suite: &Suite) -> Result<Option<PathBuf>> {
    // V8 may be a subfolder of the project. Search only two levels down, since deeper files of this name are test data.
    let lists = lists.iter().map(List::file).filter(|file| file.ends_with(".status"));
    let roots: HashSet<&str> =
        lists.flat_map(|file| ["", file.rfind("/test/").map_or("", |slash| &file[..=slash])]).collect();
    let globs = |root: &str| ["", "*/", "*/*/"].map(|folder| format!("{root}{folder}{}", BuildFlags::FILE_NAME));
    let files = tree.find(&Vec::from_iter(roots.into_iter().flat_map(globs)))?;
    let target = &lease.plan.target.name;
    let command = suite.step.run.replace("${TARGET}", target).replace("$TARGET", target);
    Ok(files.into_iter().max_by_key(|path| {
        let folder = path.parent().unwrap_or(path).to_string_lossy();
        let written = fs::metadata(tree.source().join(path)).and_then(|file| file.modified()).ok();
        (command.contains(&*folder).then_some(folder.len()).filter(|length| *length > 0), written)
    }))
}

/// The variant that a `NO_VARIANTS` test runs under. A suite need not have one called `default`.
fn default_variant(suite: &Suite) -> &str {
    let rank = |it: &&Variant| {
        let is_plain = it.flags.is_empty() && it.env.is_empty();
        (!it.name.eq_ignore_ascii_case("default"), it.rotate.is_some(), !is_plain)
    };
    suite.variants.iter().min_by_key(rank).map_or("", |variant| &variant.name)
}

/// The rules in force for one target and build.
pub struct Disabled<'a> {
    judge: ListEvaluator,
    recorded: Vec<Expectation>,
    /// For a probe, the tests that run in spite of the rules; all of them if it is empty.
    probed: Option<HashSet<&'a str>>,
}

impl<'a> Disabled<'a> {
    /// Evaluates the lists with the flags of the build that is in the tree now.
    pub fn new(tree: &Tree, lease: &'a Lease, lists: &[List], suite: &Suite, log: &Log) -> Result<Self> {
        let build = match build_flags_file(tree, lease, lists, suite)? {
            Some(path) => {
                log.note(&format!("the lists are read with the flags in {}", path.display()));
                let flags = BuildFlags::parse(&path.to_string_lossy(), &read(tree, &path)?);
                flags.map_err(|error| JobError::Build(error.to_string()))?
            }
            None => BuildFlags::default(),
        };
        Ok(Self {
            judge: ListEvaluator::new(lists.to_vec(), &lease.plan, build),
            recorded: recorded(lease),
            probed: (lease.purpose == Purpose::Probe).then(|| lease.only.iter().map(String::as_str).collect()),
        })
    }

    fn is_probed(&self, id: &str) -> bool {
        self.probed.as_ref().is_some_and(|probed| probed.is_empty() || probed.contains(id))
    }

    pub fn reason_to_skip(&self, suite: &Suite, scope: Scope) -> Option<String> {
        let id = scope.id();
        let rule = self.judge.rule(&id, scope.variant).filter(|rule| rule.expect == Expect::Skip);
        let listed = rule.filter(|_| !self.is_probed(&id)).map(|rule| rule.citation());
        let recorded = || self.recorded.iter().find(|it| it.is_skip() && it.covers(&id, scope.variant));
        listed.or_else(|| recorded().map(Expectation::citation)).or_else(|| {
            let default = default_variant(suite);
            (scope.variant != default && self.judge.has_modifier(&id, scope.variant, Modifier::NoVariants))
                .then(|| format!("it is listed as NO_VARIANTS, so it runs only under {default}"))
        })
    }

    /// The suite, with longer limits if the test is listed as `SLOW`.
    pub fn with_time_for<'s>(&self, suite: &'s Suite, scope: Scope) -> Cow<'s, Suite> {
        let mut suite = Cow::Borrowed(suite);
        if self.judge.has_modifier(&scope.id(), scope.variant, Modifier::Slow) {
            let step = &mut suite.to_mut().step;
            (step.timeout, step.silence) = (step.timeout.scaled(SLOW_FACTOR), step.silence.scaled(SLOW_FACTOR));
        }
        suite
    }

    /// An expected failure must not excuse what may be a crash, so for such a test one sign of it is enough.
    pub fn reveal_crash(&self, scope: Scope, finished: &mut Finished) {
        let id = scope.id();
        let is_listed = || self.judge.rule(&id, scope.variant).is_some_and(|rule| rule.expect != Expect::Skip);
        let is_recorded = || self.recorded.iter().any(|it| it.names(&id) || is_within(&it.test, &id));
        if let Some(crash) = finished.possible_crash()
            && (is_recorded() || (!scope.test.is_empty() && is_listed()))
        {
            finished.ending = crash;
        }
    }

    /// Interprets the results of a runner that applies the lists itself, such as V8's. This is the same for a probe.
    pub fn interpret(&self, report: &Report, mut results: Results) -> Results {
        results.runner_applied_lists = ListEvaluator::is_applied_by_runner(report);
        if results.runner_applied_lists {
            results.tests.iter_mut().for_each(|test| self.judge.interpret(test, report));
        }
        results
    }

    /// Applies the lists, unless the runner has, and then the recorded expectations.
    pub fn apply(&self, mut results: Results) -> Results {
        let is_open = |test: &&mut TestResult| !results.runner_applied_lists && !self.is_probed(&test.id());
        results.tests.iter_mut().filter(is_open).for_each(|test| self.judge.apply(test));
        results.tests.iter_mut().for_each(|test| apply_recorded(&self.recorded, test));
        results
    }
}
