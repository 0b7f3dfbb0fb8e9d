//! Holds one lease while its job runs: heartbeats, the progress, the log and the report.

use std::fs::File;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use portbot_client::Client;
use portbot_model::Status;
use portbot_model::api::{Lease, MAX_LOG_CHUNK_BYTES, ProgressReport, RunReport};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::calls::Calls;
use super::retry::retry;
use super::shards::ShardCalls;
use crate::checkout::Source;
use crate::job::{Job, Runner};
use crate::log::Log;

/// The longest that output waits before it is sent.
const LOG_PERIOD: Duration = Duration::from_millis(200);
/// How many times to resend a log from its start, if the server has lost part of it.
const LOG_RESTARTS: u32 = 3;
/// How many times to repeat a call to a server that is up, after a transient error other than a 500.
const OTHER_FAILURES: u32 = 100;
/// A refused heartbeat is how a worker hears that its job was cancelled or pre-empted.
const LONGEST_HEARTBEAT_PERIOD: Duration = Duration::from_secs(2);
/// The least time between two reports of progress in one step, and the most that one may delay the log.
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);
/// How long a call may delay the worker's shutdown.
pub const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Attempt<'a> {
    pub client: &'a Client,
    pub runner: &'a Arc<Runner>,
    pub lease: Arc<Lease>,
    pub slot: usize,
}

