//! Turns a report and the way its command ended into results. Nothing here does I/O.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use portbot_model::api::{LogSpan, MAX_DETAIL_CHARS, MAX_NAME_CHARS, MAX_TESTS_PER_RUN, TestResult};
use portbot_model::text::{one_line, printable, truncate};
use portbot_model::{Outcome, Status};
use portbot_results::report::{Case, Report};

use crate::process::{Ending, Finished};

/// The exit status with which a test says that it does not apply, as in Automake and Meson.
const SKIPPED: i32 = 77;

/// What a command, a suite or a whole job has found.
#[derive(Debug, Default)]
pub struct Findings {
    pub tests: Vec<TestResult>,
    /// The first reason why tests may be missing.
    pub incomplete: Option<String>,
    pub failures_only: Vec<String>,
    /// How many tests ran, by the count of reports that name failures only.
    pub tests_counted: Option<u32>,
    /// The runner has applied the lists itself.
    pub is_judged: bool,
}

/// What one command's results are filed under.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    pub suite: &'a str,
    pub variant: &'a str,
    /// Empty for a command that runs the whole suite.
    pub test: &'a str,
}

impl Subject<'_> {
    /// A result for `part` of the subject, or for the subject itself if `part` is empty.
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
    pub fn judge_exit(&self, finished: &Finished, log: LogSpan) -> Findings {
        let outcome = if finished.ending == Ending::Exit(SKIPPED) { Outcome::Skip } else { finished.ending.outcome() };
        let detail = if finished.ok() { String::new() } else { finished.why() };
        let duration_ms = finished.duration.as_millis().try_into().ok();
        let tests = vec![TestResult { duration_ms, ..self.result("", outcome, &detail, log) }];
        Findings { tests, ..Findings::default() }
    }

    /// What a report says. `locate` finds a case in the log.
    pub fn judge_report(&self, report: &Report, locate: impl Fn(&Case) -> LogSpan) -> Findings {
        let tests = report.results().map(|case| TestResult {
            variant: one_line(&truncate(&join(self.variant, "+", &case.variant), MAX_NAME_CHARS)),
            duration_ms: case.duration_ms,
            ..self.result(&case.name, case.outcome, &case.detail, locate(&case))
        });
        Findings {
            tests: tests.collect(),
            incomplete: report.incomplete.clone(),
            failures_only: Vec::from_iter(report.failures_only.then(|| self.suite.to_owned())),
            tests_counted: report.tests_counted(),
            is_judged: false,
        }
    }

    /// Adds what the report could not know: how its command ended. `running` is the test that had begun.
    pub fn judge_ending(
        &self,
        found: &mut Findings,
        finished: &Finished,
        running: Option<(&str, LogSpan)>,
        log: LogSpan,
    ) {
        let hidden_crash = finished.hidden_crash().filter(|_| found.incomplete.is_some());
        match (finished.ending, hidden_crash) {
            (Ending::Exit(0), None) => {}
            (ending @ Ending::Exit(_), None) => {
                if found.status() != Status::Fail {
                    let said = Some(finished.why()).filter(|_| !finished.last_words.trim().is_empty());
                    let detail = join(&ending.to_string(), ": ", &said.unwrap_or_default());
                    found.tests.push(self.result("", Outcome::Fail, &detail, log));
                }
            }
            (Ending::Exit(_), Some(ending)) | (ending, _) => {
                let (name, log) = running.unwrap_or(("", log));
                found.tests.push(self.result(name, ending.outcome(), &ending.to_string(), log));
                found.incomplete = Some(format!("it ended early: {ending}"));
            }
        }
    }
}

fn join(first: &str, separator: &str, second: &str) -> String {
    [first, second].join(if first.is_empty() || second.is_empty() { "" } else { separator })
}

impl Findings {
    pub fn status(&self) -> Status {
        match (self.tests.iter().any(|test| test.outcome.is_failure()), &self.incomplete) {
            (true, _) => Status::Fail,
            (false, Some(_)) => Status::Incomplete,
            (false, None) => Status::Pass,
        }
    }

    /// Takes in the findings of a part, which `name` stands for in a reason.
    pub fn absorb(&mut self, name: &str, part: Self) {
        self.tests.extend(part.tests);
        self.incomplete = self.incomplete.take().or(part.incomplete.map(|why| join(name, ": ", &why)));
        self.failures_only.extend(part.failures_only);
        self.failures_only.dedup();
        self.tests_counted = self.tests_counted.into_iter().chain(part.tests_counted).reduce(u32::saturating_add);
        self.is_judged |= part.is_judged;
    }

    /// Leaves one result for each test and variant: the worst.
    pub fn merge_duplicates(&mut self) {
        let (mut merged, mut places) = (Vec::<TestResult>::new(), HashMap::new());
        for test in self.tests.drain(..) {
            match places.entry((test.suite.clone(), test.name.clone(), test.variant.clone())) {
                Entry::Vacant(place) => {
                    place.insert(merged.len());
                    merged.push(test);
                }
                Entry::Occupied(place) if test.outcome.severity() > merged[*place.get()].outcome.severity() => {
                    merged[*place.get()] = test;
                }
                Entry::Occupied(_) => {}
            }
        }
        self.tests = merged;
    }

    /// Drops results past the server's limit, failures last.
    pub fn fit_in_a_run(&mut self) {
        if self.tests.len() > MAX_TESTS_PER_RUN {
            self.tests.sort_by_key(|test| !test.outcome.is_failure());
            self.tests.truncate(MAX_TESTS_PER_RUN);
            self.incomplete = Some(format!("there are more than {MAX_TESTS_PER_RUN} results"));
        }
    }
}
