//! Crashes that were recorded with their signal alone, beside those that have an assertion.

use super::updates::run_of;
use super::*;

pub const BARE: Does = Crash("SIGABRT");
pub const ASSERT: Does = Crash("SIGABRT in verify: Check failed: a.");
pub const OTHER_ASSERT: Does = Crash("SIGABRT: Check failed: b.");

/// Each episode's first and last landing. It checks the updates on the way.
fn spans(runs: impl IntoIterator<Item = (u32, Does)>) -> Vec<(u32, u32)> {
    let (mut timeline, mut analyser) = (Timeline::default(), Analyser::default());
    for (job, (landing, does)) in (1..).zip(runs) {
        timeline.add(Run { uploaded: true, ..run(job, landing, does) });
        analyser.update(Arc::new(timeline.clone()), 1, &merges::LINEAR);
        assert_eq!(analyser.analysis(&merges::LINEAR), analyse(&timeline, 1, &merges::LINEAR));
    }
    let episodes = analyser.analysis(&merges::LINEAR).episodes();
    BTreeSet::from_iter(episodes.iter().map(|it| (it.onset.by, it.last_bad))).into_iter().collect()
}

#[test]
fn a_bare_signal_takes_the_cause_of_the_adjacent_crash() {
    let of = |history: &[Does]| spans((1..).zip(history.iter().copied()));
    assert_eq!(of(&[Pass, BARE, BARE, ASSERT, ASSERT, BARE, BARE]), [(2, 7)]);
    assert_eq!(of(&[Pass, ASSERT, BARE, OTHER_ASSERT]), [(2, 3), (4, 4)]);
    assert_eq!(of(&[Pass, ASSERT, Pass, BARE, OTHER_ASSERT]), [(2, 2), (4, 5)]);
    assert_eq!(of(&[Pass, Crash("SIGSEGV"), ASSERT]), [(2, 2), (3, 3)]);
}

#[test]
fn a_rerun_that_shows_the_assertion_joins_no_other_failure() {
    assert_eq!(spans([(1, Pass), (2, Fail), (3, BARE), (4, BARE), (3, ASSERT)]), [(2, 2), (3, 4)]);
}

#[test]
fn a_bare_signal_lengthens_its_own_of_two_episodes() {
    let runs = [(1, ASSERT), (2, OTHER_ASSERT), (3, BARE), (5, BARE), (6, ASSERT), (7, BARE), (4, BARE), (4, BARE)];
    assert_eq!(spans(runs), [(1, 7), (2, 5)]);
}

#[test]
fn tests_that_always_crashed_stay_one_regression_once_their_assertions_show() {
    let mut timeline = Timeline::default();
    timeline.add(Run { uploaded: true, ..run_of(1, 1, 3, |_| BARE) });
    timeline.add(Run { uploaded: true, ..run_of(2, 2, 3, |test| [BARE, ASSERT, OTHER_ASSERT][test as usize - 1]) });
    let groups = analyse(&timeline, 1, &merges::LINEAR).groups;
    assert_eq!(Vec::from_iter(groups.iter().map(|group| group.episodes.len())), [3]);
}
