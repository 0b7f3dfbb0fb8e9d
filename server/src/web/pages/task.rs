//! One task: the porter's workbench.

use crate::web::prelude::*;

#[derive(Template)]
#[template(path = "task.html")]
struct TaskPage<'a> {
    visit: &'a Visit,
    links: Links,
    detail: &'a TaskDetail,
    task: &'a Task,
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
    let detail = views::tasks::detail(&app, id).await?;
    let project = app.project(&detail.task.project)?;
    let content = TaskPage { visit: &visit, links: Links::new(project), detail: &detail, task: &detail.task };
    visit.page(Some(project), Section::Tasks, &format!("Task {id}: {}", detail.task.title), &content)
}
