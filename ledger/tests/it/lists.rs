//! The history of the lists of disabled tests.

use portbot_ledger::ListHistory;
use portbot_model::config::Config;
use portbot_results::lists::{Expect, Platform};

use crate::project::Project;

#[test]
fn a_history_moves_with_the_tip_and_starts_over_when_it_is_rewritten() {
    let mut project = Project::empty();
    let [first, second, third] = ["'a': SKIP", "", "'a': SKIP"]
        .map(|rule| project.commit("Edit", &[("test/unit/unit.status", Some(format!("[[ALWAYS, {{{rule}}}]]")))]));
    let lists = Config::preset("v8").unwrap().lists;
    let mut history = ListHistory::new(&lists, Platform::of_arch("x87", "").unwrap()).unwrap();

    for (tip, since, removed_by, steps) in
        [(second, None, Some(second), 2), (third, Some(third), None, 3), (first, Some(first), None, 1)]
    {
        history.advance(&project.repo(), tip).unwrap();
        let found = (history.since("unit/a", Expect::Skip), history.removed_by("unit/a", Expect::Skip));
        assert_eq!((found, history.trend().len()), ((since, removed_by), steps));
    }
}
