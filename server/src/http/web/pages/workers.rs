//! The workers, and the queue that they draw from.

use crate::http::web::prelude::*;
use crate::overview::Fleet;

#[derive(Template)]
#[template(path = "workers.html")]
struct Workers {
    workers: Vec<WorkerInfo>,
    queues: Vec<(Links, TargetSummary)>,
    running: Vec<(Links, Job)>,
    has_many_projects: bool,
}

pub async fn page(visit: Visit, State(services): State<Services>) -> Result<Response> {
    let fleet = Fleet::read(&services.store, &services.clock).await?;
    let mut queues = Vec::new();
    let mut running = Vec::new();
    for project in services.all_branches().filter(|branch| branch.config.has_steps() && !branch.is_deleted()) {
        let Some(history) = project.repository.history() else { continue };
        for target in project.targets.keys() {
            let summary = project.overview.target_summary(&history, target, &fleet).await?;
            queues.push((Links::new(project), summary));
        }
        let filter = JobFilter { state: Some(JobState::Running), ..JobFilter::default() };
        let jobs = project.queue.list(&filter, &Paging::first(MAX_PAGE_SIZE)).await?.items;
        running.extend(jobs.into_iter().map(|job| (Links::new(project), job)));
    }
    let content =
        Workers { workers: fleet.workers, queues, running, has_many_projects: services.projects().count() > 1 };
    visit.page(None, Section::Workers, "Workers", &content)
}
