//! Records and withdraws the expectations that people keep in Portbot.

use std::collections::BTreeSet;
use std::sync::Arc;

use portbot_model::api::*;
use portbot_model::text::{one_line, suggest};
use portbot_model::{Outcome, Purpose};
use portbot_results::lists::spellings;
use portbot_store::{JobSelection, NewEvent, Priority, TestKey, Transaction};

use super::DisabledTests;
use crate::auth::Caller;
use crate::base::{Error, Result, random_hex};
use crate::history::{History, to_stored};
use crate::projects::ProjectTarget;
use crate::queue::{FOR_EXPECTATION, history_job};
use crate::runs::find_test;

const MAX_VARIANTS: usize = 100;

fn checked_outcomes(given: &[Outcome]) -> Result<Vec<Outcome>> {
    let outcomes = Vec::from_iter(BTreeSet::from_iter(given.iter().copied()));
    let may_occur = |outcome: &Outcome| outcome.is_failure() || *outcome == Outcome::Pass;
    match outcomes[..] {
        [] => Ok(vec![Outcome::Fail]),
        [Outcome::Skip] => Ok(outcomes),
        _ if outcomes != [Outcome::Pass] && outcomes.iter().all(may_occur) => Ok(outcomes),
        _ => Err(Error::invalid(
            "expect `skip` alone, or any of `fail`, `crash` and `timeout`, with `pass` if it is flaky",
        )),
    }
}

fn checked_line(field: &str, text: &str, most: usize) -> Result<String> {
    match one_line(text).trim() {
        "" => Err(Error::invalid(format!("`{field}` is empty"))),
        text if text.chars().count() > most => {
            Err(Error::too_large(format!("`{field}` holds at most {most} characters")))
        }
        text => Ok(text.to_owned()),
    }
}

impl DisabledTests {
    pub async fn expect(self: &Arc<Self>, caller: &Caller, request: &NewExpectation) -> Result<RecordedExpectation> {
        let target = self.project.target(&request.target)?;
        let scope = (self.project.name(), request.target.as_str());
        let history = self.repository.require_history()?;
        if request.variants.len() > MAX_VARIANTS {
            return Err(Error::too_large(format!("`variants` holds at most {MAX_VARIANTS} names")));
        }
        let variants = request.variants.iter().map(|name| checked_line("variants", name, MAX_NAME_CHARS));
        let mut new = Expectation {
            variants: variants.collect::<Result<_>>()?,
            outcomes: checked_outcomes(&request.outcomes)?,
            reason: checked_line("reason", &request.reason, MAX_DETAIL_CHARS)?,
            test: checked_line("test", &request.test, 2 * MAX_NAME_CHARS)?,
            actor: caller.name.clone(),
            at: 0,
        };
        new.test = self.resolve(target, &new).await?;
        let warnings = self.doubts(&history, &request.target, &new).await?;

        let (mut db, in_force) = self.lock_expectations(scope).await?;
        match in_force.iter().find(|old| old.test == new.test) {
            Some(old) if *old == (Expectation { at: old.at, ..new.clone() }) => {
                return Ok(RecordedExpectation { expectation: old.clone(), warnings });
            }
            None if in_force.len() >= MAX_EXPECTATIONS_PER_TARGET => {
                let cure = "withdraw some, or replace them with a wildcard";
                return Err(Error::too_large(format!(
                    "a target has at most {MAX_EXPECTATIONS_PER_TARGET} expectations; {cure}"
                )));
            }
            _ => {}
        }
        new.at = self.clock.now();
        db.withdraw_expectation(scope, &new.test, &caller.name, new.at).await?;
        db.add_expectation(scope, history.tip(target.fork.as_deref()).landing, &new).await?;
        self.conclude(db, &history, target, new.citation()).await?;
        Ok(RecordedExpectation { expectation: new, warnings })
    }

    pub async fn withdraw(self: &Arc<Self>, caller: &Caller, key: &ExpectationKey) -> Result<Expectation> {
        let target = self.project.target(&key.target)?;
        let scope = (self.project.name(), key.target.as_str());
        let history = self.repository.require_history()?;
        let (mut db, in_force) = self.lock_expectations(scope).await?;
        let test = key.test.trim();
        let named = Vec::from_iter(in_force.iter().filter(|it| spellings(&it.test).any(|name| name == test)));
        let Some(old) = named.iter().find(|it| it.test == test || named.len() == 1) else {
            let hint = "`portbot test disabled` shows each as it is written";
            return Err(Error::not_found(format!("no expectation of `{test}` is recorded on {}; {hint}", key.target)));
        };
        db.withdraw_expectation(scope, &old.test, &caller.name, self.clock.now()).await?;
        self.conclude(db, &history, target, format!("{} withdrew the expectation of {}", caller.name, old.test))
            .await?;
        Ok((*old).clone())
    }

