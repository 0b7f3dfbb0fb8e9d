//! Chooses two runs of one test, and lays their output side by side.

use portbot_model::api::*;
use portbot_model::text::decode;
use portbot_model::{Outcome, Sha};
use portbot_results::compare::{MAX_LINES, side_by_side};

use super::TestHistories;
use super::timeline::{KnownTest, ResultInRun, Timeline};
use crate::base::{Error, ErrorKind, Result, in_background};
use crate::queue::find_job;
use crate::runs::is_pass;

/// Of a longer output, only the start is compared.
const MAX_OUTPUT_BYTES: u64 = 256 << 10;
/// A side is chosen among at least this many of a target's commits, since a variant may not run on each.
const NEARBY_COMMITS: usize = 64;

/// A run of the test that has output.
struct Side {
    target: String,
    variant: String,
    landing: u32,
    sha: Sha,
    mark: TestMark,
}

/// What the caller has chosen for one side of the comparison.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
struct Selection<'a> {
    target: Option<&'a str>,
    variant: Option<&'a str>,
    commit: Option<&'a str>,
}

impl Selection<'_> {
    fn unmet(self, test: &KnownTest, run: &str) -> Error {
        let part = |word, value: Option<&str>| value.map(|value| format!(" {word} {value}")).unwrap_or_default();
        let place = part("on", self.target) + &part("under", self.variant) + &part("at", self.commit);
        Error::not_found(format!("`{}` has no {run}{place}; `portbot test history` shows where it ran", test.id))
    }
}

