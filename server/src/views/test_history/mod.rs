//! Tests across targets and commits: the list of them, one test's history, and comparing its output.

mod comparison;
mod timeline;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use portbot_model::Sha;
use portbot_model::api::*;

pub use comparison::compare;

use self::timeline::{KnownTest, Sighting, Timeline};
use super::{Words, cursor, page};
use crate::latest::{Latest, LatestResult, LatestTest};
use crate::project::Project;
use crate::{App, Result};

/// By id.
pub async fn list(app: &App, project: &Project, search: &TestSearch, paging: &Paging) -> Result<Page<TestSummary>> {
    project.check_target(search.target.as_deref())?;
    let latest = Latest::read(app, project, &*project.require_history()?).await?;
    let target = search.target.as_deref().and_then(|name| latest.target_index(name));
    let words = Words::new(&search.q);
    let is_wanted = |test: &&LatestTest| {
        let mut results = test.results.iter().filter(|result| target.is_none_or(|target| target == result.target));
        let is_shown = results.any(|result| match search.show.unwrap_or(TestChoice::All) {
            TestChoice::All => true,
            TestChoice::Failing => result.outcome.is_failure(),
            TestChoice::OnlyHere => latest.fails_only_here(test, result),
        });
        is_shown && words.are_in(&test.id)
    };
    let after = cursor::<String>(paging)?;
    let first = latest.tests.partition_point(|test| Some(&*test.id) <= after.as_deref());
    let tests = latest.tests[first..].iter().filter(is_wanted).map(|test| summary(&latest, test));
    Ok(page(tests, paging, |summary| summary.test.clone()))
}

fn summary(latest: &Latest, test: &LatestTest) -> TestSummary {
    let target = |result: &LatestResult| latest.targets[result.target].name.clone();
    let mut fails_only_on: Vec<String> =
        test.results.iter().filter(|result| latest.fails_only_here(test, result)).map(target).collect();
    fails_only_on.dedup();
    let outcome = |result: &LatestResult| LatestOutcome {
        target: target(result),
        variant: latest.key(result).variant.clone(),
        outcome: result.outcome,
        job: result.job,
    };
    TestSummary { test: test.id.to_string(), latest: test.results.iter().map(outcome).collect(), fails_only_on }
}

/// A target and a variant.
type Column = (String, String);
/// Targets on a fork have other commits at the same landings.
type Grid = BTreeMap<Reverse<u32>, BTreeMap<Sha, HashMap<Column, TestMark>>>;

/// Newest landing first.
pub async fn history(app: &App, project: &Project, query: &TestHistoryQuery, paging: &Paging) -> Result<TestHistory> {
    project.check_target(query.target.as_deref())?;
    let (history, test) = (project.require_history()?, KnownTest::find(app, project, &query.test).await?);
    let timeline = Timeline { app, project, history: &history, test: &test };
    let is_shown = |target: &String| query.target.as_ref().is_none_or(|wanted| wanted == target);
    let through = cursor::<u32>(paging)?.map_or(u32::MAX, |last| last.saturating_sub(1));
    let changes_only = query.changes.unwrap_or(false);

    let mut grid = Grid::new();
    for target in project.targets.keys().filter(|target| is_shown(target)) {
        for seen in timeline.walk(target, through, |seen| !changes_only && seen.len() > paging.size()).await? {
            let marks = seen.marks.into_iter().map(|(variant, mark)| ((target.clone(), variant), mark));
            grid.entry(Reverse(seen.landing)).or_default().entry(seen.sha).or_default().extend(marks);
        }
    }
    if changes_only {
        keep_changes(&mut grid);
    }
    let Page { items: landings, next } = page(grid, paging, |(Reverse(landing), _)| *landing);
    let commits: Vec<_> = landings.into_iter().flat_map(|(_, commits)| commits).collect();

    let latest = Latest::read(app, project, &history).await?;
    let mut current = HashMap::new();
    for (standing, result) in latest.find(&test.id).iter().flat_map(|test| test.results.iter().map(move |r| (test, r)))
    {
        let column = (latest.targets[result.target].name.clone(), latest.key(result).variant.clone());
        current.insert(column, (result.outcome, latest.fails_only_here(standing, result)));
    }
    let on_page = commits.iter().flat_map(|(_, marks)| marks.keys());
    let keys: BTreeSet<Column> =
        current.keys().chain(on_page).filter(|(target, _)| is_shown(target)).cloned().collect();
    let mut columns = Vec::new();
    for key @ (target, variant) in &keys {
        let (latest, only_here) = current.get(key).map_or((None, false), |&(outcome, only)| (Some(outcome), only));
        let since = match latest {
            Some(outcome) if outcome.is_failure() => failing_since(&timeline, target, variant).await?,
            _ => None,
        };
        let failing_since = since.and_then(|sha| history.info(sha));
        columns.push(TestColumn { target: target.clone(), variant: variant.clone(), latest, failing_since, only_here });
    }
    let row = |(sha, mut marks): (Sha, HashMap<Column, TestMark>)| {
        Some(TestHistoryRow { commit: history.info(sha)?, marks: keys.iter().map(|key| marks.remove(key)).collect() })
    };
    Ok(TestHistory { test: test.id.clone(), columns, items: commits.into_iter().filter_map(row).collect(), next })
}

/// Keeps the landings at which some column has another outcome than when it last had one.
fn keep_changes(grid: &mut Grid) {
    let (mut last, mut changed) = (HashMap::new(), BTreeSet::new());
    for (landing, commits) in grid.iter().rev() {
        for (column, mark) in commits.values().flatten() {
            if last.insert(column, mark.outcome) != Some(mark.outcome) {
                changed.insert(*landing);
            }
        }
    }
    grid.retain(|landing, _| changed.contains(landing));
}

async fn failing_since(timeline: &Timeline<'_>, target: &str, variant: &str) -> Result<Option<Sha>> {
    let fails = |seen: &Sighting| seen.marks.get(variant).map(|mark| mark.outcome.is_failure());
    let seen = timeline.walk(target, u32::MAX, |seen| seen.iter().any(|seen| fails(seen) == Some(false))).await?;
    let stretch = seen.iter().filter(|seen| fails(seen).is_some()).take_while(|seen| fails(seen) == Some(true));
    Ok(stretch.last().map(|seen| seen.sha))
}
