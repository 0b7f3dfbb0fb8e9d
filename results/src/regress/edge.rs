//! The search for where a failure begins, or where it ends.

use std::ops::Range;

use super::series::{Mark, Series};
use super::{Seen, Wish};
use crate::bisect::{self, Unjudged};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// The two sides ran in different environments, or a result between them is in doubt.
    Doubted,
    Searching,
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
            wishes.push(wish);
            return edge(Finding::Doubted);
        }
    }
    if narrow(series, older.landing + 1..newer.landing, wishes) {
        return edge(Finding::Searching);
    }
    let before = wishes.len();
    for side in [older, newer] {
        // Only a whole run can show that the test is there under another name.
        let may_be_renamed = side.seen == Seen::Absent && side.run.only.is_some() && !has_whole_run(series, side);
        let rerun = series.rerun(side).filter(|_| may_be_renamed || !series.is_sure(side));
        wishes.extend(rerun.map(|wish| if may_be_renamed { Wish { only: None, ..wish } } else { wish }));
    }
    edge(if wishes.len() > before { Finding::Searching } else { Finding::Settled })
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
    let finding = if is_searching || rerun.is_some() { Finding::Searching } else { Finding::Settled };
    wishes.extend(rerun);
    Edge { after: None, by: first_bad.landing, finding }
}

/// False if none of the landings is worth running. Those that have been run could not be judged.
fn narrow(series: &Series<'_>, landings: Range<u32>, wishes: &mut Vec<Wish>) -> bool {
    let unjudged = series.marks(landings.clone()).map(|mark| {
        let obstacle = match mark.seen {
            Seen::Failed(cause) | Seen::Blocked(Some(cause)) => Some(cause.0),
            _ => None,
        };
        Unjudged { landing: mark.landing, obstacle }
    });
    let candidates = bisect::candidates(landings, &unjudged.collect::<Vec<_>>());
    wishes.extend(candidates.iter().map(|candidate| series.wish(candidate.landing, candidate.depth)));
    !candidates.is_empty()
}