impl Attempt<'_> {
    /// Returns once the server has the report, the lease is lost, or `abort` has ended the job's processes.
    pub async fn run(&self, abort: &CancellationToken) {
        let Lease { job, project, commit, plan, purpose, .. } = &*self.lease;
        tracing::info!("job {job}: {project} {} on {} ({purpose})", commit.short(), plan.target.name);
        let stop = abort.child_token();
        // The job's thread would outlive this future if it were dropped.
        let _stop_on_drop = stop.drop_guard_ref();
        let reported = tokio::select! {
            reported = self.work(&stop) => reported,
            never = self.send_heartbeats(&stop) => match never {},
        };
        if !reported && abort.is_cancelled() {
            release(self.client, &self.lease).await;
        }
    }

    /// Runs the job. Returns whether it got as far as reporting to the server.
    async fn work(&self, stop: &CancellationToken) -> bool {
        let report = match Log::new(&self.runner.workdir.path).map(Arc::new) {
            Ok(log) => {
                let ended = CancellationToken::new();
                let job = async {
                    let _end_on_drop = ended.drop_guard_ref();
                    self.run_job(log.clone(), stop.clone()).await
                };
                tokio::join!(job, stop.run_until_cancelled(self.send_log(&log, &ended, stop))).0
            }
            Err(error) => {
                Some(RunReport::infra(format!("cannot write to {}: {error}", self.runner.workdir.path.display())))
            }
        };
        let Some(report) = report else { return false };
        stop.run_until_cancelled(self.finish(&report)).await.is_some()
    }

    async fn run_job(&self, log: Arc<Log>, abort: CancellationToken) -> Option<RunReport> {
        let runner = self.runner.clone();
        let lease = self.lease.clone();
        let slot = self.slot;
        let source = self.source(&abort);
        let client = self.client.clone();
        let runtime = Handle::current();
        let run = move || {
            let calls = Calls { client: &client, lease: lease.id };
            let outage = OnceLock::new();
            let upload = |name: &str, file: &File, size: u64| {
                let sent = runtime.block_on(abort.run_until_cancelled(calls.send_artifact(name, file, size, &outage)));
                sent.unwrap_or_else(|| Err("the job was aborted".to_owned()))
            };
            let (lease, source, log, abort) = (&*lease, &source, &*log, &abort);
            let shards = ShardCalls { calls, runtime: &runtime, abort };
            runner.run(&Job {
                lease,
                source,
                slot,
                log,
                abort,
                upload: Some(&upload),
                shards: Some(&shards),
                repro: None,
            })
        };
        tokio::task::spawn_blocking(run)
            .await
            .unwrap_or_else(|error| Some(RunReport::infra(format!("the worker failed: {error}"))))
    }

    fn source(&self, abort: &CancellationToken) -> Source {
        let client = self.client.clone();
        let lease = self.lease.id;
        let runtime = Handle::current();
        let abort = abort.clone();
        let is_up =
            move || matches!(runtime.block_on(abort.run_until_cancelled(client.heartbeat(lease))), Some(Ok(())));
        Source {
            url: self.client.source_url(&self.lease.project),
            token: self.client.token().map(str::to_owned),
            is_up: Box::new(is_up),
        }
    }

    async fn send_heartbeats(&self, stop: &CancellationToken) -> std::convert::Infallible {
        let period = self.lease.ttl.0 / 4;
        loop {
            sleep(period.min(LONGEST_HEARTBEAT_PERIOD)).await;
            // Time out each heartbeat, so that one hung connection cannot use up the lease.
            let beat = timeout(period * 2, retry("send a heartbeat", || self.client.heartbeat(self.lease.id))).await;
            match beat {
                Ok(Ok(())) => self.runner.workdir.note_contact(),
                Ok(Err(error)) => {
                    self.give_up(&error, stop);
                    return std::future::pending().await;
                }
                Err(_) => {}
            }
        }
    }

    fn give_up(&self, error: &portbot_client::Error, stop: &CancellationToken) {
        tracing::warn!("job {}: giving up: {error}", self.lease.job);
        stop.cancel();
    }

    /// Sends the log as it grows, until the job has `ended` and the server has all of it.
    async fn send_log(&self, log: &Log, ended: &CancellationToken, stop: &CancellationToken) {
        let mut sent = 0;
        let mut restarts = 0;
        let mut told = None;
        loop {
            if log.end() - sent < MAX_LOG_CHUNK_BYTES as u64 {
                ended.run_until_cancelled(sleep(LOG_PERIOD)).await;
            }
            let has_ended = ended.is_cancelled();
            let chunk = log.read(sent, MAX_LOG_CHUNK_BYTES).map(Bytes::from);
            // First, so that the server never has the output of a step that it has not heard of.
            if let Some(progress) = log.progress.report().filter(|_| !has_ended) {
                self.send_progress(progress, &mut told).await;
            }
            let chunk = match chunk {
                Ok(chunk) if chunk.is_empty() && has_ended => return,
                Ok(chunk) if chunk.is_empty() => continue,
                Ok(chunk) => chunk,
                Err(error) => return tracing::warn!("job {}: cannot read its log: {error}", self.lease.job),
            };
            let send = || self.client.append_log(self.lease.id, sent, chunk.clone());
            match self.calls().deliver("send a log", OTHER_FAILURES, send).await {
                Ok(()) => sent += chunk.len() as u64,
                Err(error) if error.is_lease_lost() => return self.give_up(&error, stop),
                Err(error) if !error.is_transient() && restarts < LOG_RESTARTS => {
                    sent = 0;
                    restarts += 1;
                }
                // Carry on: the result is useful even without its log.
                Err(error) => return tracing::warn!("job {}: the server refused its log: {error}", self.lease.job),
            }
        }
    }

    /// `told` is what the server has, and since when. After a failure, the next call sends it again.
    async fn send_progress(&self, now: ProgressReport, told: &mut Option<(ProgressReport, Instant)>) {
        let is_known = told.as_ref().is_some_and(|(then, at)| {
            let is_same_step = (&then.step, then.clean) == (&now.step, now.clean);
            is_same_step && (then.tests == now.tests || at.elapsed() < PROGRESS_PERIOD)
        });
        if !is_known
            && let Ok(Ok(())) = timeout(PROGRESS_PERIOD, self.client.record_progress(self.lease.id, &now)).await
        {
            *told = Some((now, Instant::now()));
        }
    }

    fn calls(&self) -> Calls<'_> {
        Calls { client: self.client, lease: self.lease.id }
    }

    /// If the server rejects the report, sends an infra report with the reason. If that fails too, the lease expires.
    async fn finish(&self, report: &RunReport) {
        let send = async |report: &RunReport| {
            self.calls().deliver("report a job", OTHER_FAILURES, || self.client.finish(self.lease.id, report)).await
        };
        let job = self.lease.job;
        match send(report).await {
            Ok(()) if report.status == Status::Infra => tracing::warn!("job {job}: infra: {}", report.reason),
            Ok(()) => tracing::info!("job {job}: {}", report.status),
            Err(error) => {
                tracing::warn!("job {job}: the server refused the report: {error}");
                if !error.is_lease_lost() {
                    _ = send(&RunReport::infra(format!("the server refused the report: {error}"))).await;
                }
            }
        }
    }
}

/// Gives a job back. If the call fails, the lease just expires.
pub async fn release(client: &Client, lease: &Lease) {
    _ = timeout(SHUTDOWN_TIMEOUT, client.release(lease.id)).await;
}
