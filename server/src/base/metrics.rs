//! This process's Prometheus counters.

use std::time::Duration;

use portbot_model::Status;
use portbot_model::api::Ending;
use portbot_model::config::split_branch_key;
use portbot_store::JobRow;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub type Labels = Vec<(&'static str, String)>;

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}

/// Names a branch by its key in the store. The default branch has no `branch` label.
pub fn branch_labels<const N: usize>(key: &str, more: [(&'static str, &str); N]) -> Labels {
    let (project, branch) = split_branch_key(key);
    let branch = branch.map(|branch| ("branch", branch.replace('"', "\\\"")));
    labels([("project", project)]).into_iter().chain(branch).chain(labels(more)).collect()
}

pub struct Metrics {
    requests: Family<Labels, Counter>,
    request_seconds: Family<Labels, Histogram>,
    runs: Family<Labels, Counter>,
    results: Counter,
    leases_ended: Family<Labels, Counter>,
    pub landings_read: Counter,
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
            landings_read: Counter::default(),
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
        let labels = branch_labels(&job.project, [("target", &job.target), ("status", status.as_str())]);
        self.runs.get_or_create(&labels).inc();
        self.results.inc_by(results.into());
    }

    pub fn count_ending(&self, ending: Ending) {
        self.leases_ended.get_or_create(&labels([("ending", ending.as_str())])).inc();
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register("http_request_duration_seconds", "Time until an answer began", self.request_seconds.clone());
        registry.register("runs", "Runs recorded", self.runs.clone());
        registry.register("results", "Test results recorded", self.results.clone());
        registry.register("leases_ended", "Leases that have ended", self.leases_ended.clone());
        registry.register("landings_read", "Landings read from git into a ledger", self.landings_read.clone());
        registry.register("log_bytes", "Bytes of log received from workers", self.log_bytes.clone());
        registry.register(
            "log_store_failures",
            "Rounds in which logs could not be moved or deleted",
            self.log_failures.clone(),
        );
        registry.register("reload_failed", "1 if the last reload was refused", self.reload_failed.clone());
    }
}
