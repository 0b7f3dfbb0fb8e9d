//! Applies the checkout's lists of disabled tests to a job's results.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use portbot_model::Purpose;
use portbot_model::api::{Lease, TestResult, test_id};
use portbot_model::config::Suite;
use portbot_results::lists::{BuildFlags, Expect, Judge, List, MAX_LIST_BYTES, Platform};
use portbot_results::report::Report;

use super::findings::{Findings, Subject};
use crate::error::{OrInfra, Result, Stop};
use crate::log::Log;
use crate::workdir::Tree;

/// A list that cannot be read is the commit's fault. Running without it would raise false alarms.
pub fn read_lists(tree: &Tree, lease: &Lease, log: &Log) -> Result<Vec<List>> {
    let (mut lists, mut seen) = (Vec::new(), HashSet::new());
    let platform = Platform::new(&lease.plan.target, "");
    for config in &lease.plan.lists {
        for path in tree.find(&config.files)?.into_iter().filter(|path| seen.insert(path.clone())) {
            let (name, bytes) = (path.to_string_lossy(), read(tree, &path)?);
            let list = List::parse(&name, config, &bytes).map_err(|error| Stop::Build(error.to_string()))?;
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

/// Of several builds, the one whose folder the suite's command names, or else the newest.
fn build_flags_file(tree: &Tree, lease: &Lease, lists: &[List], suite: &Suite) -> Result<Option<PathBuf>> {
    // V8 may lie within another project. Deeper than its output folders, it has such files as test data.
    let lists = lists.iter().map(List::file).filter(|file| file.ends_with(".status"));
    let roots: HashSet<&str> =
        lists.flat_map(|file| ["", file.rfind("/test/").map_or("", |slash| &file[..=slash])]).collect();
    let globs = |root: &str| ["", "*/", "*/*/"].map(|folder| format!("{root}{folder}{}", BuildFlags::FILE_NAME));
    let found = tree.find(&Vec::from_iter(roots.into_iter().flat_map(globs)))?;
    let target = &lease.plan.target.name;
    let command = suite.step.run.replace("${TARGET}", target).replace("$TARGET", target);
    Ok(found.into_iter().max_by_key(|path| {
        let folder = path.parent().unwrap_or(path).to_string_lossy();
        let written = fs::metadata(tree.source().join(path)).and_then(|file| file.modified()).ok();
        (command.contains(&*folder).then_some(folder.len()).filter(|length| *length > 0), written)
    }))
}

/// The rules in force for one target and build.
pub struct Disabled<'a> {
    judge: Judge,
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
                flags.map_err(|error| Stop::Build(error.to_string()))?
            }
            None => BuildFlags::default(),
        };
        Ok(Self {
            judge: Judge::new(lists.to_vec(), &lease.plan, build),
            probed: (lease.purpose == Purpose::Probe).then(|| lease.only.iter().map(String::as_str).collect()),
        })
    }

    fn is_probed(&self, id: &str) -> bool {
        self.probed.as_ref().is_some_and(|probed| probed.is_empty() || probed.contains(id))
    }

    pub fn reason_to_skip(&self, subject: Subject) -> Option<String> {
        let id = test_id(subject.suite, subject.test);
        let rule = self.judge.rule(&id, subject.variant).filter(|rule| rule.expect == Expect::Skip);
        rule.filter(|_| !self.is_probed(&id)).map(|rule| rule.citation())
    }

    /// For the results of a runner that obeys the lists itself. A probe does not change what its words mean.
    pub fn interpret(&self, report: &Report, mut found: Findings) -> Findings {
        found.is_judged = Judge::has_judged(report);
        if found.is_judged {
            found.tests.iter_mut().for_each(|test| self.judge.interpret(test, report));
        }
        found
    }

    /// For the results of any other.
    pub fn apply(&self, mut found: Findings) -> Findings {
        let is_open = |test: &&mut TestResult| !found.is_judged && !self.is_probed(&test.id());
        found.tests.iter_mut().filter(is_open).for_each(|test| self.judge.apply(test));
        found
    }
}