    async fn lock_expectations(&self, scope: (&str, &str)) -> Result<(Transaction, Vec<Expectation>)> {
        let mut db = self.store.write().await?;
        db.lock(&format!("schedule {}", scope.0)).await?;
        let in_force = db.expectations_in_force(scope).await?;
        Ok((db, in_force))
    }

    /// Announces a change, and has the tip run again, since a stored run never changes.
    async fn conclude(
        self: &Arc<Self>,
        mut db: Transaction,
        history: &History,
        target: &ProjectTarget,
        text: String,
    ) -> Result<()> {
        let (project, name) = (self.project.name(), target.plan.target.name.as_str());
        let now = self.clock.now();
        let tip = history.tip(target.fork.as_deref());
        let selection = JobSelection { target: Some(name), sha: Some(tip.sha), whole: true, ..JobSelection::default() };
        let jobs = db.jobs(project, selection).await?;
        let will_run = jobs
            .iter()
            .any(|job| job.state == JobState::Queued && job.purpose == Purpose::History && !job.options.clean);
        if !target.plan.suites.is_empty() && self.project.is_followed && !self.project.is_deleted() && !will_run {
            let mut job = history_job(target, tip, Priority::Tip);
            job.key += &format!("{FOR_EXPECTATION}{}", random_hex::<8>());
            db.save_commits(project, vec![to_stored(tip)]).await?;
            db.queue_jobs(project, vec![job], now).await?;
        }
        db.announce(NewEvent::new(project, EventKind::ExpectationChanged, now, format!("On {name}, {text}")));
        db.commit().await?;
        self.refresh_briefly().await;
        Ok(())
    }

    /// The test's id. One that begins with a suite stands as it is written, since the test may never have got to run.
    async fn resolve(&self, target: &ProjectTarget, new: &Expectation) -> Result<String> {
        let suites = &target.plan.suites;
        let configured = suites.iter().flat_map(|suite| &suite.variants).map(|variant| variant.name.clone());
        let mut variants = BTreeSet::from_iter(configured);
        let first = new.test.split('/').next().unwrap_or_default();
        let mut has_suite = suites.iter().any(|suite| suite.name == first);
        let mut has_results = false;
        let visit = |_, key: TestKey<'_>| {
            has_results = true;
            has_suite |= key.suite == first;
            if !variants.contains(key.variant) {
                variants.extend(key.variant.split('+').chain([key.variant]).map(str::to_owned));
            }
        };
        self.store.runs().for_each_test(self.project.name(), visit).await?;
        let knows_nothing = !has_results && suites.is_empty();
        if let Some(unknown) = new.variants.iter().find(|name| !knows_nothing && !variants.contains(*name)) {
            let hint = suggest(unknown, variants.iter().map(String::as_str).filter(|name| !name.is_empty()));
            return Err(Error::invalid(format!("there is no variant `{unknown}`; {hint}")));
        }
        if has_suite || (knows_nothing && first != new.test) {
            return Ok(new.test.clone());
        }
        if new.test.ends_with('*') {
            return Err(Error::invalid("a wildcard begins with one of the target's suites, as in `unit/math*`"));
        }
        let found = find_test(&self.store, &self.project, &new.test).await?;
        Ok(found.by_id().map(|test| test.id.to_owned()).collect())
    }

    /// Compares an expectation with the target's latest results.
    async fn doubts(&self, history: &History, target: &str, new: &Expectation) -> Result<Vec<String>> {
        let latest = self.runs.latest(history).await?;
        let named = latest.tests().filter(|test| new.names(test.id));
        let results = named.flat_map(|test| test.results).filter(|it| latest.targets[it.target()].name == target);
        let covered = results.filter(|result| new.holds_under(latest.key(result).variant));
        let outcomes = BTreeSet::from_iter(covered.map(|result| result.outcome));
        let test = &new.test;
        if outcomes.is_empty() {
            return Ok(vec![format!("the latest results of {target} have no `{test}`; check the name")]);
        }
        let unexcused = outcomes.into_iter().filter(|outcome| outcome.is_failure() && !new.excuses(*outcome));
        Ok(unexcused
            .map(|it| format!("`{test}` now ends as `{it}`, which still counts; add `--outcome {it}`"))
            .collect())
    }
}
