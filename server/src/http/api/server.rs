//! The server itself: its configuration and its queue.

use axum::extract::State;
use portbot_model::api::{JobState, QueueDepth, QueueFilter, Reloaded};
use portbot_model::text::suggest;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::auth::Caller;
use crate::base::{Error, Result};
use crate::http::access::Admin;
use crate::http::extract::{Json, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(reload)).routes(routes!(get_queue))
}

/// Read the configuration again
///
/// If it has a mistake, the answer says where, and the old one stays in force. Each server reloads on its own.
#[utoipa::path(post, path = "/reload", tag = "projects", security(("token" = ["admin"])), responses((status = OK, body = Reloaded)))]
async fn reload(_: Admin, State(services): State<Services>) -> Result<Json<Reloaded>> {
    services.reloader.reload().await.map(Json)
}

/// Count the jobs that want a worker
#[utoipa::path(get, path = "/queue", tag = "workers", security((), ("token" = ["read"]), ("token" = ["worker"])),
    params(QueueFilter), responses((status = OK, body = QueueDepth)))]
async fn get_queue(
    caller: Caller,
    State(services): State<Services>,
    Query(filter): Query<QueueFilter>,
) -> Result<Json<QueueDepth>> {
    caller.require_reader_or_worker()?;
    let mut projects = match (&filter.project, &filter.branch) {
        (Some(name), None) => services.branches(services.branch(name, None)?.name()).collect(),
        (Some(name), Some(branch)) => vec![services.branch(name, Some(branch))?],
        (None, None) => services.all_branches().collect(),
        (None, Some(_)) => return Err(Error::invalid("`branch` needs `project`")),
    };
    projects.retain(|branch| !branch.is_deleted());
    let named: Vec<&str> = filter.target.iter().flat_map(|list| list.split(',')).map(str::trim).collect();
    if let Some(unknown) = named.iter().find(|name| projects.iter().all(|project| project.target(name).is_err())) {
        let known = projects.iter().flat_map(|project| project.targets.keys()).map(String::as_str);
        let hint = suggest(unknown, known);
        return Err(Error::not_found(format!("there is no target `{unknown}`; {hint}")));
    }
    let mut depth = QueueDepth::default();
    for count in services.store.read().await?.unfinished_jobs().await? {
        // Jobs of a target that has left the configuration are never handed out.
        let is_served = projects.iter().any(|it| it.name() == count.project && it.target(&count.target).is_ok());
        if is_served && (named.is_empty() || named.contains(&count.target.as_str())) {
            *if count.state == JobState::Queued { &mut depth.queued } else { &mut depth.running } += count.jobs;
            depth.unfinished += count.jobs;
        }
    }
    Ok(Json(depth))
}
