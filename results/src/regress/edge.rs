//! The search for where a failure begins, or where it ends.

use std::ops::Range;

use super::series::{Mark, RUNS_TO_BELIEVE_FLAKY, SPARE_RUNS, Series, is_lost};
use super::{Run, Seen, Wish};
use crate::bisect::{self, Unjudged};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// The two sides ran in different environments, or a result between them is in doubt.
    Doubted,
    Searching,
    /// The clean builds that would confirm it cannot be had, for now or for good.
    Unconfirmed,
    /// Nothing is left to run.
    Settled,
}

/// The change came after landing `after`, and no later than `by`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    /// `None` if the check has not been seen to differ at any earlier landing.
    pub after: Option<u32>,
    pub by: u32,
    pub finding: Finding,
}

impl Edge {
    /// The one landing that made the change.
    pub fn exact(&self) -> Option<u32> {
        (self.finding == Finding::Settled && self.after == Some(self.by - 1)).then_some(self.by)
    }
}

/// Narrows the change between two landings, and then confirms both sides.
pub(super) fn between(series: &Series<'_>, older: &Mark<'_>, newer: &Mark<'_>, wishes: &mut Vec<Wish>) -> Edge {
    let edge = |finding| Edge { after: Some(older.landing), by: newer.landing, finding };
    if older.run.uploaded || newer.run.uploaded {
        return edge(Finding::Settled);
    }
    if older.run.environment != newer.run.environment {
        let outdated = [(older, newer), (newer, older)].into_iter().find(|(a, b)| a.run.finished_at <= b.since);
        if let Some(wish) = outdated.and_then(|(outdated, _)| series.rerun(outdated)) {
            let finding = if wish.not_before == 0 { Finding::Doubted } else { Finding::Unconfirmed };
            wishes.push(wish);
            return edge(finding);
        }
    }
    if narrow(series, older.landing + 1..newer.landing, wishes) {
        return edge(Finding::Searching);
    }
    let mut reruns = Vec::new();
    for side in [older, newer] {
        // Only a whole run can show that the test is there under another name.
        let may_be_renamed = side.seen == Seen::Absent && side.run.only.is_some() && !has_whole_run(series, side);
        let rerun = series.rerun(side).filter(|_| may_be_renamed || !series.is_sure(side));
        reruns.extend(rerun.map(|wish| if may_be_renamed { Wish { only: None, ..wish } } else { wish }));
    }
    let mut finding = progress(&reruns);
    if let Some(failure) = series.runs_beside(newer).find(|run| series.stumbled(run)).filter(|_| older.is_clear()) {
        let rerun = match passes_since(series, older, failure) {
            Some(true) => None,
            Some(false) => return edge(Finding::Unconfirmed),
            None => Some(series.confirmation(older.landing)),
        };
        // What was worked out before runs had a start stays until the new run says otherwise.
        if failure.started_at.is_some() {
            finding = finding.min(progress(rerun.as_slice()));
        }
        if older.run.environment != newer.run.environment {
            finding = finding.min(Finding::Unconfirmed);
        }
        reruns.extend(rerun);
    }
    wishes.extend(reruns);
    edge(finding)
}

/// How a search stands that needs these runs.
fn progress(wishes: &[Wish]) -> Finding {
    let finding = |wish: &Wish| if wish.not_before == 0 { Finding::Searching } else { Finding::Unconfirmed };
    wishes.iter().map(finding).min().unwrap_or(Finding::Settled)
}

/// Whether a clean build that began after `failure` has passed, which an equal fingerprint cannot stand in for.
/// `None` if another should be tried.
fn passes_since(series: &Series<'_>, good: &Mark<'_>, failure: &Run) -> Option<bool> {
    let is_since = |run: &&Run| run.started_at.unwrap_or(run.finished_at) >= failure.finished_at;
    let runs = series.runs_beside(good).filter(|run| run.clean && !is_lost(run)).filter(is_since);
    let (mut failed, mut blocked) = (0, 0);
    for seen in runs.filter_map(|run| series.seen(run)) {
        match seen {
            Seen::Failed(_) => failed += 1,
            Seen::Blocked(_) => blocked += 1,
            Seen::Passed | Seen::Skipped | Seen::Absent => return Some(true),
        }
    }
    (blocked >= SPARE_RUNS || failed >= RUNS_TO_BELIEVE_FLAKY).then_some(false)
}

fn has_whole_run(series: &Series<'_>, mark: &Mark<'_>) -> bool {
    series.timeline.at(mark.landing).iter().any(|run| run.only.is_none())
}

/// With no earlier pass, the start of the range goes first: if that fails too, there is nothing to bisect.
pub(super) fn from_start(series: &Series<'_>, start: u32, first_bad: &Mark<'_>, wishes: &mut Vec<Wish>) -> Edge {
    let is_searching = if first_bad.run.uploaded || first_bad.landing <= start {
        false
    } else if series.mark(start).is_none() {
        wishes.push(series.wish(start, 0));
        true
    } else {
        narrow(series, start..first_bad.landing, wishes)
    };
    let rerun = series.rerun(first_bad).filter(|_| !is_searching && !series.is_sure(first_bad));
    let finding = if is_searching { Finding::Searching } else { progress(rerun.as_slice()) };
    wishes.extend(rerun);
    Edge { after: None, by: first_bad.landing, finding }
}

/// False if none of the landings is worth running now. Those that have been run could not be judged.
fn narrow(series: &Series<'_>, landings: Range<u32>, wishes: &mut Vec<Wish>) -> bool {
    let unjudged = series.marks(landings.clone()).map(|mark| {
        let obstacle = match mark.seen {
            Seen::Failed(cause) | Seen::Blocked(Some(cause)) => Some(cause.0),
            _ => None,
        };
        Unjudged { landing: mark.landing, obstacle }
    });
    let candidates = bisect::candidates(landings.clone(), &unjudged.collect::<Vec<_>>());
    if candidates.is_empty() {
        // The search resumes, from the middle, once the machinery works again.
        let lost: Vec<_> = series.marks(landings).filter(|mark| is_lost(mark.run)).collect();
        let fewest_tries = lost
            .iter()
            .enumerate()
            .min_by_key(|(place, mark)| (series.timeline.at(mark.landing).len(), place.abs_diff(lost.len() / 2)));
        wishes.extend(fewest_tries.map(|(_, mark)| series.wish(mark.landing, 0)));
    }
    wishes.extend(candidates.iter().map(|candidate| series.wish(candidate.landing, candidate.depth)));
    !candidates.is_empty()
}
