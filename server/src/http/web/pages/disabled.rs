//! What each target does not test: the rules of its lists, and the gaps that no list explains.

use crate::http::web::chart::Chart;
use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "disabled.html")]
struct Rules<'a> {
    visit: &'a Visit,
    links: Links,
    targets: Vec<&'a String>,
    summaries: Vec<(DisabledSummary, Option<Chart>)>,
    rules: Page<DisabledRule>,
}

pub async fn rules(
    visit: Visit,
    PathProject(project): PathProject,
    Filter(filter): Filter<DisabledFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let rules = project.disabled.rules(&filter, &paging).await?;
    let tip = project.repository.require_history()?.tip(None).time;
    let with_trend = |summary: DisabledSummary| {
        let mut points: Vec<_> = summary.trend.iter().map(|point| (point.at, point.rules.into())).collect();
        points.extend(points.last().filter(|(at, _)| *at < tip).map(|(_, rules)| (tip, *rules)));
        (summary, Chart::new("Rules in force", "rule", &points))
    };
    let summaries = project.disabled.summaries().await?.into_iter();
    let summaries = summaries.filter(|summary| filter.target.as_ref().is_none_or(|target| *target == summary.target));
    let content = Rules {
        visit: &visit,
        links: Links::new(&project),
        targets: project.targets.keys().collect(),
        summaries: summaries.map(with_trend).collect(),
        rules,
    };
    visit.page(Some(&project), Section::Disabled, "Disabled tests", &content)
}

#[derive(Template)]
#[template(path = "gaps.html")]
struct Gaps<'a> {
    visit: &'a Visit,
    links: Links,
    targets: Vec<&'a String>,
    gaps: Page<TestGap>,
}

pub async fn gaps(
    visit: Visit,
    PathProject(project): PathProject,
    Filter(filter): Filter<GapFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let gaps = project.disabled.gaps(&filter, &paging).await?;
    let content = Gaps { visit: &visit, links: Links::new(&project), targets: project.targets.keys().collect(), gaps };
    visit.page(Some(&project), Section::Disabled, "Tests not run", &content)
}

#[derive(Template)]
#[template(path = "list_warnings.html")]
struct Warnings<'a> {
    visit: &'a Visit,
    links: Links,
    warnings: Page<ListWarning>,
}

pub async fn warnings(
    visit: Visit,
    PathProject(project): PathProject,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let warnings = project.disabled.warnings(&paging).await?;
    let content = Warnings { visit: &visit, links: Links::new(&project), warnings };
    visit.page(Some(&project), Section::Disabled, "Warnings about the lists", &content)
}
