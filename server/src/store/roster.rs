//! The two compact records of a run: its roster, and its index into the log.
//!
//! Both are runs of LEB128 numbers. A roster holds, for each test in order of number, the step from the number
//! before and a code. The log index holds, in the same order: duration + 1, log length + 1, then the log start if
//! there is a length, and the length and bytes of the detail. A zero stands for "absent".

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use portbot_model::Outcome;
use portbot_model::api::{LogSpan, TestResult};

use super::{Result, damaged};

/// Stored data depends on this order.
const CODES: [Outcome; 3] = [Outcome::Pass, Outcome::Skip, Outcome::XFail];
const LISTED: u8 = 4;

/// The tests of a run, and the outcome of each unless a finding says otherwise.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Roster {
    stretches: Vec<Stretch>,
}

/// Tests with consecutive numbers and one code. Held like this, a whole history's rosters fit in the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Stretch {
    first: i64,
    length: u32,
    code: u8,
}

impl Stretch {
    fn end(self) -> i64 {
        self.first + i64::from(self.length)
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
        let stretch = self.stretches.get(self.stretches.partition_point(|stretch| stretch.end() <= test))?;
        (stretch.first <= test).then(|| outcome_of(stretch.code))
    }

    /// Each test's number, its outcome, and whether a list disables it.
    pub fn iter(&self) -> impl Iterator<Item = (i64, Outcome, bool)> {
        self.stretches.iter().flat_map(|stretch| {
            let (outcome, listed) = (outcome_of(stretch.code), stretch.code & LISTED != 0);
            (stretch.first..stretch.end()).map(move |test| (test, outcome, listed))
        })
    }

    /// `results` must be in order of number.
    pub(super) fn encode(results: &[(i64, TestResult)]) -> Vec<u8> {
        let (mut bytes, mut previous) = (Vec::new(), 0);
        for (test, result) in results {
            let code = CODES.iter().position(|outcome| *outcome == result.outcome).unwrap_or(0) as u8;
            put(&mut bytes, (test - previous) as u64);
            bytes.push(if result.listed { code | LISTED } else { code });
            previous = *test;
        }
        bytes
    }

    pub(super) fn decode(mut bytes: &[u8]) -> Result<Self> {
        let (mut roster, mut test) = (Self::default(), 0);
        while !bytes.is_empty() {
            test += take(&mut bytes)? as i64;
            let code = take(&mut bytes)? as u8;
            if usize::from(code & !LISTED) >= CODES.len() {
                return Err(damaged("a roster has an unknown outcome"));
            }
            match roster.stretches.last_mut() {
                Some(last) if last.end() == test && last.code == code => last.length += 1,
                _ => roster.stretches.push(Stretch { first: test, length: 1, code }),
            }
        }
        roster.stretches.shrink_to_fit();
        Ok(roster)
    }
}

pub(super) fn encode_log_index(results: &[(i64, TestResult)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (_, result) in results {
        put(&mut bytes, result.duration_ms.map_or(0, |duration| u64::from(duration) + 1));
        match result.log {
            Some(LogSpan { start, end }) => {
                put(&mut bytes, end.saturating_sub(start).saturating_add(1));
                put(&mut bytes, start);
            }
            None => put(&mut bytes, 0),
        }
        let detail = if is_finding(result.outcome) { "" } else { &result.detail };
        put(&mut bytes, detail.len() as u64);
        bytes.extend_from_slice(detail.as_bytes());
    }
    bytes
}

/// Reads the next entry of a log index into `result`.
pub(super) fn decode_log_entry(bytes: &mut &[u8], result: &mut TestResult) -> Result<()> {
    result.duration_ms = take(bytes)?.checked_sub(1).map(|duration| duration as u32);
    if let Some(length) = take(bytes)?.checked_sub(1) {
        let start = take(bytes)?;
        result.log = Some(LogSpan { start, end: start.saturating_add(length) });
    }
    let length = take(bytes)? as usize;
    let detail = bytes.split_off(..length).ok_or_else(|| damaged("a log index is cut short"))?;
    result.detail = String::from_utf8_lossy(detail).into_owned();
    Ok(())
}

fn put(bytes: &mut Vec<u8>, number: u64) {
    leb128::write::unsigned(bytes, number).expect("writing to memory cannot fail");
}

fn take(bytes: &mut &[u8]) -> Result<u64> {
    leb128::read::unsigned(bytes).map_err(damaged)
}

/// Decoded rosters, by id.
#[derive(Default)]
pub(super) struct Cache(Mutex<HashMap<i64, Arc<Roster>>>);

impl Cache {
    /// About 48 MB.
    const MAX_STRETCHES: usize = 3_000_000;

    pub(super) fn get(&self, id: i64) -> Option<Arc<Roster>> {
        self.0.lock().expect("not poisoned").get(&id).cloned()
    }

    pub(super) fn put(&self, id: i64, roster: Arc<Roster>) {
        let mut rosters = self.0.lock().expect("not poisoned");
        if rosters.values().map(|roster| roster.stretches.len()).sum::<usize>() > Self::MAX_STRETCHES {
            rosters.clear();
        }
        rosters.insert(id, roster);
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
        assert_eq!(roster.stretches.len(), 3);
    }
}
