//! A suite that lists its tests, and runs each in a process of its own.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use portbot_model::Outcome;
use portbot_model::api::{LogSpan, MAX_TESTS_PER_RUN, test_id};
use portbot_model::config::Suite;
use portbot_model::text::{decode, one_line};

use super::{Disabled, Findings, Subject, SuiteRun, judge};
use crate::error::{Result, Stop};
use crate::exec::Variables;
use crate::log::Allowance;
use crate::process::{self, MAX_ANSWER_BYTES, Output};

/// Far below what the kernel allows one variable.
const MAX_LISTED_NAME_BYTES: usize = 4096;

impl SuiteRun<'_> {
    pub(super) fn listed_tests(
        &self,
        suite: &Suite,
        list: &str,
        subject: Subject,
        variables: &Variables,
    ) -> Result<Findings> {
        let (mut found, disabled) =
            (Findings::default(), &Disabled::new(self.tree, self.lease, self.lists, suite, self.log)?);
        let mut names = self.list(suite, list, subject, variables, &mut found)?;
        if !self.lease.only.is_empty() && !self.lease.only.contains(&suite.name) {
            let wanted: HashSet<&str> = self.lease.only.iter().map(String::as_str).collect();
            names.retain(|name| wanted.contains(&*test_id(&suite.name, &one_line(name))));
        }
        let results = in_parallel(&names, self.jobs, |name| {
            self.listed_test(suite, Subject { test: name, ..subject }, variables, disabled)
        })?;
        for (name, result) in names.iter().zip(results) {
            // A job may ask for only some of the tests, so a count would say nothing of the suite.
            found.absorb(name, Findings { tests_counted: None, ..result });
        }
        Ok(found)
    }

    /// Each name once, in the order given. If there are none, `found` says why.
    fn list(
        &self,
        suite: &Suite,
        list: &str,
        subject: Subject,
        variables: &Variables,
        found: &mut Findings,
    ) -> Result<Vec<String>> {
        let start = self.log.block(&format!("list: {list}"), &[]).start;
        let (mut answer, mut clip) = (Vec::new(), self.log.clip(Allowance::LISTED_TEST));
        let (command, limits) = (self.shell.command(&suite.step, list, variables), (&suite.step).into());
        let mut sink = |bytes: &[u8]| _ = self.log.append(clip.pass(bytes));
        let finished = process::run(command, Output::Answer(&mut answer), limits, self.abort, &mut sink)?;
        let span = LogSpan { start, end: self.log.append(&clip.rest()).end };
        super::blame_the_emulator(&finished)?;
        if !finished.ok() {
            let detail = format!("cannot list the tests: {}", finished.why());
            found.tests.push(subject.result("", finished.ending.outcome(), &detail, span));
            return Ok(Vec::new());
        }
        let (text, mut seen) = (decode(&answer), HashSet::new());
        let names = text.lines().map(str::trim).filter(|name| !name.is_empty() && seen.insert(*name));
        let names: Vec<&str> = names.take(MAX_TESTS_PER_RUN + 1).collect();
        found.incomplete = if answer.len() > MAX_ANSWER_BYTES || names.len() > MAX_TESTS_PER_RUN {
            Some(format!("the list is over the limit of {MAX_TESTS_PER_RUN} tests or {} MB", MAX_ANSWER_BYTES >> 20))
        } else if names.iter().any(|name| name.contains('\0') || name.len() > MAX_LISTED_NAME_BYTES) {
            Some(format!("a name in the list has a NUL or over {MAX_LISTED_NAME_BYTES} bytes; print one name a line"))
        } else if names.is_empty() {
            Some("the list of tests is empty".to_owned())
        } else {
            return Ok(names.into_iter().map(str::to_owned).collect());
        };
        Ok(Vec::new())
    }

    fn listed_test(
        &self,
        suite: &Suite,
        subject: Subject,
        variables: &Variables,
        disabled: &Disabled,
    ) -> Result<Findings> {
        let title = one_line(&test_id(subject.suite, subject.test));
        if let Some(reason) = disabled.reason_to_skip(subject) {
            let span = self.log.block(&format!("{title}: skipped"), format!("{reason}\n").as_bytes());
            let mut result = subject.result("", Outcome::Skip, &reason, span);
            result.listed = true;
            return Ok(Findings { tests: vec![result], ..Findings::default() });
        }
        let mut variables = variables.clone();
        variables.insert("TEST".to_owned(), subject.test.to_owned());
        Ok(disabled.apply(judge(subject, self.execute(suite, &variables, Some(&title))?, disabled)))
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
        let panicked = |_| Err(Stop::Infra("the worker panicked while running a test".to_owned()));
        let shares: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap_or_else(panicked)).collect();
        shares.into_iter().collect::<Result<Vec<_>>>()
    })?;
    let mut results: Vec<_> = shares.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
