//! Goes on into a merge that a bisection of the landings has ended at.
//!
//! Each side of a merge is a line of first parents, and is bisected as the landings are. If that ends at another merge,
//! the search goes on into that one.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::iter::successors;
use std::rc::Rc;

use portbot_model::Sha;

use super::edge::{self, Edge, SearchState};
use super::request::JobRequest;
use super::run::{Seen, Timeline};
use super::series::{LandingResult, Series};

/// The commits of the branch that a target builds.
pub trait Graph {
    fn landing(&self, landing: u32) -> Option<Sha>;
    /// The landing that brought a commit.
    fn landing_of(&self, commit: Sha) -> Option<u32>;
    fn parents(&self, commit: Sha) -> &[Sha];
}

/// Where a failure began, among a landing and the commits that it merged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MergeSearch {
    /// It began with this commit, or with an ancestor that none of `good` has.
    pub bad: Sha,
    pub good: Vec<Sha>,
    /// Every parent of `bad` has passed, so it is the culprit.
    pub is_exact: bool,
}

impl MergeSearch {
    /// The commits that may be the culprit.
    pub fn suspects(&self, graph: &dyn Graph) -> BTreeSet<Sha> {
        let landing = graph.landing_of(self.bad);
        let ancestors = |mut stack: Vec<Sha>| {
            let mut found = BTreeSet::new();
            while let Some(commit) = stack.pop() {
                if graph.landing_of(commit) == landing && found.insert(commit) {
                    stack.extend(graph.parents(commit));
                }
            }
            found
        };
        let mut suspects = &ancestors(vec![self.bad]) - &ancestors(self.good.clone());
        suspects.insert(self.bad);
        suspects
    }
}

/// One side of a merge, oldest first: the commit of an earlier landing where it forked, its own commits, and the merge.
struct Side {
    commits: Vec<Sha>,
    /// Their runs, with an index into `commits` in place of each landing.
    timeline: Timeline,
}

pub(super) struct Merges<'a> {
    graph: &'a dyn Graph,
    timeline: &'a Timeline,
    /// By merge and parent. All the tests that one merge broke search the same sides.
    sides: RefCell<HashMap<(Sha, Sha), Rc<Side>>>,
}

impl<'a> Merges<'a> {
    pub fn new(graph: &'a dyn Graph, timeline: &'a Timeline) -> Self {
        Self { graph, timeline, sides: RefCell::default() }
    }

    /// Searches the landing where `series` began to fail. `None` if it is no merge, or if its results were uploaded and
    /// there are none for what it merged.
    pub fn search(
        &self,
        series: &Series<'_>,
        (before, first_bad): (&LandingResult<'_>, &LandingResult<'_>),
        requests: &mut Vec<JobRequest>,
    ) -> Option<(MergeSearch, SearchState)> {
        let landing = self.graph.landing(first_bad.landing).filter(|commit| self.graph.parents(*commit).len() > 1)?;
        if first_bad.run.uploaded && !self.timeline.has_merged_runs(first_bad.landing) {
            return None;
        }
        let whole = MergeSearch { bad: landing, good: Vec::new(), is_exact: false };
        let mut search = whole.clone();
        // The first parent of `search.bad` has passed.
        'merges: loop {
            let mut all_pass = true;
            for parent in self.graph.parents(search.bad).iter().skip(1) {
                let side = self.side(search.bad, *parent);
                let mut needed = Vec::new();
                let edge = side.bisect(series, before.seen, &mut needed)?;
                requests.extend(needed.into_iter().filter_map(|request| {
                    let (landing, merged) = self.locate(side.commits[request.landing as usize])?;
                    Some(JobRequest { landing, merged, ..request })
                }));
                // The side failed before it forked, so its results say nothing of what broke the branch this time.
                if edge.by == 0 {
                    return Some((whole, edge.state));
                }
                search.good.extend(edge.after.map(|after| side.commits[after as usize]));
                let is_inside = edge.after.is_some() && edge.by < side.merge();
                if is_inside {
                    search.bad = side.commits[edge.by as usize];
                }
                if is_inside && edge.exact().is_some() {
                    continue 'merges;
                }
                if is_inside || edge.state != SearchState::Finished {
                    return Some((search, edge.state));
                }
                all_pass &= edge.exact().is_some();
            }
            return Some((MergeSearch { is_exact: all_pass, ..search }, SearchState::Finished));
        }
    }

    /// A commit's landing, and the commit again unless it is that landing.
    fn locate(&self, commit: Sha) -> Option<(u32, Option<Sha>)> {
        let landing = self.graph.landing_of(commit)?;
        Some((landing, Some(commit).filter(|commit| self.graph.landing(landing) != Some(*commit))))
    }

    fn side(&self, merge: Sha, parent: Sha) -> Rc<Side> {
        let read = || {
            let landing = self.graph.landing_of(merge);
            let next = |commit: &Sha| {
                self.graph.parents(*commit).first().copied().filter(|_| self.graph.landing_of(*commit) == landing)
            };
            let mut commits: Vec<Sha> = [merge].into_iter().chain(successors(Some(parent), next)).collect();
            commits.reverse();
            let runs = commits.iter().map(|commit| match self.locate(*commit) {
                Some((landing, merged)) => self.timeline.of_commit(landing, merged),
                None => &[],
            });
            Rc::new(Side { timeline: Timeline::of_line(runs), commits })
        };
        self.sides.borrow_mut().entry((merge, parent)).or_insert_with(read).clone()
    }
}

impl Side {
    fn merge(&self) -> u32 {
        self.commits.len() as u32 - 1
    }

    /// `before` is what the landing before the merge showed.
    fn bisect(&self, branch: &Series<'_>, before: Seen, requests: &mut Vec<JobRequest>) -> Option<Edge> {
        let has_failed = |index: &u32| self.timeline.at(*index).iter().any(|run| branch.failed_in(run));
        let failing = self.timeline.landings(..).filter(has_failed).collect();
        let mut series = Series::new(&self.timeline, branch.checks.clone(), failing);
        series.is_unsteady |= branch.is_unsteady;
        let merge = series.result_at(self.merge())?;
        // A side that is older than the test may hold the bug all the same.
        let is_good =
            |result: &LandingResult<'_>| result.seen == Seen::Passed || (result.is_good() && before != Seen::Passed);
        let good = series.results(..merge.landing).rfind(is_good);
        let after = good.map(|good| good.landing);
        let bad = series
            .results(after.map_or(0, |after| after + 1)..)
            .find(|result| series.cause(result) == series.cause(&merge))?;
        let parent = merge.landing - 1;
        if bad.landing == merge.landing && !merge.run.uploaded && series.result_at(parent).is_none() {
            requests.push(series.request(parent, 0));
            return Some(Edge { after, by: bad.landing, state: SearchState::Searching });
        }
        if let Some(good) = good {
            return Some(edge::between(&series, &good, &bad, requests));
        }
        // The commit where the side forked may be older than the project's `start`, so it is the last to be run.
        let edge = edge::from_start(&series, parent.min(1), &bad, requests);
        let needs_fork = edge.state == SearchState::Finished && bad.landing < merge.landing;
        Some(if needs_fork { edge::from_start(&series, 0, &bad, requests) } else { edge })
    }
}
