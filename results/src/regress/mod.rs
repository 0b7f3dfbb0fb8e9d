//! Finds one target's regressions and flaky tests in its runs, and says what to run next.
//!
//! Everything is worked out afresh from the set of runs, by landing, so the order of their arrival cannot matter.
//! `run` says what one run shows of a check, `series` sums that up for each landing, `episode` finds the stretches
//! of failure, and `edge` searches for where each begins and ends. `group` joins those that began together.

mod cause;
mod edge;
mod episode;
mod group;
mod renames;
mod run;
mod series;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use portbot_model::Millis;

pub use cause::{Cause, headline};
pub use edge::{Edge, Finding};
pub use episode::{End, Ending, Episode};
pub use group::Group;
pub use run::{Absence, Check, Failure, Roster, Run, Seen, Test, Timeline};
pub use series::Flake;

use series::Series;

/// A run that would settle something.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wish {
    pub landing: u32,
    /// It repeats a result, as opposed to trying a new commit.
    pub confirms: bool,
    pub clean: bool,
    /// 0 if it is needed now. Otherwise, how many steps ahead of the search it is.
    pub depth: u8,
    /// The tests that it is for. `None` means all.
    pub only: Option<Vec<i64>>,
    /// When to ask for it, if the last runs of that commit ended as `infra`. Otherwise 0.
    pub not_before: Millis,
}

const FIRST_RETRY_MS: Millis = 30_000;
const LONGEST_RETRY_MS: Millis = 3_600_000;

/// When to run a commit again whose last `losses` runs ended as `infra`. The pause doubles each time.
pub fn retry_at(last_loss: Millis, losses: usize) -> Millis {
    last_loss + (FIRST_RETRY_MS << losses.saturating_sub(1).min(20)).min(LONGEST_RETRY_MS)
}

impl Wish {
    fn absorb(&mut self, other: Self) {
        self.confirms |= other.confirms;
        self.clean |= other.clean;
        self.depth = self.depth.min(other.depth);
        self.not_before = self.not_before.min(other.not_before);
        match (&mut self.only, other.only) {
            (Some(tests), Some(more)) => tests.extend(more),
            _ => self.only = None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Analysis {
    pub groups: Vec<Group>,
    pub flakes: Vec<Flake>,
    /// At most one for each landing, oldest first.
    pub wishes: Vec<Wish>,
}

/// `start` is the oldest landing that may be run. The work grows with the failures, and not with the passes.
pub fn analyse(timeline: &Timeline, start: u32) -> Analysis {
    let (mut episodes, mut flakes) = (Vec::new(), Vec::new());
    let mut wishes: BTreeMap<u32, Wish> = BTreeMap::new();
    for (checks, troubled) in renames::lineages(timeline) {
        let series = Series::new(timeline, checks, troubled);
        let mut wished = Vec::new();
        let (found, flake) = episode::find(&series, start, &mut wished);
        episodes.extend(found);
        flakes.extend(flake);
        for wish in wished {
            match wishes.get_mut(&wish.landing) {
                Some(earlier) => earlier.absorb(wish),
                None => drop(wishes.insert(wish.landing, wish)),
            }
        }
    }
    Analysis { groups: group::group(episodes), flakes, wishes: wishes.into_values().collect() }
}

/// Whether a check, under any of its names, fails at the first of these landings that passes or fails it.
pub fn fails_within(timeline: &Timeline, checks: &[Check], landings: RangeInclusive<u32>) -> Option<bool> {
    Series::new(timeline, checks.to_vec(), BTreeSet::new()).marks(landings).find_map(|mark| match mark.seen {
        Seen::Failed(_) => Some(true),
        Seen::Passed => Some(false),
        _ => None,
    })
}

#[cfg(test)]
mod tests;
