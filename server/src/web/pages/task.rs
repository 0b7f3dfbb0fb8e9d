//! One task: the porter's workbench.

use super::regressions::Report;
use crate::slow::{Partial, Patience};
use crate::web::diff::Diff;
use crate::web::prelude::*;

#[derive(Template)]
#[template(path = "task.html")]
struct TaskPage<'a> {
    visit: &'a Visit,
    links: Links,
    detail: &'a TaskDetail,
    task: &'a Task,
    bench: Option<Partial<Workbench>>,
    /// Those that are put down to a port task.
    regressions: Vec<Regression>,
    /// A regression task's own.
    report: Option<Report<'a>>,
    /// What a `re-enable` task would take out.
    rule: Option<DisabledRule>,
}

impl TaskPage<'_> {
    /// What a moment on the timeline says, after its actor if it has one.
    fn deed<'m>(&self, moment: &'m Moment) -> &'m str {
        match moment.what.parse() {
            Ok(Action::File) => "filed it",
            Ok(Action::Claim) => "claimed it",
            Ok(Action::Release) => "released it",
            Ok(Action::Note) => "noted",
            Ok(Action::Waive) => "waived it",
            Ok(Action::Link) => "linked it to",
            Ok(Action::Reopen) => "reopened it",
            Ok(Action::Review) => "sent it for review",
            Ok(Action::Blame) => "blamed",
            Err(_) => &moment.what,
        }
    }
}

pub async fn page(visit: Visit, State(app): State<App>, Path(id): Path<i64>) -> Result<Response> {
    let patience = Patience::of_page();
    let detail = views::tasks::detail(&app, id).await?;
    let (task, project) = (&detail.task, app.project(&detail.task.project)?);
    let own = RegressionFilter { task: Some(id), ..RegressionFilter::default() };
    let mut regressions = views::regressions::list(&app, project, &own, &Paging::default()).await?.items;
    let links = Links::new(project);
    let (mut bench, mut report, mut rule) = (None, None, None);
    match task.kind {
        TaskKind::Port => bench = Some(views::workbench::workbench(&app, id, patience).await?),
        TaskKind::Regression => {
            report = regressions.pop().map(|regression| Report { visit: &visit, links: links.clone(), regression });
        }
        TaskKind::ReEnable => rule = views::disabled::for_task(&app, project, id).await?,
    }
    let content = TaskPage { visit: &visit, links, detail: &detail, task, bench, regressions, report, rule };
    visit.page(Some(project), Section::Tasks, &format!("Task {id}: {}", task.title), &content)
}
