//! What each target does not test: the rules of its lists, and the gaps that no list explains.

use crate::web::chart::Chart;
use crate::web::prelude::*;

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
    State(app): State<App>,
    Path(project): Path<String>,
    Filter(filter): Filter<DisabledFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let project = app.project(&project)?;
    let rules = views::disabled::rules(&app, project, &filter, &paging).await?;
    let tip = project.require_history()?.tip(None).time;
    let with_trend = |summary: DisabledSummary| {
        let mut points: Vec<_> = summary.trend.iter().map(|point| (point.at, point.rules.into())).collect();
        points.extend(points.last().filter(|(at, _)| *at < tip).map(|(_, rules)| (tip, *rules)));
        (summary, Chart::new("Rules in force", "rule", &points))
    };
    let summaries = views::disabled::summaries(&app, project).await?.into_iter();
    let summaries = summaries.filter(|summary| filter.target.as_ref().is_none_or(|target| *target == summary.target));
    let content = Rules {
        visit: &visit,
        links: Links::new(project),
        targets: project.targets.keys().collect(),
        summaries: summaries.map(with_trend).collect(),
        rules,
    };
    visit.page(Some(project), Section::Disabled, "Disabled tests", &content)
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
    State(app): State<App>,
    Path(project): Path<String>,
    Filter(filter): Filter<GapFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let project = app.project(&project)?;
    let gaps = views::disabled::gaps(&app, project, &filter, &paging).await?;
    let content = Gaps { visit: &visit, links: Links::new(project), targets: project.targets.keys().collect(), gaps };
    visit.page(Some(project), Section::Disabled, "Tests not run", &content)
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
    State(app): State<App>,
    Path(project): Path<String>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let project = app.project(&project)?;
    let warnings = views::disabled::warnings(&app, project, &paging).await?;
    let content = Warnings { visit: &visit, links: Links::new(project), warnings };
    visit.page(Some(project), Section::Disabled, "Warnings about the lists", &content)
}
