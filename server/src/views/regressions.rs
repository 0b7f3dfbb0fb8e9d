//! Regressions, since when each target has been broken, and flaky tests.

use std::cmp::Reverse;

use portbot_model::api::*;

use super::{Words, page_by_offset};
use crate::history::to_info;
use crate::project::Project;
use crate::regressions::{Filed, Report, name_of};
use crate::{App, Error, Result};

/// The open ones oldest first, and then the others newest first.
pub async fn list(
    app: &App,
    project: &Project,
    filter: &RegressionFilter,
    paging: &Paging,
) -> Result<Page<Regression>> {
    project.check_target(filter.target.as_deref())?;
    let report = project.regressions.current().await;
    let names = if filter.q.is_some() { app.store.test_names(project.name()).await? } else { Default::default() };
    let words = Words::new(&filter.q);
    let mentions = |filed: &&Filed| {
        let mut tests = filed.checks().filter_map(|number| names.key(number));
        words.are_in(&filed.regression.title) || tests.any(|test| words.are_in(&test.id()))
    };
    let wanted = (report.regressions.iter())
        .filter(mentions)
        .map(|filed| &filed.regression)
        .filter(|it| it.state.is_open() || filter.all == Some(true) || filter.task.is_some())
        .filter(|it| filter.task.is_none() || [it.task, it.port_task].contains(&filter.task))
        .filter(|it| filter.target.as_ref().is_none_or(|target| *target == it.target))
        .filter(|it| filter.only_here != Some(true) || it.only_here == Some(true));
    let Page { items, next } = page_by_offset(wanted, paging)?;
    Ok(Page { items: items.into_iter().cloned().collect(), next })
}

/// The regression that has a task number, or that holds the failure which an id names.
pub async fn find<'a>(app: &App, project: &Project, report: &'a Report, id: &str) -> Result<&'a Filed> {
    let mut all = report.regressions.iter();
    let numbers: Vec<Option<i64>> = id.trim().split('-').map(|number| number.parse().ok()).collect();
    let found = match numbers[..] {
        [Some(task)] => all.find(|filed| [filed.regression.task, filed.regression.port_task].contains(&Some(task))),
        [Some(job), Some(check)] => {
            let job = app.store.read().await?.job(job).await?.filter(|job| job.project == project.name());
            job.and_then(|job| {
                let holding =
                    all.filter(|filed| filed.regression.target == job.target && filed.holds(check, job.landing));
                holding.min_by_key(|filed| (filed.regression.id != id, filed.landings().count()))
            })
        }
        _ => None,
    };
    let unknown = || format!("{} has no regression `{id}`; `portbot regressions --all` shows them", project.name());
    found.ok_or_else(|| Error::not_found(unknown()))
}

pub async fn detail(app: &App, project: &Project, id: &str) -> Result<Regression> {
    let report = project.regressions.current().await;
    Ok(find(app, project, &report, id).await?.regression.clone())
}

/// The targets that have a regression which is believed and still fails.
pub fn broken(project: &Project) -> Vec<BrokenTarget> {
    let report = project.regressions.latest();
    let broken = |target: &String| {
        let all = report.regressions.iter().map(|filed| &filed.regression).filter(|it| it.target == *target);
        let open: Vec<&Regression> =
            all.filter(|it| matches!(it.state, RegressionState::Bisecting | RegressionState::Broken)).collect();
        let oldest = open.first()?;
        Some(BrokenTarget {
            target: target.clone(),
            since: oldest.culprit.as_ref().unwrap_or(&oldest.first_bad).clone(),
            regression: oldest.id.clone(),
            open_regressions: open.len() as u32,
            builds: !open.iter().any(|it| it.test_count == 0 && it.kind != RegressionKind::Incomplete),
        })
    };
    project.targets.keys().filter_map(broken).collect()
}

/// Those that failed most often come first.
pub async fn flaky(app: &App, project: &Project, filter: &FlakyFilter, paging: &Paging) -> Result<Page<FlakyTest>> {
    project.check_target(filter.target.as_deref())?;
    let (history, report) = (project.require_history()?, project.regressions.current().await);
    let names = app.store.test_names(project.name()).await?;
    let words = Words::new(&filter.q);
    let mut flakes: Vec<_> = (report.targets.iter())
        .filter(|(target, _)| filter.target.as_ref().is_none_or(|wanted| wanted == *target))
        .flat_map(|(target, (_, analysis))| analysis.flakes.iter().map(move |flake| (target, flake)))
        .filter(|(_, flake)| words.is_empty() || words.are_in(&name_of(&names, flake.check).0))
        .collect();
    flakes.sort_by_key(|(_, flake)| Reverse(flake.failures));
    let Page { items, next } = page_by_offset(flakes, paging)?;
    let items = items.into_iter().filter_map(|(target, flake)| {
        let runs = report.runs_of(target, flake.check).max(flake.failures);
        let (test, variant) = name_of(&names, flake.check);
        Some(FlakyTest {
            test,
            variant: variant.to_owned(),
            target: target.clone(),
            failures: flake.failures,
            runs,
            rate: f64::from(flake.failures) / f64::from(runs),
            failed_on_clean_build: flake.failed_on_clean_build,
            last_commit: to_info(history.landing(project.targets[target].fork.as_deref(), flake.last_landing)?),
            last_job: flake.last_job,
        })
    });
    Ok(Page { items: items.collect(), next })
}
