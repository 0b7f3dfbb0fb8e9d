//! Follows the events of a run, and lands commits so that the workers are never idle.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use portbot_client::Client;
use portbot_model::api::{Event, EventKind, Page};
use portbot_store::MAX_ATTEMPTS;

use super::fleet::Fleet;
use super::upstream::{PROJECT, Upstream};

/// With fewer jobs queued than this, more commits land.
const SHORTEST_QUEUE: u32 = 16;
const COMMITS_AT_ONCE: u32 = 8;

#[derive(Default)]
pub struct Progress {
    /// By unfinished job.
    lost_attempts: RefCell<HashMap<i64, i64>>,
    faults_have_ended: Cell<bool>,
}

pub fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

pub async fn events_after(http: &reqwest::Client, server: &Client, id: i64) -> Option<Vec<Event>> {
    let request = http.get(format!("{}/api/v1/events?limit=1000&after={id}", server.server()));
    Some(request.send().await.ok()?.json::<Page<Event>>().await.ok()?.items)
}

impl Progress {
    pub fn end_faults(&self) {
        self.faults_have_ended.set(true);
    }

    pub fn have_faults_ended(&self) -> bool {
        self.faults_have_ended.get()
    }

    /// A job that loses its last attempt too is meant to end as `infra`, so new faults wait for it.
    pub fn is_a_job_on_its_last_attempt(&self) -> bool {
        self.lost_attempts.borrow().values().any(|lost| *lost >= MAX_ATTEMPTS - 1)
    }

    /// Runs until the faults end.
    pub async fn feed(&self, fleet: &Fleet, upstream: &Upstream<'_>) {
        let http = http();
        let mut last = 0;
        while !self.have_faults_ended() {
            for event in
                fleet.ask("a server lists events", async |client| events_after(&http, client, last).await).await
            {
                last = event.id;
                match (event.kind, event.job) {
                    (EventKind::JobsQueued, Some(job)) => *self.lost_attempts.borrow_mut().entry(job).or_default() += 1,
                    (EventKind::JobFinished, Some(job)) => drop(self.lost_attempts.borrow_mut().remove(&job)),
                    _ => {}
                }
            }
            let project =
                fleet.ask("a server shows the queue", async |client| client.project(PROJECT).await.ok()).await;
            let is_read = project.tip.is_some_and(|tip| tip.landing == upstream.landed());
            let is_short = project.targets.iter().map(|target| target.queued).sum::<u32>() < SHORTEST_QUEUE;
            // New commits go first, and could keep a last attempt waiting for ever.
            if is_read && is_short && !self.is_a_job_on_its_last_attempt() {
                upstream.land(COMMITS_AT_ONCE);
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}
