//! Analyses every check that has failed on one target, and combines the results.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::group::Group;
use super::merge::{Graph, Merges};
use super::request::JobRequest;
use super::run::{Check, Seen, Timeline};
use super::series::{Flake, Series};
use super::{episode, group, renames};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Analysis {
    pub groups: Vec<Group>,
    pub flakes: Vec<Flake>,
    /// At most one for each commit, oldest first.
    pub requests: Vec<JobRequest>,
}

/// `start` is the oldest landing that may be run. The time taken grows with the number of failures, not of passes.
pub fn analyse(timeline: &Timeline, start: u32, graph: &dyn Graph) -> Analysis {
    let merges = Merges::new(graph, timeline);
    let mut episodes = Vec::new();
    let mut flakes = Vec::new();
    let mut requests: BTreeMap<_, JobRequest> = BTreeMap::new();
    for (checks, failing) in renames::failing_checks(timeline) {
        let series = Series::new(timeline, checks, failing);
        let mut needed = Vec::new();
        let (found, flake) = episode::find(&series, start, &merges, &mut needed);
        episodes.extend(found);
        flakes.extend(flake);
        for request in needed {
            match requests.get_mut(&(request.landing, request.merged)) {
                Some(earlier) => earlier.merge(request),
                None => drop(requests.insert((request.landing, request.merged), request)),
            }
        }
    }
    Analysis { groups: group::group(episodes, graph), flakes, requests: requests.into_values().collect() }
}

/// Whether a check failed at the first of `landings` where it passed or failed. `checks` holds the check's names.
pub fn fails_within(timeline: &Timeline, checks: &[Check], landings: RangeInclusive<u32>) -> Option<bool> {
    Series::new(timeline, checks.to_vec(), BTreeSet::new()).results(landings).find_map(|result| match result.seen {
        Seen::Failed(_) => Some(true),
        Seen::Passed => Some(false),
        _ => None,
    })
}
