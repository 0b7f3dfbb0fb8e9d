//! Maps offsets in a report to offsets in the log, where standard error is mixed in.

use std::ops::Range;

use crate::process::Burst;

/// Limits memory use. Beyond this, offsets are only approximate.
const MAX_INSERTS: usize = 1 << 20;

/// Where standard error was inserted between the bytes of a report.
#[derive(Default)]
pub struct LogOffsets {
    inserts: Vec<Insert>,
    /// The report's latest burst.
    latest: Range<u64>,
}

struct Insert {
    /// The burst of the report that it follows.
    after: Range<u64>,
    /// The bytes of standard error so far, with its own.
    total: u64,
}

impl LogOffsets {
    pub fn add(&mut self, Burst { stdout, stderr }: &Burst) {
        if !stdout.is_empty() {
            self.latest = self.latest.end..self.latest.end + stdout.len() as u64;
        }
        if !stderr.is_empty() {
            let total = self.inserts.last().map_or(0, |last| last.total) + stderr.len() as u64;
            let is_full = self.inserts.len() >= MAX_INSERTS;
            self.inserts.pop_if(|last| is_full || last.after == self.latest);
            self.inserts.push(Insert { after: self.latest.clone(), total });
        }
    }

    pub fn has_stderr(&self) -> bool {
        !self.inserts.is_empty()
    }

    /// A test's range includes the standard error just before it. A failure's also includes what came with or right
    /// after its last line, since that may be the cause.
    pub fn locate(&self, range: Range<u64>, is_failure: bool) -> Range<u64> {
        let inserts_before = |offset: u64| self.inserts.partition_point(|insert| insert.after.end < offset);
        let place = |offset: u64| offset + self.inserts[..inserts_before(offset)].last().map_or(0, |last| last.total);
        let next = self.inserts.get(inserts_before(range.end));
        let own = next.filter(|next| is_failure && next.after.start < range.end);
        place(range.start)..own.map_or_else(|| place(range.end), |own| own.after.end + own.total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_keeps_its_place_and_a_failure_gets_the_errors_beside_it() {
        let mut offsets = LogOffsets::default();
        let mut log = String::new();
        for (stdout, stderr) in [("", "1"), ("aa", ""), ("bbcc", "2"), ("", "3"), ("dd", "")] {
            offsets.add(&Burst { stdout: stdout.into(), stderr: stderr.into() });
            log.extend([stdout, stderr]);
        }
        let text = |start, is_failure| {
            let Range { start, end } = offsets.locate(start..start + 2, is_failure);
            &log[start as usize..end as usize]
        };
        assert_eq!([0, 2, 4, 6].map(|start| text(start, false)), ["1aa", "bb", "cc", "23dd"]);
        assert_eq!([0, 2, 4, 6].map(|start| text(start, true)), ["1aa", "bbcc23", "cc23", "23dd"]);
    }
}
