//! Follows a failing test through a change of name.

use std::collections::{BTreeMap, BTreeSet};

use super::cause::Cause;
use super::run::{Absence, Check, Run, Timeline};

/// The names that a check has had, and the landings where it failed.
type Failing = (Vec<Check>, BTreeSet<u32>);

/// For each check that was renamed, an earlier name.
#[derive(Default)]
pub(super) struct Renames(BTreeMap<Check, Check>);

impl Renames {
    pub fn new(timeline: &Timeline) -> Self {
        let mut renames = Self::default();
        for (old, new) in renamed(&Vec::from_iter(timeline.runs(..).filter(is_whole))) {
            let (old, new) = (renames.first_name(old), renames.first_name(new));
            if old != new {
                renames.0.insert(new, old);
            }
        }
        renames
    }

    /// Whether a check is renamed at this landing, or at the next.
    pub fn any_around(timeline: &Timeline, landing: u32) -> bool {
        let before = timeline.runs(..landing).rfind(is_whole);
        let after = timeline.runs(landing + 1..).find(is_whole);
        let runs = before.into_iter().chain(timeline.runs(landing..=landing).filter(is_whole)).chain(after);
        !renamed(&Vec::from_iter(runs)).is_empty()
    }

    pub fn first_name(&self, mut check: Check) -> Check {
        while let Some(earlier) = self.0.get(&check) {
            check = *earlier;
        }
        check
    }

    /// Each check that ever failed, by its first name.
    pub fn failing_checks(&self, timeline: &Timeline) -> BTreeMap<Check, Failing> {
        let mut failing = BTreeMap::new();
        for run in timeline.runs(..) {
            for &check in run.failures.keys().chain(&run.flaky) {
                add(failing.entry(self.first_name(check)).or_default(), check, run);
            }
        }
        failing
    }
}

/// Like [`Renames::failing_checks`], for the check that has these names.
pub(super) fn failures_of(timeline: &Timeline, names: &[Check]) -> Failing {
    let mut failing = Failing::default();
    for run in timeline.runs(..) {
        let failed = names.iter().filter(|check| run.failures.contains_key(check));
        failed.chain(names.iter().filter(|it| run.flaky.contains(it))).for_each(|it| add(&mut failing, *it, run));
    }
    failing
}

fn add((checks, landings): &mut Failing, check: Check, run: &Run) {
    if !checks.contains(&check) {
        checks.push(check);
    }
    landings.insert(run.landing);
}

fn is_whole(run: &&Run) -> bool {
    run.is_built() && run.only.is_none()
}

/// Each old name and new name, from one of these runs to the next.
fn renamed(runs: &[&Run]) -> Vec<(Check, Check)> {
    let mut renamed = Vec::new();
    for pair in runs.windows(2).filter(|pair| pair[0].landing != pair[1].landing) {
        let mut come = failures_only_in(pair[1], pair[0]);
        for (key, gone) in failures_only_in(pair[0], pair[1]) {
            renamed.extend(gone.into_iter().zip(come.remove(&key).unwrap_or_default()));
        }
    }
    renamed
}

/// The tests that fail in `run` and do not exist in `other`, by suite and cause.
fn failures_only_in(run: &Run, other: &Run) -> BTreeMap<(u32, Cause), Vec<Check>> {
    let mut lacking: BTreeMap<_, Vec<Check>> = BTreeMap::new();
    for (&check, failure) in run.failures.iter() {
        if let Some(test) = check.test().filter(|test| !other.test_set.has(test.number))
            && other.groups.get(&test.step) != Some(&Absence::Passed)
        {
            lacking.entry((test.group, failure.cause)).or_default().push(check);
        }
    }
    lacking.values_mut().for_each(|checks| checks.sort());
    lacking
}
