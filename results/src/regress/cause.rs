//! Decides whether two failures have the same cause.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use portbot_model::Outcome;
use portbot_model::api::{crash_detail, split_crash_detail};
use portbot_model::text::{one_line, truncate};

use crate::mask::mask;

const MAX_HEADLINE_CHARS: usize = 200;

/// A digest of how something failed. It is never stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cause(pub u64);

/// The first line of a failure's detail that has any letter or digit.
pub fn headline(detail: &str) -> String {
    let line = detail.lines().map(str::trim).find(|line| line.contains(char::is_alphanumeric));
    one_line(&truncate(line.unwrap_or_default(), MAX_HEADLINE_CHARS))
}

impl Cause {
    /// Ignores the test's own name, addresses and numbers, since line numbers and values change while the bug stays the
    /// same. It ignores the place of a crash too, which is known only for a run's first crashes, and only with gdb.
    pub fn of(outcome: Outcome, detail: &str, test_name: &str) -> Self {
        let unplaced = split_crash_detail(detail).map(|(signal, _, assertion)| crash_detail(signal, "", assertion));
        let text = mask(&headline(unplaced.as_deref().unwrap_or(detail)));
        let words = text.split(|c: char| c.is_whitespace() || "\"'`:,()".contains(c));
        let words = words.filter(|word| !word.is_empty() && *word != test_name);
        Self::of_letters(outcome, words.flat_map(str::chars))
    }

    /// If `detail` is a crash's, the cause that it would have with nothing but its signal.
    pub(super) fn of_signal(outcome: Outcome, detail: &str) -> Option<Self> {
        split_crash_detail(detail).map(|(signal, ..)| Self::of_letters(outcome, signal.chars()))
    }

    fn of_letters(outcome: Outcome, text: impl Iterator<Item = char>) -> Self {
        let letters: String = text.filter(|c| c.is_alphabetic()).collect();
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one((outcome, letters)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_addresses_and_numbers_do_not_make_a_new_cause() {
        let cause = |detail, name| Cause::of(Outcome::Fail, detail, name);
        let first = cause("\n#\nsum: check failed at 0x7ffdab12, heap.cc:10\nmore", "sum");
        assert_eq!(first, cause("product: check failed at 0x40800def, heap.cc:-214", "product"));
        assert_ne!(first, cause("sum: check failed at 0x7ffdab12, frames.cc:10", "sum"));
    }

    #[test]
    fn a_crash_keeps_its_cause_without_its_place_but_not_with_another_assertion() {
        let cause = |detail| Cause::of(Outcome::Crash, detail, "sum");
        assert_eq!(cause("SIGILL in Heap::Verify: Check failed: a."), cause("SIGILL: Check failed: a."));
        assert_ne!(cause("SIGILL: Check failed: a."), cause("SIGILL: Check failed: b."));
    }
}
