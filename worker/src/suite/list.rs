//! A suite that lists its tests, and runs each in a process of its own.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use portbot_model::api::{LogSpan, MAX_TESTS_PER_RUN, test_id};
use portbot_model::config::Suite;
use portbot_model::text::{decode, one_line};

use super::{Disabled, Results, Scope, SuiteRun, results_of_command, wanted};
use crate::error::{JobError, Result};
use crate::exec::Variables;
use crate::log::OutputLimit;
use crate::process::{self, MAX_CAPTURED_BYTES, Output};

/// Far below what the kernel allows one variable.
const MAX_LISTED_NAME_BYTES: usize = 4096;

impl SuiteRun<'_> {
    pub(super) fn listed_tests(
        &self,
        suite: &Suite,
        list: &str,
        scope: Scope,
        variables: &Variables,
    ) -> Result<Results> {
        let mut results = Results::default();
        let disabled = &Disabled::new(self.tree, self.lease, self.lists, suite, self.log)?;
        let mut names = self.list(suite, list, scope, variables, &mut results)?;
        let wanted: HashSet<&str> = wanted(self.lease, suite).into_iter().collect();
        names.retain(|name| wanted.is_empty() || wanted.contains(&*one_line(name)));
        self.shard.select(suite, scope.variant, &mut names);
        self.log.progress.expect_tests(names.len());
        let each = in_parallel(&names, self.jobs, |name| {
            let results = self.listed_test(suite, Scope { test: name, ..scope }, variables, disabled)?;
            let has_failed = results.tests.iter().any(|test| test.outcome.is_failure());
            self.log.progress.end_test(&one_line(&test_id(&suite.name, name)), has_failed);
            Ok(results)
        })?;
        for (name, result) in names.iter().zip(each) {
            // A job may ask for only some of the tests, so a count would say nothing of the suite.
            results.merge(name, Results { tests_counted: None, ..result });
        }
        Ok(results)
    }

    /// Runs the `list` command, and returns its distinct names in order. If there are none, `results` gets the reason.
    fn list(
        &self,
        suite: &Suite,
        list: &str,
        scope: Scope,
        variables: &Variables,
        results: &mut Results,
    ) -> Result<Vec<String>> {
        let start = self.log.block(&format!("list: {}", self.shell.expand(&suite.step, list, variables)), &[]).start;
        let mut answer = Vec::new();
        let mut clip = self.log.clip(OutputLimit::LISTED_TEST);
        let command = self.shell.command(&suite.step, list, variables);
        let limits = (&suite.step).into();
        let mut sink = |bytes: &[u8]| _ = self.log.append(clip.pass(bytes));
        let finished = process::run(command, Output::Capture(&mut answer), limits, self.abort, &mut sink)?;
        let span = LogSpan { start, end: self.log.append(&clip.rest()).end };
        super::require_emulator_started(&finished)?;
        if !finished.ok() {
            let detail = format!("cannot list the tests: {}", finished.failure_reason());
            results.tests.push(scope.result("", finished.ending.outcome(), &detail, span));
            return Ok(Vec::new());
        }
        let text = decode(&answer);
        let mut seen = HashSet::new();
        let names = text.lines().map(str::trim).filter(|name| !name.is_empty() && seen.insert(*name));
        let names: Vec<&str> = names.take(MAX_TESTS_PER_RUN + 1).collect();
        results.incomplete = if answer.len() > MAX_CAPTURED_BYTES || names.len() > MAX_TESTS_PER_RUN {
            Some(format!("the list is over the limit of {MAX_TESTS_PER_RUN} tests or {} MB", MAX_CAPTURED_BYTES >> 20))
        } else if names.iter().any(|name| name.contains('\0') || name.len() > MAX_LISTED_NAME_BYTES) {
            Some(format!("a name in the list has a NUL or over {MAX_LISTED_NAME_BYTES} bytes; print one name a line"))
        } else if names.is_empty() {
            Some("the list of tests is empty".to_owned())
        } else {
            return Ok(names.into_iter().map(str::to_owned).collect());
        };
        Ok(Vec::new())
    }

    fn listed_test(&self, suite: &Suite, scope: Scope, variables: &Variables, disabled: &Disabled) -> Result<Results> {
        let title = one_line(&scope.id());
        if let Some(reason) = disabled.reason_to_skip(suite, scope) {
            return Ok(self.skipped(scope, &reason));
        }
        let suite = &*disabled.with_time_for(suite, scope);
        let mut variables = variables.clone();
        variables.insert("TEST".to_owned(), scope.test.to_owned());
        let mut executed = self.execute(suite, &variables, Some(&title))?;
        disabled.reveal_crash(scope, &mut executed.finished);
        let cores = executed.cores.take();
        let mut results = disabled.apply(results_of_command(scope, executed, disabled));
        self.crashes.explain(cores, &suite.step, &variables, &mut results.tests)?;
        Ok(results)
    }
}

/// The results in the order of `names`. After an error, no more work begins.
fn in_parallel<T: Send>(names: &[String], threads: usize, work: impl Fn(&str) -> Result<T> + Sync) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let done = turns.map_while(|index| Some(work(names.get(index)?).map(|result| (index, result))));
        done.collect::<Result<Vec<_>>>().inspect_err(|_| next.store(names.len(), Ordering::Relaxed))
    };
    let shares = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads.min(names.len())).map(|_| scope.spawn(take_turns)).collect();
        let panicked = |_| Err(JobError::Infra("the worker panicked while running a test".to_owned()));
        let shares: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap_or_else(panicked)).collect();
        shares.into_iter().collect::<Result<Vec<_>>>()
    })?;
    let mut results: Vec<_> = shares.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
