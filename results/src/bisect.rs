//! Chooses the commits to run next, between two that are known to differ.
//!
//! It keeps no state: the caller works out the bounds afresh from all the results, so their order cannot matter.

use std::ops::Range;

/// A landing that was run, but says nothing either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unjudged {
    pub landing: u32,
    /// Stands for the error that was in the way, if the commit had one.
    pub obstacle: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    pub landing: u32,
    /// 0 for the one that is needed now, 1 for those that may be needed after it, and so on.
    pub depth: u8,
}

/// How many steps are offered at once, so that idle workers can run ahead.
const DEPTHS: u8 = 3;

/// The landings of `between` that are worth running, the most telling first. None are left when the search is over.
///
/// `unjudged` is in order of landing. A gap between two landings with the same obstacle is taken to share it.
pub fn candidates(between: Range<u32>, unjudged: &[Unjudged]) -> Vec<Candidate> {
    let (mut gaps, mut start, mut before) = (Vec::new(), between.start, None);
    for blocked in unjudged.iter().filter(|blocked| between.contains(&blocked.landing)) {
        if before.is_none() || before != blocked.obstacle {
            gaps.push(start..blocked.landing);
        }
        (start, before) = (blocked.landing + 1, blocked.obstacle);
    }
    gaps.push(start..between.end);

    let mut candidates = Vec::new();
    for depth in 0..DEPTHS {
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

    fn landings(between: Range<u32>, unjudged: &[(u32, Option<u64>)]) -> Vec<u32> {
        let unjudged: Vec<_> = unjudged.iter().map(|&(landing, obstacle)| Unjudged { landing, obstacle }).collect();
        candidates(between, &unjudged).iter().map(|candidate| candidate.landing).collect()
    }

    #[test]
    fn the_middle_comes_first_and_then_the_quarters() {
        assert_eq!(landings(1..16, &[]), [8, 12, 4, 6, 14, 10, 2]);
        assert!(landings(5..5, &[]).is_empty());
    }

    #[test]
    fn a_stretch_with_one_obstacle_is_passed_over() {
        assert_eq!(landings(1..10, &[(1, Some(7)), (8, Some(7))]), [9]);
        assert_eq!(landings(1..4, &[(1, Some(7)), (3, Some(8))]), [2]);
        assert_eq!(landings(1..4, &[(1, None), (3, None)]), [2]);
    }
}
