//! An analysis that is kept up to date, against one that is made from scratch.

use super::signals::{ASSERT, BARE, OTHER_ASSERT};
use super::*;

const TESTS: i64 = 5;
const LANDINGS: u32 = 24;

/// A run in which each test does what `does` says of its number.
pub(super) fn run_of(job: i64, landing: u32, tests: i64, does: impl Fn(i64) -> Does) -> Run {
    let mut whole = run(job, landing, Pass);
    let mut listed = BTreeMap::new();
    let mut failures = BTreeMap::new();
    for test in 1..=tests {
        let does = does(test);
        let number = if does == FailRenamed { test + tests } else { test };
        match does {
            BreakBuild | LoseWorker => return run(job, landing, does),
            CutReport => _ = whole.groups.insert(0, Absence::CutShort),
            Lack => {}
            _ => _ = listed.insert(number, does == Skip),
        }
        let alone = run(job, landing, does);
        let failed = alone.failures.iter().filter(|(check, _)| check.test().is_some());
        failures.extend(failed.map(|(_, failure)| (check(number), failure.clone())));
    }
    let failures = Failures::like(&Failures::default(), failures);
    Run { test_set: Arc::new(TestSet::new(listed)), failures, ..whole }
}

#[test]
fn a_run_that_repeats_its_neighbours_analyses_only_what_it_changes() {
    let (mut timeline, mut analyser) = (Timeline::default(), Analyser::default());
    let mut add = |landing: u32| {
        let does = |test| if test <= landing.into() { Fail } else { Pass };
        timeline.add(Run { uploaded: true, ..run_of(landing.into(), landing, 50, does) });
        analyser.update(Arc::new(timeline.clone()), 1, &merges::LINEAR)
    };
    (0..40).for_each(|landing| _ = add(landing));
    assert_eq!([40, 41].map(&mut add), [1, 1], "one test begins to fail at each");
    (42..=50).for_each(|landing| _ = add(landing));
    assert_eq!([51, 60, 55, 52].map(&mut add), [0; 4]);
    let analysis = analyser.analysis(&merges::LINEAR);
    assert!(analysis.groups.len() == 50 && analysis.groups.iter().all(|group| group.last_bad() == 60));
}

/// One more run.
#[derive(Debug, Clone)]
struct Step {
    /// `None` for the landing after the newest.
    landing: Option<u32>,
    clean: bool,
    only: Option<i64>,
    /// A test that does not do what it should at that landing.
    stray: Option<(i64, Does)>,
    flaky: Option<i64>,
    /// Whether it has the other toolchain, or for an upload, whether it lacks a suite's second upload.
    is_odd: bool,
    is_analysed: bool,
}

fn any_does() -> impl Strategy<Value = Does> {
    let rare = prop::sample::select(vec![FailOtherwise, FailRenamed, Skip, Lack, BreakBuild, LoseWorker, CutReport]);
    prop_oneof![5 => Just(Fail), 4 => Just(Pass), 2 => rare]
}

fn any_step() -> impl Strategy<Value = Step> {
    use prop::{bool, option};
    let strays = (option::weighted(0.08, (1..=TESTS, any_does())), option::weighted(0.03, 1..=TESTS));
    let job = (option::of(1..=LANDINGS), bool::weighted(0.3), option::weighted(0.1, 1..=TESTS));
    (job, strays, bool::weighted(0.04), bool::weighted(0.8)).prop_map(
        |((landing, clean, only), (stray, flaky), is_odd, is_analysed)| Step {
            landing,
            clean,
            only,
            stray,
            flaky,
            is_odd,
            is_analysed,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    /// `turns` say from which landing on a test does something else.
    #[test]
    fn updates_equal_an_analysis_from_scratch(
        turns in prop::collection::btree_map((1..=TESTS, 1..=LANDINGS), any_does(), 4..14),
        steps in prop::collection::vec(any_step(), 20..70),
        uploaded in prop::bool::weighted(0.4),
    ) {
        for crashes in [false, true] {
            let (mut timeline, mut analyser) = (Timeline::default(), Analyser::default());
            for (job, step) in (1..).zip(&steps) {
                let landing = step.landing.unwrap_or(timeline.landings(..).next_back().unwrap_or(0) + 1);
                let only = step.only.filter(|_| !uploaded);
                let does = |test| match step.stray {
                    _ if only.is_some_and(|only| only != test) => Lack,
                    Some((stray, does)) if stray == test => does,
                    _ => turns.range((test, 0)..=(test, landing)).next_back().map_or(Pass, |(_, does)| *does),
                };
                let does = |test: i64| match does(test) {
                    Fail if crashes => [BARE, ASSERT, BARE, OTHER_ASSERT][(landing as usize / 3 + test as usize) % 4],
                    FailOtherwise if crashes => ASSERT,
                    does => does,
                };
                if uploaded && step.clean {
                    timeline.forget(landing);
                }
                timeline.add(Run {
                    uploaded,
                    uploads: uploaded.then_some((0, 2 - u32::from(step.is_odd))).into_iter().collect(),
                    clean: step.clean,
                    is_confirm_or_bisect: only.is_some(),
                    only: only.map(|test| [test].into()),
                    flaky: step.flaky.map(check).into_iter().collect(),
                    environment: if step.is_odd && !uploaded { "gcc 13" } else { "gcc 12" }.into(),
                    ..run_of(job, landing, TESTS, does)
                });
                if step.is_analysed {
                    analyser.update(Arc::new(timeline.clone()), 1, &merges::LINEAR);
                    prop_assert_eq!(analyser.analysis(&merges::LINEAR), analyse(&timeline, 1, &merges::LINEAR));
                }
            }
        }
    }
}
