//! How a regression ends when the reports stop mentioning its test.

use portbot_model::Outcome;
use portbot_model::api::RegressionState::{self, Fixed, Removed, Skipped, Unreported};
use portbot_model::api::*;

use crate::harness::*;
use crate::own_ci::{OWN_CI, failures_only, tap};

const LIST: &str = "test/s/s.status";
const LISTS: &str = "[[lists]]\nfiles = ['test/*/*.status']\nformat = 'v8-status'\n";

/// The state of the regression of `s/div`, which fails in the first report.
///
/// The second report is for a commit that makes `change`, in which empty content deletes a file.
async fn ending(reports: [&str; 2], change: &[(&str, &str)]) -> RegressionState {
    let harness = Harness::start(&format!("{OWN_CI}{LISTS}")).await;
    let upstream = harness.upstream();
    upstream.commit("Break", &[(LIST, "[]"), ("t/div.js", "1"), ("t/mul.js", "1"), ("test/api.cc", "TEST(div) {}")]);
    for (path, content) in change {
        match *content {
            "" => std::fs::remove_file(upstream.path.join(path)).unwrap(),
            _ => upstream.write(path, content),
        }
    }
    upstream.commit("Change", &[]);
    for (commit, report) in ["r2", "r3"].into_iter().zip(reports) {
        harness.upload(commit, "x87", &[("v8", report)]).await;
    }
    let state = harness.regressions().await[0].state;
    let query = TestHistoryQuery { test: "s/div".into(), ..TestHistoryQuery::default() };
    let history = harness.client.test_history(PROJECT, &query, &Paging::default()).await.unwrap();
    let shows_a_pass = history.items[0].marks.iter().flatten().any(|mark| mark.outcome == Outcome::Pass);
    assert_eq!(shows_a_pass, state == Fixed, "{change:?}");
    state
}

#[tokio::test]
async fn a_test_missing_from_the_failures_is_fixed_only_if_it_still_runs() {
    for (change, total, state) in [
        (&[("t/div.js", "2")][..], 3, Fixed),
        (&[("t/div.js", "2"), ("t/mul.js", "")], 2, Fixed),
        (&[("t/div.js", ""), ("t/new.js", "1")], 3, Removed),
        (&[("test/api.cc", "TEST(other) {}")], 3, Removed),
        (&[("t/div.js", ""), ("src/div.cc", "1")], 2, Removed),
        (&[("t/div.js", ""), ("t/more/div.js", "1")], 3, Unreported),
        (&[("src/div.cc", "1"), ("all.txt", "div")], 2, Unreported),
        (&[], 2, Unreported),
        (&[(LIST, "[['arch == x87', {'d*': [SKIP]}]]")], 2, Skipped),
        (&[(LIST, "[[ALWAYS, {'div': [FAIL]}]]")], 3, Skipped),
        (&[(LIST, "[['arch == ia32', {'div': [SKIP]}]]")], 3, Fixed),
    ] {
        let reports = [failures_only(&["s/div"], 3), failures_only(&[], total)];
        assert_eq!(ending(reports.each_ref().map(String::as_str), change).await, state, "{change:?}");
    }
}

#[tokio::test]
async fn a_test_that_its_runner_skips_is_not_removed_and_one_that_fails_as_listed_is_not_fixed() {
    let failing = "s/mul future: PASS\ns/div future: FAIL\n=== 1 tests failed\n";
    let without = "s/mul future: PASS\n=== All tests succeeded\n";
    assert_eq!(ending([failing, without], &[]).await, Removed);
    assert_eq!(ending([failing, without], &[(LIST, "[['variant == future', {'div': [SKIP]}]]")]).await, Skipped);
    let as_expected = format!("s/div future: PASS\n{without}");
    assert_eq!(ending([failing, &as_expected], &[(LIST, "[['variant == future', {'div': [FAIL]}]]")]).await, Skipped);
}

#[tokio::test]
async fn one_half_of_a_suite_ends_no_regression_of_the_other() {
    let named = [tap(&["ok - a"]), tap(&["not ok - b"]), tap(&["ok - c"])];
    let counted = [failures_only(&[], 1), failures_only(&["b"], 2), failures_only(&[], 2)];
    for ([first, failing, fixed], state) in [(named, Removed), (counted, Fixed)] {
        let harness = Harness::start(OWN_CI).await;
        harness.upstream().commit("Change", &[]);
        for (commit, report) in [("r1", &first), ("r1", &failing), ("r2", &first)] {
            harness.upload(commit, "x87", &[("unit", report)]).await;
        }
        assert_eq!(harness.regressions().await[0].state, RegressionState::Broken);
        harness.upload("r2", "x87", &[("unit", &fixed)]).await;
        assert_eq!(harness.regressions().await[0].state, state);
    }
}
