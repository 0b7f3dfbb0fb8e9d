//! A test manifest: which tests a run had, and the expected outcome of each.
//!
//! Each test is stored as two varints: its number minus the previous test's, and a code for its outcome.

use std::ops::Range;

use portbot_model::Outcome;

use super::result::{EXPECTED_OUTCOMES, NewResult};
use super::varint::{put, take};
use crate::error::{Result, damaged};

/// Set in a code if a list of disabled tests names the test.
const LISTED_BIT: u64 = 4;

/// A test with an unexpected result appears here as a pass, so that runs with different failures share a manifest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TestManifest {
    ranges: Vec<TestRange>,
}

/// Consecutive tests with the same outcome. Most tests pass, so this is much smaller than an entry for each.
#[derive(Debug, Clone, PartialEq, Eq)]
struct TestRange {
    tests: Range<u32>,
    outcome: Outcome,
    listed: bool,
}

impl TestManifest {
    /// `None` if the run did not have the test.
    pub fn outcome(&self, test: i64) -> Option<Outcome> {
        let test = u32::try_from(test).ok()?;
        let range = self.ranges.get(self.ranges.partition_point(|range| range.tests.end <= test))?;
        range.tests.contains(&test).then_some(range.outcome)
    }

    /// Each test's number, its outcome, and whether a list disables it.
    pub fn iter(&self) -> impl Iterator<Item = (i64, Outcome, bool)> {
        self.ranges.iter().flat_map(|range| range.tests.clone().map(|test| (test.into(), range.outcome, range.listed)))
    }

    pub(crate) fn size_in_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(self.ranges.as_slice())
    }

    /// `results` must be sorted by test number.
    pub(crate) fn encode(results: &[NewResult]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut previous = 0;
        for NewResult { row, .. } in results {
            let code = EXPECTED_OUTCOMES.iter().position(|outcome| *outcome == row.outcome).unwrap_or(0) as u64;
            put(&mut bytes, (row.test - previous) as u64);
            put(&mut bytes, if row.listed { code | LISTED_BIT } else { code });
            previous = row.test;
        }
        bytes
    }

    pub(crate) fn decode(mut bytes: &[u8]) -> Result<Self> {
        let mut ranges: Vec<TestRange> = Vec::new();
        let mut test = 0_u32;
        while !bytes.is_empty() {
            let end = take(&mut bytes)?.saturating_add(u64::from(test) + 1);
            let end = u32::try_from(end).map_err(|_| damaged("a test's number is out of range"))?;
            test = end - 1;
            let code = take(&mut bytes)?;
            let listed = code & LISTED_BIT != 0;
            let outcome = EXPECTED_OUTCOMES.get((code & !LISTED_BIT) as usize);
            let outcome = *outcome.ok_or_else(|| damaged("a test manifest has an unknown outcome"))?;
            match ranges.last_mut() {
                Some(last) if last.tests.end == test && last.outcome == outcome && last.listed == listed => {
                    last.tests.end = end;
                }
                _ => ranges.push(TestRange { tests: test..end, outcome, listed }),
            }
        }
        ranges.shrink_to_fit();
        Ok(Self { ranges })
    }
}

#[cfg(test)]
mod tests {
    use portbot_model::Outcome::{Pass, Skip};

    use super::TestManifest;

    #[test]
    fn consecutive_tests_share_a_range_and_missing_tests_have_no_outcome() {
        let manifest = TestManifest::decode(&[1, 0, 1, 0, 1, 1, 2, 1]).unwrap();
        let outcomes = Vec::from_iter((0..7).map(|test| manifest.outcome(test)));
        assert_eq!(outcomes, [None, Some(Pass), Some(Pass), Some(Skip), None, Some(Skip), None]);
        assert_eq!(Vec::from_iter(manifest.iter().map(|(test, ..)| test)), [1, 2, 3, 5]);
        assert_eq!(manifest.ranges.len(), 3);
    }
}
