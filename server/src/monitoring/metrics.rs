//! Prometheus metrics. Counters are of this process. Gauges are read at each scrape, and agree between servers.

use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use portbot_model::Status;
use portbot_model::api::Ending;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::access::Reader;
use crate::store::JobRow;
use crate::{App, Error, Result, now, views};

type Labels = Vec<(&'static str, String)>;

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}

pub struct Metrics {
    requests: Family<Labels, Counter>,
    request_seconds: Family<Labels, Histogram>,
    runs: Family<Labels, Counter>,
    results: Counter,
    leases_ended: Family<Labels, Counter>,
    pub log_bytes: Counter,
    pub log_failures: Counter,
    pub reload_failed: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            request_seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))),
            runs: Family::default(),
            results: Counter::default(),
            leases_ended: Family::default(),
            log_bytes: Counter::default(),
            log_failures: Counter::default(),
            reload_failed: Gauge::default(),
        }
    }
}

impl Metrics {
    pub fn count_request(&self, method: &str, route: &str, status: u16, took: Duration) {
        self.requests
            .get_or_create(&labels([("method", method), ("route", route), ("status", &status.to_string())]))
            .inc();
        self.request_seconds.get_or_create(&labels([("route", route)])).observe(took.as_secs_f64());
    }

    pub fn count_run(&self, job: &JobRow, status: Status, results: u32) {
        let labels = labels([("project", &job.project), ("target", &job.target), ("status", status.as_str())]);
        self.runs.get_or_create(&labels).inc();
        self.results.inc_by(results.into());
    }

    pub fn count_ending(&self, ending: Ending) {
        self.leases_ended.get_or_create(&labels([("ending", ending.as_str())])).inc();
    }

    fn register(&self, registry: &mut Registry) {
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register("http_request_duration_seconds", "Time until an answer began", self.request_seconds.clone());
        registry.register("runs", "Runs recorded", self.runs.clone());
        registry.register("results", "Test results recorded", self.results.clone());
        registry.register("leases_ended", "Leases that have ended", self.leases_ended.clone());
        registry.register("log_bytes", "Bytes of log received from workers", self.log_bytes.clone());
        registry.register(
            "log_store_failures",
            "Rounds in which logs could not be moved or deleted",
            self.log_failures.clone(),
        );
        registry.register("reload_failed", "1 if the last reload was refused", self.reload_failed.clone());
    }
}

async fn register_gauges(app: &App, registry: &mut Registry) -> Result<()> {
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
    for project in app.projects() {
        let (summary, of_project) =
            (views::projects::summary(app, project).await?, labels([("project", project.name())]));
        for target in &summary.targets {
            let of_target = labels([("project", project.name()), ("target", &target.name)]);
            queued(&of_target, target.queued.into());
            running(&of_target, target.running.into());
            serving(&of_target, target.workers.into());
            green(&of_target, target.green.into());
            target.lag_commits.inspect(|commits| lag(&of_target, (*commits).into()));
        }
        for port in &summary.ports {
            owed(&labels([("project", project.name()), ("port", &port.name)]), port.owed.into());
        }
        let report = project.regressions.latest();
        regressions(&of_project, report.regressions.iter().filter(|it| it.regression.state.is_open()).count() as i64);
        summary.synced_at.inspect(|at| sync_age(&of_project, (now() - at) / 1000));
        leads(&of_project, app.duties.leads(project.name()).into());
    }
    Ok(())
}

pub async fn scrape(_: Reader, State(app): State<App>) -> Result<impl IntoResponse> {
    let mut registry = Registry::with_prefix("portbot");
    app.metrics.register(&mut registry);
    // The counters are most wanted just when the database is away.
    let has_gauges = matches!(
        tokio::time::timeout(super::readiness::DATABASE_TIMEOUT, register_gauges(&app, &mut registry)).await,
        Ok(Ok(()))
    );
    let up = Gauge::<i64>::default();
    up.set(has_gauges.into());
    registry.register("database_up", "1 if the database answered this scrape", up);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(Error::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
