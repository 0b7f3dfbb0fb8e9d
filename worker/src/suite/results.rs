//! Turns a report and the way its command ended into results. Nothing here does I/O.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use portbot_model::api::{LogSpan, MAX_DETAIL_CHARS, MAX_NAME_CHARS, MAX_TESTS_PER_RUN, TestResult, test_id};
use portbot_model::text::{one_line, printable, truncate};
use portbot_model::{Outcome, Status};
use portbot_results::report::{Case, Report};

use crate::process::{Ending, Finished};

/// The exit status with which a test says that it does not apply, as in Automake and Meson.
const SKIPPED: i32 = 77;

/// The results of a command, a suite or a whole job.
#[derive(Debug, Default)]
pub struct Results {
    pub tests: Vec<TestResult>,
    /// The first reason why tests may be missing.
    pub incomplete: Option<String>,
    pub failures_only: Vec<String>,
    /// How many tests ran, by the count of reports that name failures only.
    pub tests_counted: Option<u32>,
    /// The runner has applied the lists itself.
    pub runner_applied_lists: bool,
}

/// The suite, variant and test that one command's results belong to.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    pub suite: &'a str,
    pub variant: &'a str,
    /// Empty for a command that runs the whole suite.
    pub test: &'a str,
}

impl Scope<'_> {
    pub fn id(&self) -> String {
        test_id(self.suite, self.test)
    }

    /// A result for the subtest `part`, or for the whole command if `part` is empty.
    pub fn result(&self, part: &str, outcome: Outcome, detail: &str, log: LogSpan) -> TestResult {
        TestResult {
            suite: self.suite.to_owned(),
            name: one_line(&truncate(&join(self.test, "/", part), MAX_NAME_CHARS)),
            variant: self.variant.to_owned(),
            outcome,
            detail: printable(&truncate(detail, MAX_DETAIL_CHARS)),
            listed: false,
            duration_ms: None,
            log: Some(log),
        }
    }

    /// The one result of a command that is judged by its exit status.
    pub fn results_of_exit(&self, finished: &Finished, log: LogSpan) -> Results {
        let outcome = if finished.ending == Ending::Exit(SKIPPED) { Outcome::Skip } else { finished.ending.outcome() };
        let detail = if finished.ok() { String::new() } else { finished.failure_reason() };
        let duration_ms = finished.duration.as_millis().try_into().ok();
        let tests = vec![TestResult { duration_ms, ..self.result("", outcome, &detail, log) }];
        Results { tests, ..Results::default() }
    }

    /// What a report says. `locate` finds a case in the log.
    pub fn results_of_report(&self, report: &Report, locate: impl Fn(&Case) -> LogSpan) -> Results {
        let tests = report.results().map(|case| TestResult {
            variant: one_line(&truncate(&join(self.variant, "+", &case.variant), MAX_NAME_CHARS)),
            duration_ms: case.duration_ms,
            ..self.result(&case.name, case.outcome, &case.detail, locate(&case))
        });
        Results {
            tests: tests.collect(),
            incomplete: report.incomplete.clone(),
            failures_only: Vec::from_iter(report.failures_only.then(|| self.suite.to_owned())),
            tests_counted: report.tests_counted(),
            runner_applied_lists: false,
        }
    }

    /// Adds a failure for a bad exit status, a crash or a timeout, which the report cannot show. `running` is the test
    /// that was in progress.
    pub fn add_ending(
        &self,
        results: &mut Results,
        finished: &Finished,
        running: Option<(&str, LogSpan)>,
        log: LogSpan,
    ) {
        let hidden_crash = finished.hidden_crash().filter(|_| results.incomplete.is_some());
        match (finished.ending, hidden_crash) {
            (Ending::Exit(0), None) => {}
            (ending @ Ending::Exit(_), None) => {
                if results.status() != Status::Fail {
                    let said = Some(finished.failure_reason()).filter(|_| !finished.output_tail.trim().is_empty());
                    let detail = join(&ending.to_string(), ": ", &said.unwrap_or_default());
                    results.tests.push(self.result("", Outcome::Fail, &detail, log));
                }
            }
            (Ending::Exit(_), Some(ending)) | (ending, _) => {
                let (name, log) = running.unwrap_or(("", log));
                // An assertion from before the running test began is another test's.
                let own_bytes = running.map_or(usize::MAX, |_| log.end.saturating_sub(log.start) as usize);
                let result = self.result(name, ending.outcome(), &finished.detail(ending, own_bytes), log);
                // A report calls an unfinished test a crash, without knowing how it ended.
                results.tests.retain(|test| test.name != result.name || test.outcome != Outcome::Crash);
                results.tests.push(result);
                results.incomplete = Some(format!("the command ended early: {ending}"));
            }
        }
    }
}

fn join(first: &str, separator: &str, second: &str) -> String {
    [first, second].join(if first.is_empty() || second.is_empty() { "" } else { separator })
}

impl Results {
    pub fn status(&self) -> Status {
        match (self.tests.iter().any(|test| test.outcome.is_failure()), &self.incomplete) {
            (true, _) => Status::Fail,
            (false, Some(_)) => Status::Incomplete,
            (false, None) => Status::Pass,
        }
    }

    /// Adds the results of a part. `name` identifies the part in the reason why tests are missing.
    pub fn merge(&mut self, name: &str, part: Self) {
        self.tests.extend(part.tests);
        self.incomplete = self.incomplete.take().or(part.incomplete.map(|why| join(name, ": ", &why)));
        self.failures_only.extend(part.failures_only);
        self.failures_only.dedup();
        self.tests_counted = self.tests_counted.into_iter().chain(part.tests_counted).reduce(u32::saturating_add);
        self.runner_applied_lists |= part.runner_applied_lists;
    }

    /// Leaves one result for each test and variant: the worst.
    pub fn merge_duplicates(&mut self) {
        let mut merged = Vec::<TestResult>::new();
        let mut indexes = HashMap::new();
        for test in self.tests.drain(..) {
            match indexes.entry((test.suite.clone(), test.name.clone(), test.variant.clone())) {
                Entry::Vacant(index) => {
                    index.insert(merged.len());
                    merged.push(test);
                }
                Entry::Occupied(index) if test.outcome.severity() > merged[*index.get()].outcome.severity() => {
                    merged[*index.get()] = test;
                }
                Entry::Occupied(_) => {}
            }
        }
        self.tests = merged;
    }

    /// Drops results past the server's limit, failures last.
    pub fn truncate_to_limit(&mut self) {
        if self.tests.len() > MAX_TESTS_PER_RUN {
            self.tests.sort_by_key(|test| !test.outcome.is_failure());
            self.tests.truncate(MAX_TESTS_PER_RUN);
            self.incomplete = Some(format!("there are more than {MAX_TESTS_PER_RUN} results"));
        }
    }
}
