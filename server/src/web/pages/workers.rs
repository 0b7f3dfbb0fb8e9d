//! The workers, and the queue that they draw from.

use crate::views::projects::Fleet;
use crate::web::prelude::*;

#[derive(Template)]
#[template(path = "workers.html")]
struct Workers {
    workers: Vec<WorkerInfo>,
    queues: Vec<(Links, TargetSummary)>,
    running: Vec<Job>,
    has_many_projects: bool,
}

pub async fn page(visit: Visit, State(app): State<App>) -> Result<Response> {
    let fleet = Fleet::read(&app).await?;
    let (mut queues, mut running) = (Vec::new(), Vec::new());
    for project in app.projects().filter(|project| project.config.has_steps()) {
        let Some(history) = project.history() else { continue };
        for target in project.targets.keys() {
            let summary = views::projects::target_summary(&app, project, &history, target, &fleet).await?;
            queues.push((Links::new(project), summary));
        }
        let filter = JobFilter { state: Some(JobState::Running), ..JobFilter::default() };
        running.extend(views::jobs::list(&app, project, &filter, &Paging::first(MAX_PAGE_SIZE)).await?.items);
    }
    let content = Workers { workers: fleet.workers, queues, running, has_many_projects: app.projects().count() > 1 };
    visit.page(None, Section::Workers, "Workers", &content)
}
