//! Cuts a check's failures into episodes, and sets apart those that came by chance.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::edge::{self, Edge, Finding};
use super::series::{Flake, Mark, Series};
use super::{Cause, Check, Failure, Seen, Wish};

/// Where nothing can be run again, this many failures that each lasted for one commit make a test flaky.
const BLIPS_OF_A_FLAKE: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Fixed,
    Skipped,
    Removed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct End {
    pub how: Ending,
    pub edge: Edge,
    /// The commit that failed passes too, in another environment.
    pub by_environment: bool,
}

/// One check failing in one way, over landings with no sure pass among them.
#[derive(Debug, Clone, PartialEq)]
pub struct Episode {
    /// Every name that it has had.
    pub checks: Vec<Check>,
    /// Its name at `last_bad`.
    pub check: Check,
    pub failure: Failure,
    /// The job of `failure`.
    pub job: i64,
    /// Its `by` is the first landing that is known to fail.
    pub onset: Edge,
    pub last_bad: u32,
    /// It needs no further run to be reported.
    pub is_believed: bool,
    /// The newest landing where it failed repeatedly, on a clean build too.
    pub confirmed_at: Option<u32>,
    /// The test did not run before it began to fail.
    pub is_new: bool,
    /// The environments in which one commit passed, and then failed.
    pub environments: Option<[Arc<str>; 2]>,
    /// Some later run does not fail. Until that is confirmed, there is no `end`.
    pub may_have_ended: bool,
    pub end: Option<End>,
}

pub(super) fn find(series: &Series<'_>, start: u32, wishes: &mut Vec<Wish>) -> (Vec<Episode>, Option<Flake>) {
    let chance = by_chance(series);
    let mut by_cause: BTreeMap<Cause, Vec<Mark<'_>>> = BTreeMap::new();
    for mark in series.troubled.iter().filter(|mark| !chance.contains(&mark.landing)) {
        if let Some(cause) = series.cause(mark) {
            by_cause.entry(cause).or_default().push(*mark);
        }
    }
    let is_unbroken = |a: &Mark<'_>, b: &Mark<'_>| series.first_surely_clear(a.landing..b.landing).is_none();
    let stretches = by_cause.values().flat_map(|marks| marks.chunk_by(is_unbroken));
    let episodes = stretches.filter_map(|bad| episode(series, bad, start, !chance.is_empty(), wishes)).collect();
    (episodes, flake(series, &chance))
}

/// The landings where it failed by chance.
fn by_chance(series: &Series<'_>) -> BTreeSet<u32> {
    let passes = |mark: Option<Mark<'_>>| mark.is_some_and(|mark| mark.seen == Seen::Passed);
    let is_judged = |mark: &Mark<'_>| !matches!(mark.seen, Seen::Blocked(_));
    let is_blip = |mark: &&Mark<'_>| {
        (series.cause(mark).is_some() && mark.failures == 1)
            && passes(series.marks(..mark.landing).rfind(is_judged))
            && passes(series.marks(mark.landing + 1..).find(is_judged))
    };
    let disproved = series.troubled.iter().filter(|mark| mark.seen == Seen::Passed && mark.failures > 0);
    let mut chance: BTreeSet<u32> = disproved.map(|mark| mark.landing).collect();
    let blips: Vec<_> = series.troubled.iter().filter(is_blip).collect();
    // Once a test is known to be flaky, a lone failure is not worth a build.
    if !chance.is_empty() || blips.iter().filter(|mark| mark.run.uploaded).count() >= BLIPS_OF_A_FLAKE {
        chance.extend(blips.iter().map(|mark| mark.landing));
    }
    chance
}

fn flake(series: &Series<'_>, chance: &BTreeSet<u32>) -> Option<Flake> {
    let marks = series.troubled.iter().filter(|mark| chance.contains(&mark.landing));
    let runs: Vec<_> = marks.flat_map(|mark| series.runs_beside(mark)).filter(|run| series.stumbled(run)).collect();
    let last = runs.last()?;
    Some(Flake {
        check: series.failure(last).map_or(*series.checks.last()?, |(check, _)| check),
        failures: runs.len() as u32,
        failed_on_clean_build: runs.iter().any(|run| run.is_trusted() || series.failure(run).is_none()),
        last_landing: last.landing,
        last_job: last.job,
    })
}