fn named(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl TestHistories {
    pub async fn compare(&self, query: &ComparisonQuery) -> Result<Comparison> {
        let timeline = Timeline::of(self, &query.test).await?;
        let selection = |target, variant, commit| Selection {
            target: named(target),
            variant: named(variant),
            commit: named(commit),
        };
        let this_selection = selection(&query.target, &query.variant, &query.commit);
        let other_selection = selection(&query.other_target, &query.other_variant, &query.other_commit);
        let this = choose_this(&timeline, this_selection, other_selection).await?;
        let other = choose_other(&timeline, &this, other_selection).await?;
        let (this, this_text) = read_output(&timeline, this).await?;
        let (other, other_text) = read_output(&timeline, other).await?;
        let rows = in_background(move || side_by_side(&this_text, &other_text)).await?;
        let differing = rows.iter().filter(|row| row.differs).count() as u32;
        Ok(Comparison { test: timeline.test.id.clone(), this, other, differing, rows })
    }
}

/// The runs that match a selection, newest first for each target. Each target is read until `is_enough` accepts a run.
async fn candidates(
    timeline: &Timeline<'_>,
    selection: Selection<'_>,
    through: impl Fn(&str) -> u32,
    is_enough: impl Fn(&TestMark) -> bool,
) -> Result<Vec<Side>> {
    selection.target.map(|target| timeline.project.target(target)).transpose()?;
    let commit = selection.commit.map(|text| timeline.history.lookup(text)).transpose()?;
    let fits = |variant: &String, mark: &TestMark| {
        selection.variant.is_none_or(|wanted| wanted == variant) && mark.outcome != Outcome::Skip && !mark.assumed
    };
    let variants = || timeline.test.variants.iter().map(|(variant, _)| variant);
    let serves = |seen: &ResultInRun| {
        variants()
            .zip(&seen.marks)
            .any(|(variant, mark)| mark.as_ref().is_some_and(|it| fits(variant, it) && is_enough(it)))
    };
    let has_enough = |seen: &[ResultInRun]| {
        commit.is_some()
            || (seen.len().is_multiple_of(NEARBY_COMMITS) && seen.iter().rev().take(NEARBY_COMMITS).any(serves))
    };
    let mut sides = Vec::new();
    for target in timeline.project.targets.keys().filter(|name| selection.target.is_none_or(|wanted| wanted == *name)) {
        let seen = timeline.walk(target, commit.map_or(through(target), |commit| commit.landing), has_enough).await?;
        for ResultInRun { landing, sha, marks } in seen {
            if commit.is_none_or(|commit| commit.landing == landing) {
                let marks = variants().zip(marks).filter_map(|(variant, mark)| Some((variant.clone(), mark?)));
                let marks = marks.filter(|(variant, mark)| fits(variant, mark));
                sides.extend(marks.map(|(variant, mark)| Side { target: target.clone(), variant, landing, sha, mark }));
            }
        }
    }
    Ok(sides)
}

/// The worst of the targets' newest results.
async fn choose_this(timeline: &Timeline<'_>, selection: Selection<'_>, other: Selection<'_>) -> Result<Side> {
    let mut sides = candidates(timeline, selection, |_| u32::MAX, |_| true).await?;
    let mut seen = std::collections::HashSet::new();
    sides.retain(|side| seen.insert((side.target.clone(), side.variant.clone())));
    let rank = |side: &Side| {
        let is_not_other = other.target != Some(&side.target) && other.variant != Some(&side.variant);
        (is_not_other, side.mark.outcome.severity(), side.landing)
    };
    sides.into_iter().rev().max_by_key(rank).ok_or_else(|| selection.unmet(&timeline.test, "run"))
}

/// The run to compare `this` with. By default a failure is compared with a pass: that of the port it follows at the
/// same commit, or else its own last one.
async fn choose_other(timeline: &Timeline<'_>, this: &Side, selection: Selection<'_>) -> Result<Side> {
    let project = timeline.project;
    let own = project.target(&this.target)?;
    let port = own.plan.target.port.as_ref().and_then(|port| project.config.ports.get(port));
    let is_followed = |target: &str| {
        let other = project.targets[target].plan.target.port.as_ref();
        port.zip(other).is_some_and(|(port, other)| port.follows.contains(other))
    };
    let wants_pass = selection == Selection::default() && !is_pass(this.mark.outcome);
    let through = |target: &str| if project.targets[target].fork == own.fork { this.landing } else { u32::MAX };
    let sides = candidates(timeline, selection, through, |mark| !wants_pass || is_pass(mark.outcome)).await?;
    let rank = |side: &Side| {
        let alike = (side.variant == this.variant, side.sha == this.sha, side.target == this.target);
        // If only a variant is named, the same target is preferred.
        let stays = selection.variant.is_some() && side.target == this.target;
        (wants_pass && is_pass(side.mark.outcome), stays, alike, is_followed(&side.target), side.landing)
    };
    let others = sides.into_iter().filter(|side| (side.mark.job, &side.variant) != (this.mark.job, &this.variant));
    others.rev().max_by_key(rank).ok_or_else(|| selection.unmet(&timeline.test, "other run"))
}

/// The test's part of the log, or else the message in its report.
async fn read_output(timeline: &Timeline<'_>, side: Side) -> Result<(ComparedOutput, String)> {
    let Side { target, variant, sha, mark: TestMark { job, outcome, detail, .. }, .. } = side;
    let results = timeline.owner.store.runs().results(&find_job(&timeline.owner.store, job).await?).await?;
    let number = timeline.test.variants.iter().find(|(name, _)| *name == variant).map(|(_, number)| *number);
    let (text, cut) = match number.and_then(|number| results.row(number)).and_then(|row| row.log) {
        Some(LogSpan { start, end }) => {
            let stop = end.min(start.saturating_add(MAX_OUTPUT_BYTES));
            match timeline.owner.logs.read(job, &LogRange { start: Some(start), end: Some(stop), lease: None }).await {
                Ok((bytes, _)) => (decode(&bytes).into_owned(), stop < end),
                Err(error) if error.kind == ErrorKind::LogDeleted => (detail, false),
                Err(error) => return Err(error),
            }
        }
        None => (detail, false),
    };
    let cut = cut || text.lines().nth(MAX_LINES).is_some();
    let commit = timeline.history.info(sha).ok_or_else(|| Error::internal("a landed commit is not in the history"))?;
    Ok((ComparedOutput { target, variant, commit, job, outcome, truncated: cut }, text))
}
