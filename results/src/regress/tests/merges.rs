//! The search inside merges, on made-up graphs. A commit is its index, and parents come first.

use portbot_model::Sha;

use super::*;

pub struct History {
    parents: Vec<Vec<Sha>>,
    landings: Vec<usize>,
}

pub const LINEAR: History = History { parents: Vec::new(), landings: Vec::new() };

fn sha(commit: usize) -> Sha {
    Sha([commit as u8; 20])
}

fn index(commit: Sha) -> usize {
    commit.0[0].into()
}

impl Graph for History {
    fn landing(&self, landing: u32) -> Option<Sha> {
        self.landings.get(landing as usize - 1).copied().map(sha)
    }

    fn landing_of(&self, commit: Sha) -> Option<u32> {
        Some(self.landings.iter().position(|landing| self.has(*landing, index(commit)))? as u32 + 1)
    }

    fn parents(&self, commit: Sha) -> &[Sha] {
        &self.parents[index(commit)]
    }
}

impl History {
    /// The last commit is the tip.
    fn new(parents: &[Vec<usize>]) -> Self {
        let first_parent = |commit: &usize| parents[*commit].first().copied();
        let mut landings: Vec<usize> = std::iter::successors(Some(parents.len() - 1), first_parent).collect();
        landings.reverse();
        Self { parents: parents.iter().map(|of| of.iter().copied().map(sha).collect()).collect(), landings }
    }

    fn has(&self, commit: usize, ancestor: usize) -> bool {
        let mut reached = 1u64 << commit;
        for child in (ancestor..=commit).rev() {
            if reached >> child & 1 == 1 {
                self.parents[child].iter().for_each(|parent| reached |= 1 << index(*parent));
            }
        }
        reached >> ancestor & 1 == 1
    }

    /// Builds the tip, and then whatever the analysis requests. `truth` takes a commit, and whether the build is clean.
    fn search(&self, truth: impl Fn(usize, bool) -> Does) -> Found {
        let (mut timeline, mut analyser, mut ran) = (Timeline::default(), Analyser::default(), Vec::new());
        let mut next = (self.landings.len() as u32, None, false);
        loop {
            let (landing, merged, clean) = next;
            let commit = index(merged.or(self.landing(landing)).unwrap());
            ran.push((commit, clean));
            assert!(ran.len() < 500, "the search does not end");
            let job = ran.len() as i64;
            let run = Run { clean, is_confirm_or_bisect: job > 1, ..run(job, landing, truth(commit, clean)) };
            match merged {
                Some(commit) => timeline.add_merged(commit, run),
                None => timeline.add(run),
            }
            analyser.update(Arc::new(timeline.clone()), 1, self);
            let analysis = analyser.analysis(self);
            assert_eq!(analysis, analyse(&timeline, 1, self));
            match analysis.requests.iter().rfind(|request| request.depth == 0 && request.not_before == 0) {
                Some(request) => next = (request.landing, request.merged, request.clean),
                None => return self.conclude(the_failure(&analysis).pop().unwrap(), ran),
            }
        }
    }

    fn conclude(&self, episode: &Episode, ran: Vec<(usize, bool)>) -> Found {
        let Episode { onset, merge, .. } = episode;
        let landings = onset.after.map_or(1, |after| after + 1)..=onset.by;
        let is_brought = |commit: &usize| self.landing_of(sha(*commit)).is_some_and(|it| landings.contains(&it));
        let suspects: Vec<usize> = match merge {
            Some(search) => search.suspects(self).into_iter().map(index).collect(),
            None => (0..self.parents.len()).filter(is_brought).collect(),
        };
        let culprit = onset.exact().and_then(|landing| match merge {
            Some(search) => search.is_exact.then_some(search.bad),
            None => self.landing(landing),
        });
        Found { culprit: culprit.map(index), suspects, ran }
    }
}

struct Found {
    culprit: Option<usize>,
    suspects: Vec<usize>,
    /// Each commit that was run, and whether on a clean build.
    ran: Vec<(usize, bool)>,
}

/// The branch is 0, 1, 2 and 6, which merges 3, 4 and 5. They fork from 0.
fn one_merge() -> History {
    History::new(&[vec![], vec![0], vec![1], vec![0], vec![3], vec![4], vec![2, 5]])
}

#[test]
fn a_side_that_lacks_the_test_does_not_clear_its_commits() {
    let found = one_merge().search(|commit, _| [Lack, Pass, Pass, Lack, Lack, Lack, Fail][commit]);
    assert_eq!((found.culprit, found.suspects), (None, vec![3, 4, 5, 6]));
}

#[test]
fn a_new_test_is_put_down_to_the_merged_commit_that_added_it() {
    let found = one_merge().search(|commit, _| if commit >= 4 { Fail } else { Lack });
    assert_eq!(found.culprit, Some(4));
}

#[test]
fn a_side_that_forked_before_an_older_fix_names_no_commit() {
    let history = History::new(&[vec![], vec![0], vec![1], vec![2], vec![1], vec![4], vec![3, 5]]);
    let found = history.search(|commit, _| [Pass, Fail, Pass, Pass, Fail, Fail, Fail][commit]);
    assert_eq!((found.culprit, found.suspects), (None, vec![4, 5, 6]));
}

#[test]
fn a_stale_build_of_a_side_does_not_blame_the_merge() {
    let found = one_merge().search(|commit, clean| if commit == 6 || (commit >= 4 && clean) { Fail } else { Pass });
    assert_eq!(found.culprit, Some(4));
}

/// Up to 40 commits, each with a recent first parent and up to two other parents.
fn histories() -> impl Strategy<Value = Vec<Vec<usize>>> {
    let commit = (1..5usize, prop::collection::vec(1..12usize, 0..3), any::<bool>());
    prop::collection::vec(commit, 2..40).prop_map(|commits| {
        let mut parents = vec![Vec::new()];
        for (first, others, is_merge) in commits {
            let mut own: Vec<usize> = Vec::new();
            for back in [first].into_iter().chain(others.into_iter().filter(|_| is_merge)) {
                let parent = parents.len().saturating_sub(back);
                if !own.contains(&parent) {
                    own.push(parent);
                }
            }
            parents.push(own);
        }
        parents
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_planted_commit_is_named_or_is_among_the_suspects(
        parents in histories(),
        planted: prop::sample::Index,
        spoilt in prop::collection::btree_map(
            1..40usize,
            prop::sample::select(vec![BreakBuild, LoseWorker, CutReport, FailOtherwise]),
            0..8,
        ),
    ) {
        let history = History::new(&parents);
        let tip = parents.len() - 1;
        let on_branch: Vec<usize> = (1..=tip).filter(|commit| history.has(tip, *commit)).collect();
        let planted = *planted.get(&on_branch);
        let truth = |commit| if history.has(commit, planted) { Fail } else { Pass };

        let found = history.search(|commit, _| truth(commit));
        prop_assert_eq!(found.culprit, Some(planted));
        let failed = found.ran.iter().position(|(commit, _)| *commit == planted).unwrap();
        for parent in &parents[planted] {
            prop_assert!(found.ran[failed..].contains(&(*parent, true)), "{} has not passed since", parent);
        }

        let found = history.search(|commit, _| *spoilt.get(&commit).filter(|_| commit != tip).unwrap_or(&truth(commit)));
        prop_assert!(found.suspects.contains(&planted), "{:?} lacks {}", found.suspects, planted);
        prop_assert!(found.culprit.is_none_or(|culprit| culprit == planted));
    }
}
