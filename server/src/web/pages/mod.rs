//! The pages, and their addresses.

mod commit;
mod console;
mod job;
mod overview;
mod queue;
mod task;
mod tasks;

use super::prelude::*;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(overview::front))
        .route("/p/{project}", get(overview::project))
        .route("/p/{project}/console", get(console::page))
        .route("/p/{project}/commits/{commit}", get(commit::page))
        .route("/p/{project}/problems", get(commit::problems))
        .route("/p/{project}/ports/{port}", get(tasks::port))
        .route("/p/{project}/tasks", get(tasks::all))
        .route("/p/{project}/jobs", get(queue::jobs))
        .route("/tasks/{task}", get(task::page))
        .route("/jobs/{job}", get(job::page))
        .route("/jobs/{job}/lines", get(job::lines))
        .route("/workers", get(queue::workers))
}
