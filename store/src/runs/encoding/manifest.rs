//! A test manifest: which tests a run had, and the expected outcome of each.
//!
//! Each test is stored as two varints: its number minus the previous test's, and a code for its outcome. A third may
//! count the tests that follow it with the same code.

use std::ops::Range;

use portbot_model::Outcome;

use super::result::{EXPECTED_OUTCOMES, NewResult};
use super::varint::{put, take};
use crate::error::{Result, damaged};

/// Set in a code if a list of disabled tests names the test.
const LISTED_BIT: u64 = 4;
/// Set in a code if a count follows.
const RANGE_BIT: u64 = 8;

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

    pub(crate) fn numbers(&self) -> impl Iterator<Item = Range<i64>> {
        self.ranges.iter().map(|range| range.tests.start.into()..range.tests.end.into())
    }

    /// `results` must be sorted by test number.
    pub(crate) fn of(results: &[NewResult]) -> Self {
        let mut manifest = Self::default();
        for result @ NewResult { row, .. } in results {
            let outcome = if result.is_unexpected() { Outcome::Pass } else { row.outcome };
            manifest.push(TestRange { tests: row.test as u32..row.test as u32 + 1, outcome, listed: row.listed });
        }
        manifest
    }

    /// The tests of both. `None` if they have one in common.
    pub(crate) fn joined(&self, other: &Self) -> Option<Self> {
        let mut ranges = [&self.ranges[..], &other.ranges].concat();
        ranges.sort_by_key(|range| range.tests.start);
        ranges.is_sorted_by(|a, b| a.tests.end <= b.tests.start).then(|| {
            let mut manifest = Self::default();
            ranges.into_iter().for_each(|range| manifest.push(range));
            manifest
        })
    }

    fn push(&mut self, range: TestRange) {
        let TestRange { ref tests, outcome, listed } = range;
        match self.ranges.last_mut() {
            Some(last) if last.tests.end == tests.start && last.outcome == outcome && last.listed == listed => {
                last.tests.end = tests.end;
            }
            _ => self.ranges.push(range),
        }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut previous = 0;
        for TestRange { tests, outcome, listed } in &self.ranges {
            let code = EXPECTED_OUTCOMES.iter().position(|expected| expected == outcome).unwrap_or(0) as u64;
            let code = if *listed { code | LISTED_BIT } else { code };
            put(&mut bytes, (tests.start - previous).into());
            previous = tests.end - 1;
            if previous == tests.start {
                put(&mut bytes, code);
            } else {
                put(&mut bytes, code | RANGE_BIT);
                put(&mut bytes, (previous - tests.start).into());
            }
        }
        bytes
    }

    pub(crate) fn decode(mut bytes: &[u8]) -> Result<Self> {
        let mut manifest = Self::default();
        let mut previous = 0_u32;
        while !bytes.is_empty() {
            let start = take(&mut bytes)?.saturating_add(previous.into());
            let code = take(&mut bytes)?;
            let following = if code & RANGE_BIT == 0 { 0 } else { take(&mut bytes)? };
            let end = start.saturating_add(following).saturating_add(1);
            let end = u32::try_from(end).map_err(|_| damaged("a test's number is out of range"))?;
            let outcome = EXPECTED_OUTCOMES.get((code & !(LISTED_BIT | RANGE_BIT)) as usize);
            let outcome = *outcome.ok_or_else(|| damaged("a test manifest has an unknown outcome"))?;
            manifest.push(TestRange { tests: start as u32..end, outcome, listed: code & LISTED_BIT != 0 });
            previous = end - 1;
        }
        manifest.ranges.shrink_to_fit();
        Ok(manifest)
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
        assert_eq!(manifest.encode(), [1, 8, 1, 1, 1, 2, 1]);
        assert_eq!(TestManifest::decode(&manifest.encode()).unwrap(), manifest);
    }
}
