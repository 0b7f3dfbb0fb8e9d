//! One check through the history: what all the runs of each landing come to.

use std::collections::BTreeSet;
use std::ops::RangeBounds;

use portbot_model::{Millis, Status};

use super::{Cause, Check, Failure, Run, Seen, Timeline, Wish, retry_at};

/// A failure is believed after this many runs of one commit.
const RUNS_TO_BELIEVE: u32 = 2;
/// The same, for a check that has been known to fail by chance.
pub(super) const RUNS_TO_BELIEVE_FLAKY: u32 = 5;
/// One commit gets at most this many inquiries beyond those. Those that end as `infra` do not count.
pub(super) const SPARE_RUNS: u32 = 2;

/// A check that has failed by chance.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flake {
    pub check: Check,
    pub failures: u32,
    pub failed_on_clean_build: bool,
    pub last_landing: u32,
    pub last_job: i64,
}

/// A landing's verdict. Only the environment of its latest run counts, and there, clean builds overrule the others.
#[derive(Debug, Clone, Copy)]
pub(super) struct Mark<'a> {
    pub landing: u32,
    pub seen: Seen,
    /// The latest run that says so.
    pub run: &'a Run,
    /// When it was first run in that environment.
    pub since: Millis,
    pub failures: u32,
    pub passes: u32,
    /// A run in another environment that came out the opposite way. The fingerprint may be the same.
    pub contrary: Option<&'a Run>,
}

impl Mark<'_> {
    /// Whether the check is known not to fail there.
    pub fn is_clear(&self) -> bool {
        matches!(self.seen, Seen::Passed | Seen::Skipped | Seen::Absent)
    }
}

pub(super) struct Series<'a> {
    pub timeline: &'a Timeline,
    /// Its names.
    pub checks: Vec<Check>,
    /// The landings where some run failed it, oldest first.
    pub troubled: Vec<Mark<'a>>,
    /// It has both passed and failed on one commit: it is flaky, or incremental builds go stale.
    pub is_unsteady: bool,
    /// It has failed in two ways on one commit, so its causes tell nothing.
    has_one_cause: bool,
    /// The landings of `troubled`.
    landings: BTreeSet<u32>,
}

impl<'a> Series<'a> {
    pub fn new(timeline: &'a Timeline, checks: Vec<Check>, landings: BTreeSet<u32>) -> Self {
        let mut series =
            Self { timeline, checks, troubled: Vec::new(), is_unsteady: false, has_one_cause: false, landings };
        series.troubled = series.landings.iter().filter_map(|landing| series.mark(*landing)).collect();
        series.is_unsteady = series.troubled.iter().any(|mark| mark.failures > 0 && mark.passes > 0);
        series.has_one_cause = series.troubled.iter().any(|mark| {
            let mut causes = series.runs_beside(mark).filter_map(|run| Some(series.failure(run)?.1.cause));
            causes.next().is_some_and(|first| causes.any(|other| other != first))
        });
        series
    }

    pub fn seen(&self, run: &Run) -> Option<Seen> {
        let has_come = |check: &&Check| !self.timeline.awaits(run, **check, &self.landings);
        let seen = self.checks.iter().filter(has_come).filter_map(|check| run.seen(*check));
        // Another of its names may pass, as when tests are numbered.
        seen.min_by_key(|seen| (!matches!(seen, Seen::Failed(_)), *seen))
    }

    pub fn failure(&self, run: &'a Run) -> Option<(Check, &'a Failure)> {
        self.checks.iter().find_map(|check| Some((*check, run.failures.get(check)?)))
    }

    /// Whether it failed in that run, if only at the first try.
    pub fn stumbled(&self, run: &Run) -> bool {
        self.checks.iter().any(|check| run.flaky.contains(check) || run.failures.contains_key(check))
    }

    /// The runs of a mark's landing and environment.
    pub fn runs_beside(&self, mark: &Mark<'a>) -> impl Iterator<Item = &'a Run> + use<'a> {
        let (runs, environment, since) = (self.timeline.at(mark.landing), &mark.run.environment, mark.since);
        let is_alike = move |run: &&Run| run.environment == *environment && run.finished_at >= since;
        runs.iter().map(AsRef::as_ref).filter(is_alike)
    }