fn episode(
    series: &Series<'_>,
    bad: &[Mark<'_>],
    start: u32,
    is_flaky: bool,
    wishes: &mut Vec<Wish>,
) -> Option<Episode> {
    let (first, last) = (bad.first()?, bad.last()?);
    let (check, failure) = series.failure(last.run)?;
    let before = series.marks(..first.landing).rfind(Mark::is_clear);
    let confirmed_at = bad.iter().rfind(|mark| series.is_sure(mark)).map(|mark| mark.landing);
    let uploads: u32 = bad.iter().filter(|mark| mark.run.uploaded).map(|mark| mark.failures).sum();
    let is_reported = uploads >= if is_flaky { series.runs_to_believe().max(BLIPS_OF_A_FLAKE as u32) } else { 1 };
    let confirmation = series.rerun(first).filter(|_| confirmed_at.is_none() && !is_reported);
    let mut episode = Episode {
        checks: series.checks.clone(),
        check,
        failure: failure.clone(),
        job: last.run.job,
        onset: Edge { after: before.map(|mark| mark.landing), by: first.landing, finding: Finding::Doubted },
        last_bad: last.landing,
        is_believed: confirmed_at.is_some() || is_reported || (confirmation.is_none() && uploads == 0),
        confirmed_at,
        is_new: before.is_some_and(|mark| mark.seen != Seen::Passed),
        environments: None,
        may_have_ended: series.marks(last.landing..).any(|mark| mark.is_clear()),
        end: None,
    };
    if !episode.is_believed {
        wishes.extend(confirmation);
        episode.end = end(series, last, None, &mut Vec::new());
        return Some(episode);
    }
    let changed =
        bad.iter().rev().filter(|mark| mark.run.is_trusted()).find_map(|mark| Some((mark.contrary?, mark.run)));
    let mut onset_wishes = Vec::new();
    episode.environments = changed.map(|(passed, failed)| [passed.environment.clone(), failed.environment.clone()]);
    if changed.is_some() {
        episode.onset.finding = Finding::Settled;
    } else if let Some(doubt) = doubtful_pass(series, bad) {
        wishes.push(doubt);
    } else {
        episode.onset = match &before {
            Some(before) => edge::between(series, before, first, &mut onset_wishes),
            None => edge::from_start(series, start, first, &mut onset_wishes),
        };
    }
    episode.end = end(series, last, episode.environments.as_ref(), wishes);
    // A settled answer is worth improving only while the failure lasts.
    if episode.end.is_none() || episode.onset.finding != Finding::Settled {
        wishes.extend(onset_wishes);
    }
    Some(episode)
}

/// An incremental build that passes amid the failures may be stale. A whole run puts the console right too.
fn doubtful_pass(series: &Series<'_>, bad: &[Mark<'_>]) -> Option<Wish> {
    let mut passes = bad.windows(2).rev().flat_map(|pair| series.marks(pair[0].landing + 1..pair[1].landing).rev());
    let rerun = passes.find_map(|mark| series.rerun(&mark).filter(|_| mark.is_clear()))?;
    Some(Wish { only: None, ..rerun })
}

fn end(
    series: &Series<'_>,
    last: &Mark<'_>,
    environments: Option<&[Arc<str>; 2]>,
    wishes: &mut Vec<Wish>,
) -> Option<End> {
    let after = series.marks(last.landing..).find(Mark::is_clear)?;
    // A change that no fingerprint showed can be undone as quietly.
    let may_differ = environments.is_some_and(|[old, new]| old == new || after.run.environment != last.run.environment);
    let is_outdated = may_differ && after.run.finished_at <= last.since;
    let is_sure = series.first_surely_clear(after.landing..).is_some() && !is_outdated;
    if let Some(rerun) = series.rerun(&after).filter(|_| !is_sure) {
        // If the pass was a stale build's, only a whole run takes the green out of the console.
        wishes.push(Wish { only: None, ..rerun });
        return None;
    }
    let how = match after.seen {
        Seen::Skipped => Ending::Skipped,
        Seen::Absent => Ending::Removed,
        _ => Ending::Fixed,
    };
    let by_environment = after.contrary.is_some() || may_differ;
    let edge = match by_environment {
        true => Edge { after: Some(last.landing), by: after.landing, finding: Finding::Settled },
        false => edge::between(series, last, &after, wishes),
    };
    Some(End { how, edge, by_environment })
}
