//! Gives regressions their tasks. The same failure from the same commit on several targets gets one.
//!
//! The task is stored under the target that found the failure first. The others join it anew on each analysis, so one
//! that turns out to have another culprit leaves, and gets a task of its own.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use portbot_results::regress::{Cause, SearchState};
use portbot_store::TaskKey;

use super::catalog::name_of;
use super::culprit::Analysis;
use super::keys::SpareTasks;
use crate::tasks::Snapshot;

/// A test's id under any variant, and how it fails.
type Failure = (String, Cause);

/// The regressions that tasks are stored under, by their place among all.
#[derive(Default)]
struct Owners {
    by_failure: HashMap<Failure, Vec<usize>>,
    /// Each owner, with those that have joined its task.
    members: HashMap<usize, Vec<usize>>,
}

impl Owners {
    fn add(&mut self, index: usize, case: &Analysis<'_>) {
        failures(case).for_each(|failure| self.by_failure.entry(failure).or_default().push(index));
        self.members.insert(index, vec![index]);
    }

    /// Those on other targets that have one of a regression's failures, and may have its culprit.
    fn like(&self, case: &Analysis<'_>, all: &[Analysis<'_>]) -> BTreeSet<usize> {
        let owners = failures(case).filter_map(|failure| self.by_failure.get(&failure)).flatten().copied();
        let mut owners = BTreeSet::from_iter(owners.filter(|owner| all[*owner].name() != case.name()));
        owners.retain(|owner| self.members[owner].iter().all(|member| may_share_culprit(&all[*member], case)));
        owners
    }
}

fn failures<'a>(case: &'a Analysis<'_>) -> impl Iterator<Item = Failure> + 'a {
    let (episodes, names) = (&case.group.episodes, &case.track.catalog.names);
    episodes.iter().map(move |episode| (name_of(names, episode.check).0, episode.failure.cause))
}

/// The landings where it may have begun. `None` if no commit caused it.
fn may_have_begun(case: &Analysis<'_>) -> Option<RangeInclusive<u32>> {
    let first = case.onset.after.map_or(0, |last_good| last_good + 1);
    case.group.first().environments.is_none().then_some(first..=case.onset.by)
}

fn may_share_culprit(a: &Analysis<'_>, b: &Analysis<'_>) -> bool {
    let found = |case: &Analysis<'_>| case.culprit.filter(|_| case.blamed_by.is_none()).map(|culprit| culprit.sha);
    let ranges = may_have_begun(a).zip(may_have_begun(b));
    a.target.fork == b.target.fork
        && ranges.is_some_and(|(a, b)| a.start() <= b.end() && b.start() <= a.end())
        && found(a).zip(found(b)).is_none_or(|(a, b)| a == b)
}

/// Whether they are known to have failed at the same time. A wide range of suspects can also hold an old mistake.
fn coincide(a: &Analysis<'_>, b: &Analysis<'_>) -> bool {
    let lasts_until = |case: &Analysis<'_>, landing| case.group.end().is_none_or(|end| end.edge.by > landing);
    lasts_until(a, b.onset.by) && lasts_until(b, a.onset.by)
}

/// `cases` are those of every target, sorted by target. Drops the failures that went away before they were confirmed.
pub fn assign_tasks(snapshot: &Snapshot<'_>, cases: &mut Vec<Analysis<'_>>) {
    let mut spare = SpareTasks::new(snapshot, cases.iter().flat_map(|case| &case.tasks));
    let mut owners = Owners::default();
    let mut waiting = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        if !case.tasks.is_empty() {
            owners.add(index, case);
        } else if case.is_reportable() {
            waiting.push(index);
        }
    }
    waiting.sort_by_key(|index| cases[*index].onset.by);
    for index in waiting {
        let case = &cases[index];
        let alike = owners.like(case, cases);
        // A debt explains a regression, unless a person has named the culprit.
        let can_join =
            |owner: &Analysis<'_>| coincide(owner, case) && (case.debt.is_none() || owner.blamed_by.is_some());
        if let Some(owner) = alike.iter().copied().find(|owner| can_join(&cases[*owner])) {
            let tasks = cases[owner].tasks.clone();
            cases[index].take_tasks(tasks);
            owners.members.entry(owner).or_default().push(index);
        } else if alike.is_empty() || case.onset.state != SearchState::Searching {
            let Some(key) = own_task(case, cases, &mut spare) else { continue };
            cases[index].take_tasks(vec![key]);
            owners.add(index, &cases[index]);
        }
    }
    cases.retain(|case| case.is_reportable() || !case.tasks.is_empty() || !case.group.may_have_ended());
}

fn own_task<'a>(case: &Analysis<'a>, all: &[Analysis<'a>], spare: &mut SpareTasks) -> Option<TaskKey> {
    let start = all.partition_point(|other| other.name() < case.name());
    let end = all.partition_point(|other| other.name() <= case.name());
    // A task stays with its own target if that has run the test again.
    let may_take = |target: &str| {
        let configured = case.snapshot.project.targets.get(target);
        case.debt.is_none()
            && !case.elsewhere.contains_key(target)
            && target != case.name()
            && configured.is_none_or(|other| other.fork == case.target.fork)
    };
    let new = || case.new_task_key().filter(|_| case.deserves_task(&all[start..end]));
    spare.take(case.track, case.group, may_take).or_else(new)
}