    /// `None` if no run of the landing tried the check.
    pub fn mark(&self, landing: u32) -> Option<Mark<'a>> {
        let tried = || self.timeline.at(landing).iter().filter_map(|run| Some((run.as_ref(), self.seen(run)?)));
        let (latest, _) = tried().rfind(|(run, _)| !is_lost(run)).or_else(|| tried().next_back())?;
        let fingerprinted = || tried().filter(|(run, _)| run.environment == latest.environment);
        let changed_after = last_pass_before_change(fingerprinted());
        let is_alike = |run: &Run| {
            run.environment == latest.environment && changed_after.is_none_or(|time| run.finished_at > time)
        };
        let alike = || tried().filter(|(run, _)| is_alike(run));
        let (run, seen) = alike().rev().min_by_key(|(run, seen)| (is_lost(run), !run.is_trusted(), *seen))?;
        let is_opposite =
            |other| matches!((seen, other), (Seen::Passed, Seen::Failed(_)) | (Seen::Failed(_), Seen::Passed));
        let contrary = tried().rfind(|(other, seen)| !is_alike(other) && is_opposite(*seen));
        Some(Mark {
            landing,
            seen,
            run,
            since: alike().next()?.0.finished_at,
            failures: alike().filter(|(run, _)| self.stumbled(run)).count() as u32,
            passes: alike().filter(|(_, seen)| *seen == Seen::Passed).count() as u32,
            contrary: contrary.map(|(other, _)| other),
        })
    }

    pub fn marks(&self, within: impl RangeBounds<u32>) -> impl DoubleEndedIterator<Item = Mark<'a>> {
        self.timeline.landings(within).filter_map(|landing| self.mark(landing))
    }

    /// The oldest landing where a trusted run shows that it does not fail.
    pub fn first_surely_clear(&self, within: impl RangeBounds<u32>) -> Option<Mark<'a>> {
        let mut marks = self.timeline.trusted_landings(within).filter_map(|landing| self.mark(landing));
        marks.find(|mark| mark.is_clear() && mark.run.is_trusted())
    }

    /// How a landing fails, if it does.
    pub fn cause(&self, mark: &Mark<'_>) -> Option<Cause> {
        match mark.seen {
            Seen::Failed(_) if self.has_one_cause => Some(Cause(0)),
            Seen::Failed(cause) => Some(cause),
            _ => None,
        }
    }

    pub fn runs_to_believe(&self) -> u32 {
        if self.is_unsteady { RUNS_TO_BELIEVE_FLAKY } else { RUNS_TO_BELIEVE }
    }

    /// Whether no further run is needed to rely on it.
    pub fn is_sure(&self, mark: &Mark<'_>) -> bool {
        mark.run.is_trusted() && (mark.is_clear() || mark.failures >= self.runs_to_believe())
    }

    /// A clean run of a landing, unless it cannot be had or has been tried too often.
    pub fn rerun(&self, mark: &Mark<'_>) -> Option<Wish> {
        let inquiries = self.timeline.at(mark.landing).iter().filter(|run| run.is_inquiry && !is_lost(run));
        let inquiries = inquiries.filter(|run| self.seen(run).is_some());
        let is_spent = inquiries.count() as u32 >= self.runs_to_believe() + SPARE_RUNS;
        (!mark.run.uploaded && !is_spent).then(|| self.confirmation(mark.landing))
    }

    pub fn confirmation(&self, landing: u32) -> Wish {
        Wish { confirms: true, clean: true, ..self.wish(landing, 0) }
    }

    pub fn wish(&self, landing: u32, depth: u8) -> Wish {
        let only = self.checks.iter().map(|check| Some(check.test()?.number)).collect();
        let lost: Vec<_> = self.timeline.at(landing).iter().rev().take_while(|run| is_lost(run)).collect();
        let not_before = lost.first().map_or(0, |last| retry_at(last.finished_at, lost.len()));
        Wish { landing, confirms: false, clean: self.is_unsteady, depth, only, not_before }
    }
}

pub(super) fn is_lost(run: &Run) -> bool {
    run.status == Status::Infra
}

/// A commit that passed clean, and has failed too often since for chance, shows a change that no fingerprint did.
fn last_pass_before_change<'a>(runs: impl DoubleEndedIterator<Item = (&'a Run, Seen)>) -> Option<Millis> {
    let mut failures = 0;
    for (run, seen) in runs.rev().filter(|(run, _)| run.clean && !run.uploaded) {
        match seen {
            Seen::Failed(_) => failures += 1,
            Seen::Blocked(_) => {}
            _ => return (failures >= RUNS_TO_BELIEVE_FLAKY).then_some(run.finished_at),
        }
    }
    None
}
