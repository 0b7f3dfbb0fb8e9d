//! A line diff whose cost follows the size of the change, not of the file.
//!
//! A scan compares some 50,000 files of 100 kB that differ in a few lines. Splitting and hashing
//! every line of each, as a general diff does, would take longer than all the rest.

use std::ops::Range;

use foldhash::HashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Equal lines in a row, and bytes in them, that show two files to be back in step.
const ANCHOR_LINES: usize = 3;
const ANCHOR_BYTES: usize = 32;
/// A longer stretch between anchors counts as replaced whole.
const MAX_REFINED_LINES: usize = 600;

/// The byte ranges, of whole lines, that differ: one in `old` and one in `new` for each change.
pub(super) fn changes(old: &[u8], new: &[u8]) -> Vec<(Range<usize>, Range<usize>)> {
    static MODE: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| std::env::var("X_DIFF").unwrap_or_default());
    if MODE.contains('i') {
        use imara_diff::{Algorithm, Diff, InternedInput};
        let (mut start, mut tail) = (0, 0);
        if MODE.contains('t') {
            start = equal_lines(old, new);
            let (a, b) = (&old[start..], &new[start..]);
            let blocks = a.rchunks_exact(256).zip(b.rchunks_exact(256)).take_while(|(a, b)| a == b).count() * 256;
            tail = memchr::memchr(b'\n', &a[a.len() - blocks..]).map_or(0, |end| blocks - end - 1);
        }
        let (old, new) = (&old[start..old.len() - tail], &new[start..new.len() - tail]);
        let input = InternedInput::new(old, new);
        let mut diff = Diff::compute(if MODE.contains('h') { Algorithm::Histogram } else { Algorithm::Myers }, &input);
        if MODE.contains('p') {
            diff.postprocess_lines(&input);
        }
        if MODE.contains('n') {
            diff.postprocess_no_heuristic(&input);
        }
        let offsets = |lines: &[imara_diff::Token]| {
            starts(start, &lines.iter().map(|&line| input.interner[line]).collect::<Vec<_>>())
        };
        let (a, b) = (offsets(&input.before), offsets(&input.after));
        return diff
            .hunks()
            .map(|h| {
                (
                    a[h.before.start as usize]..a[h.before.end as usize],
                    b[h.after.start as usize]..b[h.after.end as usize],
                )
            })
            .collect();
    }
    let mut found = Vec::new();
    let mut at_old = 0;
    let mut at_new = 0;
    while old[at_old..] != new[at_new..] {
        let same = equal_lines(&old[at_old..], &new[at_new..]);
        (at_old, at_new) = (at_old + same, at_new + same);
        let (gone, came) = until_in_step(&old[at_old..], &new[at_new..]);
        let old_starts = starts(at_old, &gone);
        let new_starts = starts(at_new, &came);
        (at_old, at_new) = (old_starts[gone.len()], new_starts[came.len()]);
        if gone.len().min(came.len()) == 0 || gone.len() + came.len() > MAX_REFINED_LINES {
            found.push((old_starts[0]..at_old, new_starts[0]..at_new));
            continue;
        }
        let steps = capture_diff_slices(Algorithm::Myers, &gone, &came).into_iter().map(|step| step.as_tag_tuple());
        found.extend(steps.filter(|(tag, ..)| *tag != DiffTag::Equal).map(|(_, gone, came)| {
            (old_starts[gone.start]..old_starts[gone.end], new_starts[came.start]..new_starts[came.end])
        }));
    }
    found
}

/// The length of the whole lines that both start with.
fn equal_lines(old: &[u8], new: &[u8]) -> usize {
    const BLOCK: usize = 256;
    let blocks = old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count() * BLOCK;
    let bytes = blocks + old[blocks..].iter().zip(&new[blocks..]).take_while(|(a, b)| a == b).count();
    memchr::memrchr(b'\n', &old[..bytes]).map_or(0, |end| end + 1)
}

/// The lines of each side before the nearest anchor, searched in ever wider windows.
fn until_in_step<'a>(old: &'a [u8], new: &'a [u8]) -> (Vec<&'a [u8]>, Vec<&'a [u8]>) {
    let mut window = 16;
    loop {
        let lines = |text: &'a [u8]| text.split_inclusive(|&byte| byte == b'\n').take(window).collect::<Vec<_>>();
        let mut gone = lines(old);
        let mut came = lines(new);
        let is_anchor = |(_, run): &(usize, &[&[u8]])| run.iter().map(|line| line.len()).sum::<usize>() >= ANCHOR_BYTES;
        let anchors: HashMap<_, _> =
            gone.windows(ANCHOR_LINES).enumerate().rev().filter(is_anchor).map(|(at, run)| (run, at)).collect();
        let matches = came.windows(ANCHOR_LINES).enumerate().filter_map(|(at, run)| Some((*anchors.get(run)?, at)));
        let is_whole = gone.len().max(came.len()) < window;
        // A match further off than the window is wide may hide a nearer one just outside it.
        match matches.min_by_key(|(a, b)| a + b).filter(|(a, b)| is_whole || a + b < window) {
            Some((old_lines, new_lines)) => {
                gone.truncate(old_lines);
                came.truncate(new_lines);
                return (gone, came);
            }
            None if is_whole => return (gone, came),
            None => window *= 4,
        }
    }
}

/// Where each line starts, and where the last ends.
fn starts(first: usize, lines: &[&[u8]]) -> Vec<usize> {
    let ends = lines.iter().scan(first, |end, line| {
        *end += line.len();
        Some(*end)
    });
    [first].into_iter().chain(ends).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_changes_turn_old_into_new(old in "((a{12}|b{12}|c|)\n){0,80}x?", new in "((a{12}|b{12}|c|)\n){0,80}y?") {
            let mut patched = old.clone();
            for (gone, came) in super::changes(old.as_bytes(), new.as_bytes()).into_iter().rev() {
                patched.replace_range(gone, &new[came]);
            }
            prop_assert_eq!(patched, new);
        }
    }
}
