//! Finds the lines that differ between two versions of a file.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput, Token};

/// For each hunk, the byte range of its lines in `old` and in `new`.
pub(super) fn changes(old: &[u8], new: &[u8]) -> Vec<(Range<usize>, Range<usize>)> {
    // Most changes are a few lines of a large file. Not hashing the lines around them saves a quarter of a scan's time.
    let prefix = common_prefix(old, new);
    let suffix = common_suffix(&old[prefix..], &new[prefix..]);
    let input = InternedInput::new(&old[prefix..old.len() - suffix], &new[prefix..new.len() - suffix]);

    let line_offsets = |lines: &[Token]| {
        let mut offsets = vec![prefix];
        for (index, &line) in lines.iter().enumerate() {
            offsets.push(offsets[index] + input.interner[line].len());
        }
        offsets
    };
    let old_offsets = line_offsets(&input.before);
    let new_offsets = line_offsets(&input.after);
    let bytes = |offsets: &[usize], lines: Range<u32>| offsets[lines.start as usize]..offsets[lines.end as usize];
    let diff = Diff::compute(Algorithm::Myers, &input);
    diff.hunks().map(|hunk| (bytes(&old_offsets, hunk.before), bytes(&new_offsets, hunk.after))).collect()
}

/// The common prefix and suffix are compared in blocks of this size. The line diff handles the remainder.
const BLOCK_BYTES: usize = 256;

/// The length in bytes of a common prefix of whole lines, not necessarily the longest.
fn common_prefix(old: &[u8], new: &[u8]) -> usize {
    let blocks = old.chunks_exact(BLOCK_BYTES).zip(new.chunks_exact(BLOCK_BYTES));
    let length = blocks.take_while(|(a, b)| a == b).count() * BLOCK_BYTES;
    memchr::memrchr(b'\n', &old[..length]).map_or(0, |line_end| line_end + 1)
}

/// The length in bytes of a common suffix of whole lines, not necessarily the longest.
fn common_suffix(old: &[u8], new: &[u8]) -> usize {
    let blocks = old.rchunks_exact(BLOCK_BYTES).zip(new.rchunks_exact(BLOCK_BYTES));
    let length = blocks.take_while(|(a, b)| a == b).count() * BLOCK_BYTES;
    memchr::memchr(b'\n', &old[old.len() - length..]).map_or(0, |line_end| length - line_end - 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_changes_turn_old_into_new(
            around in "((a{12}|b{12}|c|)\n){0,80}c?",
            old in "((a{12}|b{12}|c|)\n){0,80}x?",
            new in "((a{12}|b{12}|c|)\n){0,80}y?",
        ) {
            let [old, new] = [old, new].map(|text| format!("{around}{text}{around}"));
            let mut patched = old.clone();
            for (gone, came) in super::changes(old.as_bytes(), new.as_bytes()).into_iter().rev() {
                patched.replace_range(gone, &new[came]);
            }
            prop_assert_eq!(patched, new);
        }
    }
}
