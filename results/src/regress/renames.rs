//! Follows a failing test through a change of name.

use std::collections::{BTreeMap, BTreeSet};

use super::cause::Cause;
use super::run::{Absence, Check, Run, Timeline};

/// Each check that ever failed: all of its names, and the landings where it failed.
pub(super) fn failing_checks(timeline: &Timeline) -> Vec<(Vec<Check>, BTreeSet<u32>)> {
    let mut earlier_name = BTreeMap::new();
    let whole: Vec<&Run> = timeline.runs(..).filter(|run| run.is_built() && run.only.is_none()).collect();
    for pair in whole.windows(2).filter(|pair| pair[0].landing != pair[1].landing) {
        let mut come = failures_only_in(pair[1], pair[0]);
        for (key, gone) in failures_only_in(pair[0], pair[1]) {
            for (old, new) in gone.into_iter().zip(come.remove(&key).unwrap_or_default()) {
                let (old, new) = (first_name(&earlier_name, old), first_name(&earlier_name, new));
                if old != new {
                    earlier_name.insert(new, old);
                }
            }
        }
    }
    let mut failing_checks: BTreeMap<Check, (Vec<Check>, BTreeSet<u32>)> = BTreeMap::new();
    for run in timeline.runs(..) {
        for &check in run.failures.keys().chain(&run.flaky) {
            let (checks, landings) = failing_checks.entry(first_name(&earlier_name, check)).or_default();
            if !checks.contains(&check) {
                checks.push(check);
            }
            landings.insert(run.landing);
        }
    }
    failing_checks.into_values().collect()
}

fn first_name(earlier_name: &BTreeMap<Check, Check>, mut check: Check) -> Check {
    while let Some(earlier) = earlier_name.get(&check) {
        check = *earlier;
    }
    check
}

/// The tests that fail in `run` and do not exist in `other`, by suite and cause.
fn failures_only_in(run: &Run, other: &Run) -> BTreeMap<(u32, Cause), Vec<Check>> {
    let mut lacking: BTreeMap<_, Vec<Check>> = BTreeMap::new();
    for (&check, failure) in &run.failures {
        if let Some(test) = check.test().filter(|test| !other.test_set.has(test.number))
            && other.groups.get(&test.step) != Some(&Absence::Passed)
        {
            lacking.entry((test.group, failure.cause)).or_default().push(check);
        }
    }
    lacking
}
