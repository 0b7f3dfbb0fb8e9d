//! Chooses the commits to test next, between a good one and a bad one.
//!
//! It keeps no state. The caller recomputes the bounds from all the results, so their order of arrival does not matter.

use std::ops::Range;

use crate::thresholds::BISECT_LOOKAHEAD;

/// A landing that was run but is neither good nor bad, as with `git bisect skip`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SkippedLanding {
    pub landing: u32,
    /// A digest of the error that prevented a result, if there was one.
    pub error: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    pub landing: u32,
    /// How many bisection steps ahead this landing may be needed. 0 means now.
    pub depth: u8,
}

/// The landings in `between` that are worth running, most useful first. It is empty when the search is over.
///
/// `skipped` must be sorted by landing. If two neighbours in it have the same error, the landings between them are
/// assumed to have that error too.
pub fn candidates(between: Range<u32>, skipped: &[SkippedLanding]) -> Vec<Candidate> {
    let mut gaps = Vec::new();
    let mut start = between.start;
    let mut before = None;
    for blocked in skipped.iter().filter(|blocked| between.contains(&blocked.landing)) {
        if before.is_none() || before != blocked.error {
            gaps.push(start..blocked.landing);
        }
        start = blocked.landing + 1;
        before = blocked.error;
    }
    gaps.push(start..between.end);

    let mut candidates = Vec::new();
    for depth in 0..BISECT_LOOKAHEAD {
        for _ in 0..1 << depth {
            let Some(widest) = gaps.iter_mut().filter(|gap| gap.start < gap.end).max_by_key(|gap| gap.len()) else {
                return candidates;
            };
            let landing = widest.start + (widest.end - widest.start) / 2;
            let upper = landing + 1..std::mem::replace(&mut widest.end, landing);
            gaps.push(upper);
            candidates.push(Candidate { landing, depth });
        }
    }
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    fn landings(between: Range<u32>, skipped: &[(u32, Option<u64>)]) -> Vec<u32> {
        let skipped: Vec<_> = skipped.iter().map(|&(landing, error)| SkippedLanding { landing, error }).collect();
        candidates(between, &skipped).iter().map(|candidate| candidate.landing).collect()
    }

    #[test]
    fn the_middle_comes_first_and_then_the_quarters() {
        assert_eq!(landings(1..16, &[]), [8, 12, 4, 6, 14, 10, 2]);
        assert!(landings(5..5, &[]).is_empty());
    }

    #[test]
    fn a_range_with_one_error_is_skipped() {
        assert_eq!(landings(1..10, &[(1, Some(7)), (8, Some(7))]), [9]);
        assert_eq!(landings(1..4, &[(1, Some(7)), (3, Some(8))]), [2]);
        assert_eq!(landings(1..4, &[(1, None), (3, None)]), [2]);
    }
}
