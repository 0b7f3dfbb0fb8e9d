//! Compares two outputs of a test line by line, ignoring addresses, times, colours and spacing.

use std::sync::LazyLock;

use portbot_model::api::{ComparedLine, ComparedRow};
use portbot_model::text::{printable, truncate};
use regex::Regex;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::mask::mask;

/// Later lines are not compared, since the time taken can grow with the square of this.
pub const MAX_LINES: usize = 5000;
const MAX_LINE_CHARS: usize = 2000;

static COLOURS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("the pattern is valid"));

fn lines(output: &str) -> Vec<ComparedLine> {
    let line = |(number, line)| {
        let text = printable(truncate(&COLOURS.replace_all(line, ""), MAX_LINE_CHARS).trim_end());
        ComparedLine { number, masked: mask(&text), text }
    };
    (1..).zip(output.lines().take(MAX_LINES)).map(line).collect()
}

/// Pairs up the lines of both outputs, and marks the pairs that differ.
pub fn side_by_side(this: &str, other: &str) -> Vec<ComparedRow> {
    let (this, other) = (lines(this), lines(other));
    let words = |line: &ComparedLine| line.masked.split_whitespace().collect::<Vec<_>>().join(" ");
    let [this_words, other_words] = [&this, &other].map(|lines| lines.iter().map(words).collect::<Vec<_>>());
    let mut rows = Vec::new();
    for step in capture_diff_slices(Algorithm::Myers, &this_words, &other_words) {
        let (tag, this_range, other_range) = step.as_tag_tuple();
        let (this, other) = (&this[this_range], &other[other_range]);
        rows.extend((0..this.len().max(other.len())).map(|index| ComparedRow {
            differs: tag != DiffTag::Equal,
            this: this.get(index).cloned(),
            other: other.get(index).cloned(),
        }));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differing(this: &str, other: &str) -> Vec<[Option<String>; 2]> {
        let rows = side_by_side(this, other).into_iter().filter(|row| row.differs);
        rows.map(|row| [row.this, row.other].map(|line| line.map(|line| line.masked))).collect()
    }

    #[test]
    fn only_a_wrong_value_stands_out_among_addresses_and_times() {
        let wide = "fp: 0x4000800d30  ok\n\x1b[31mslot at 0x4000800d60: 0\x1b[0m\ntook 31 ms\n";
        let narrow = "fp: 0x40800d5c    ok\r\nslot at 0x40800d64: 7\r\ntook 2 ms\r\n";
        let expected = [Some("slot at <address>: 0".to_owned()), Some("slot at <address>: 7".to_owned())];
        assert_eq!(differing(wide, narrow), [expected]);
    }

    #[test]
    fn an_extra_line_has_nothing_beside_it_and_stays_text() {
        assert_eq!(differing("a\n\x07b\nc", "a\nc"), [[Some("\u{fffd}b".to_owned()), None]]);
    }

    #[test]
    fn a_long_output_is_cut() {
        assert_eq!(side_by_side(&"a\n".repeat(MAX_LINES + 1), "").len(), MAX_LINES);
    }
}
