//! A run's roster: which tests it had, and what was expected of each.
//!
//! It is stored as LEB128 numbers: for each test in order, the step from the number before, and a code.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use portbot_model::Outcome;

use super::new_results::NumberedResult;
use super::numbers::{put, take};
use super::{Result, damaged};

/// Stored data depends on this order.
const CODES: [Outcome; 3] = [Outcome::Pass, Outcome::Skip, Outcome::XFail];
const LISTED: u8 = 4;

/// In memory, the code of the tests that a run did not have.
const ABSENT: u8 = 7;

/// The tests of a run, and the outcome of each unless a finding says otherwise.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Roster {
    /// The last is absent. Held like this, a whole history's rosters fit in the cache.
    stretches: Vec<Stretch>,
}

/// A test's number and its code, which holds for every test up to the next stretch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Stretch(u32);

impl Stretch {
    fn new(first: i64, code: u8) -> Result<Self> {
        u32::try_from(first << 3 | i64::from(code)).map(Self).map_err(|_| damaged("a test's number is out of range"))
    }

    fn first(self) -> i64 {
        i64::from(self.0 >> 3)
    }

    fn code(self) -> Option<u8> {
        Some(self.0 as u8 & 7).filter(|code| *code != ABSENT)
    }
}

/// Whether an outcome is kept as a finding, and so as a pass in the roster.
pub(super) fn is_finding(outcome: Outcome) -> bool {
    !CODES.contains(&outcome)
}

fn outcome_of(code: u8) -> Outcome {
    CODES[usize::from(code & !LISTED)]
}

impl Roster {
    /// `None` if the run did not have the test.
    pub fn outcome(&self, test: i64) -> Option<Outcome> {
        let after = self.stretches.partition_point(|stretch| stretch.first() <= test);
        self.stretches[..after].last()?.code().map(outcome_of)
    }

    /// Each test's number, its outcome, and whether a list disables it.
    pub fn iter(&self) -> impl Iterator<Item = (i64, Outcome, bool)> {
        let present = self.stretches.windows(2).filter_map(|pair| Some((pair[0].code()?, pair[0], pair[1])));
        present.flat_map(|(code, stretch, next)| {
            (stretch.first()..next.first()).map(move |test| (test, outcome_of(code), code & LISTED != 0))
        })
    }

    /// `results` must be in order of number.
    pub(super) fn encode(results: &[NumberedResult]) -> Vec<u8> {
        let (mut bytes, mut previous) = (Vec::new(), 0);
        for result in results {
            let code = CODES.iter().position(|outcome| *outcome == result.outcome).unwrap_or(0) as u8;
            put(&mut bytes, (result.test - previous) as u64);
            bytes.push(if result.listed { code | LISTED } else { code });
            previous = result.test;
        }
        bytes
    }

    pub(super) fn decode(mut bytes: &[u8]) -> Result<Self> {
        let (mut stretches, mut last) = (Vec::<Stretch>::new(), 0);
        while !bytes.is_empty() {
            let test = last + i64::from(u32::try_from(take(&mut bytes)?).map_err(damaged)?);
            let code = take(&mut bytes)? as u8;
            if usize::from(code & !LISTED) >= CODES.len() {
                return Err(damaged("a roster has an unknown outcome"));
            }
            if test > last + 1 {
                stretches.push(Stretch::new(last + 1, ABSENT)?);
            }
            if stretches.last().is_none_or(|stretch| stretch.code() != Some(code)) {
                stretches.push(Stretch::new(test, code)?);
            }
            last = test;
        }
        stretches.push(Stretch::new(last + 1, ABSENT)?);
        stretches.shrink_to_fit();
        Ok(Self { stretches })
    }
}

/// Decoded rosters, by id, and how many stretches they have between them.
#[derive(Default)]
pub(super) struct Cache(Mutex<(HashMap<i64, Arc<Roster>>, usize)>);

impl Cache {
    /// About 48 MB.
    const MAX_STRETCHES: usize = 12_000_000;

    pub(super) fn get(&self, id: i64) -> Option<Arc<Roster>> {
        self.0.lock().expect("not poisoned").0.get(&id).cloned()
    }

    pub(super) fn put(&self, id: i64, roster: Arc<Roster>) {
        let (rosters, stretches) = &mut *self.0.lock().expect("not poisoned");
        *stretches += roster.stretches.len();
        *stretches -= rosters.insert(id, roster).map_or(0, |same| same.stretches.len());
        // Any will do: a test's history reads them all in turn, which is the worst case for dropping the oldest.
        while *stretches > Self::MAX_STRETCHES
            && let Some((_, dropped)) = rosters.extract_if(|_, _| true).next()
        {
            *stretches -= dropped.stretches.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use portbot_model::Outcome::{Pass, Skip};

    use super::Roster;

    #[test]
    fn neighbours_share_a_stretch_and_holes_stay_holes() {
        let roster = Roster::decode(&[1, 0, 1, 0, 1, 1, 2, 1]).unwrap();
        let outcomes = Vec::from_iter((0..7).map(|test| roster.outcome(test)));
        assert_eq!(outcomes, [None, Some(Pass), Some(Pass), Some(Skip), None, Some(Skip), None]);
        assert_eq!(Vec::from_iter(roster.iter().map(|(test, ..)| test)), [1, 2, 3, 5]);
        assert_eq!(roster.stretches.len(), 5);
    }
}
