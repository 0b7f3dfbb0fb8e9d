//! What an operator watches: whether the server is alive and ready, and its metrics.

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::access::Reader;
use super::readiness::DATABASE_TIMEOUT;
use super::services::Services;
use crate::base::{Error, Labels, Result, branch_labels};

pub fn routes() -> Router<Services> {
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).route("/metrics", get(scrape))
}

async fn ready(State(services): State<Services>) -> Result<&'static str> {
    let is_reading =
        services.all_branches().any(|project| services.readiness.waits_for(&services.store, &project.repository));
    services.readiness.check(&services.store, is_reading).await.map(|()| "ready\n")
}

async fn register_gauges(services: &Services, registry: &mut Registry) -> Result<()> {
    let mut gauge = |name: &str, help: &str| {
        let family = Family::<Labels, Gauge>::default();
        registry.register(name, help, family.clone());
        move |labels: &Labels, value: i64| _ = family.get_or_create(labels).set(value)
    };
    let queued = gauge("jobs_queued", "Jobs that wait for a worker");
    let running = gauge("jobs_running", "Jobs that a worker holds");
    let serving = gauge("target_workers", "Online workers that can serve a target");
    let lag = gauge("target_lag_commits", "Landings between a target's newest result and its tip");
    let green = gauge("target_green", "1 if a target's tip has passed");
    let owed = gauge("port_owed", "Open port tasks");
    let regressions = gauge("regressions_open", "Open regressions");
    let sync_age = gauge("sync_age_seconds", "Time since upstream was last seen");
    let leads = gauge("leading", "1 on the server that polls and bisects for a project");
    for project in services.all_branches().filter(|branch| !branch.is_deleted()) {
        let summary = project.overview.summary().await?;
        let of_project = branch_labels(project.name(), []);
        for target in &summary.targets {
            let of_target = branch_labels(project.name(), [("target", &target.name)]);
            queued(&of_target, target.queued.into());
            running(&of_target, target.running.into());
            serving(&of_target, target.workers.into());
            green(&of_target, target.green.into());
            target.lag_commits.inspect(|commits| lag(&of_target, (*commits).into()));
        }
        for port in &summary.ports {
            owed(&branch_labels(project.name(), [("port", &port.name)]), port.owed.into());
        }
        regressions(&of_project, project.regressions.open_count() as i64);
        summary.synced_at.inspect(|at| sync_age(&of_project, (services.clock.now() - at) / 1000));
        leads(&of_project, services.leader.leads(project.name()).into());
    }
    Ok(())
}

async fn scrape(_: Reader, State(services): State<Services>) -> Result<impl IntoResponse> {
    let mut registry = Registry::with_prefix("portbot");
    services.metrics.register(&mut registry);
    // The counters are most wanted just when the database is away.
    let has_gauges =
        matches!(tokio::time::timeout(DATABASE_TIMEOUT, register_gauges(&services, &mut registry)).await, Ok(Ok(())));
    let up = Gauge::<i64>::default();
    up.set(has_gauges.into());
    registry.register("database_up", "1 if the database answered this scrape", up);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(Error::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
