//! One test's history: a row for each commit, and a column for each target and variant.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use portbot_model::Sha;
use portbot_model::api::*;

use super::TestHistories;
use super::timeline::{ResultInRun, Timeline};
use crate::base::{Result, cursor, page};

/// A mark for each variant of each target that is shown.
type Marks = Vec<Option<TestMark>>;
/// Rows are keyed by commit too, since a fork has other commits at the same landing numbers.
type Grid = BTreeMap<Reverse<u32>, Vec<(Sha, Marks)>>;

impl TestHistories {
    /// Newest landing first.
    pub async fn history(&self, query: &TestHistoryQuery, paging: &Paging) -> Result<TestHistory> {
        self.project.check_target(query.target.as_deref())?;
        let timeline = Timeline::of(self, &query.test).await?;
        let targets: Vec<&String> = self
            .project
            .targets
            .keys()
            .filter(|target| query.target.as_ref().is_none_or(|wanted| wanted == *target))
            .collect();
        let through = cursor::<u32>(paging)?.map_or(u32::MAX, |last| last.saturating_sub(1));
        let changes_only = query.changes.unwrap_or(false);
        let variants = timeline.test.variants.len();

        let mut grid = Grid::new();
        for (index, target) in targets.iter().enumerate() {
            for seen in timeline.walk(target, through, |seen| !changes_only && seen.len() > paging.size()).await? {
                let commits = grid.entry(Reverse(seen.landing)).or_default();
                let place = commits.binary_search_by_key(&seen.sha, |(sha, _)| *sha).unwrap_or_else(|place| {
                    commits.insert(place, (seen.sha, vec![None; targets.len() * variants]));
                    place
                });
                commits[place].1.splice(index * variants..(index + 1) * variants, seen.marks);
            }
        }
        if changes_only {
            keep_changes(&mut grid, targets.len() * variants);
        }
        let Page { items: landings, next } = page(grid, paging, |(Reverse(landing), _)| *landing);
        let commits: Vec<(Sha, Marks)> = landings.into_iter().flat_map(|(_, commits)| commits).collect();

        let mut columns = columns(&timeline, &targets).await?;
        let is_shown: Vec<bool> = (columns.iter().enumerate())
            .map(|(place, column)| column.latest.is_some() || commits.iter().any(|(_, marks)| marks[place].is_some()))
            .collect();
        keep_shown(&mut columns, &is_shown);
        let row = |(sha, mut marks)| {
            keep_shown(&mut marks, &is_shown);
            Some(TestHistoryRow { commit: timeline.history.info(sha)?, marks })
        };
        let items = commits.into_iter().filter_map(row).collect();
        Ok(TestHistory { test: timeline.test.id.clone(), columns, items, next })
    }
}

fn keep_shown<T>(by_column: &mut Vec<T>, is_shown: &[bool]) {
    let mut is_shown = is_shown.iter();
    by_column.retain(|_| is_shown.next() == Some(&true));
}

/// Keeps only the landings at which some column's outcome changed.
fn keep_changes(grid: &mut Grid, columns: usize) {
    let (mut last, mut changed) = (vec![None; columns], HashSet::new());
    for (landing, commits) in grid.iter().rev() {
        for (_, marks) in commits {
            for (last, mark) in last.iter_mut().zip(marks) {
                if mark.as_ref().is_some_and(|mark| last.replace(mark.outcome) != Some(mark.outcome)) {
                    changed.insert(*landing);
                }
            }
        }
    }
    grid.retain(|landing, _| changed.contains(landing));
}

/// A column for every variant on each of `targets`, with its current state.
async fn columns(timeline: &Timeline<'_>, targets: &[&String]) -> Result<Vec<TestColumn>> {
    let latest = timeline.owner.runs.latest(&timeline.history).await?;
    let status = latest.find(&timeline.test.id);
    let mut columns = Vec::new();
    for &target in targets {
        for (place, (variant, number)) in timeline.test.variants.iter().enumerate() {
            let result = status
                .zip(latest.target_index(target))
                .and_then(|(test, target)| Some((test, test.on(target).find(|result| result.number() == *number)?)));
            let outcome = result.map(|(_, result)| result.outcome);
            let since = match outcome {
                Some(outcome) if outcome.is_failure() => failing_since(timeline, target, place).await?,
                _ => None,
            };
            columns.push(TestColumn {
                target: target.clone(),
                variant: variant.clone(),
                latest: outcome,
                failing_since: since.and_then(|sha| timeline.history.info(sha)),
                only_here: result.is_some_and(|(test, result)| latest.fails_only_here(test, result)),
            });
        }
    }
    Ok(columns)
}

async fn failing_since(timeline: &Timeline<'_>, target: &str, variant: usize) -> Result<Option<Sha>> {
    let fails = |seen: &ResultInRun| seen.marks[variant].as_ref().map(|mark| mark.outcome.is_failure());
    let seen = timeline.walk(target, u32::MAX, |seen| seen.last().and_then(fails) == Some(false)).await?;
    Ok(seen.iter().rfind(|seen| fails(seen) == Some(true)).map(|seen| seen.sha))
}
