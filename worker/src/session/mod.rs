//! Talks to the server. Each slot asks which targets are wanted, offers those that work here, and takes a lease.

mod attempt;
mod calls;
mod retry;
mod shards;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::{join_all, try_join_all};
use portbot_client::Client;
use portbot_model::api::{Lease, LeaseRequest, Offer, WORKER_PROTOCOL, WantedTarget};
use portbot_model::text::{one_line, suggest};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use attempt::{Attempt, SHUTDOWN_TIMEOUT, release};
use retry::retry;

use crate::job::Runner;
use crate::options::{Options, Shutdown};

/// How long one request waits for a job, and so how soon an idle worker learns of a new target.
const POLL: Duration = Duration::from_secs(5);
/// How long to cache the list of wanted targets, so that short jobs do not each ask for it.
const WANTED_LIFETIME: Duration = Duration::from_secs(2);
/// The shortest pause between polls, for a server that answers at once because it is shutting down.
const SHORTEST_IDLE: Duration = Duration::from_millis(250);
const CLEARING_PERIOD: Duration = Duration::from_secs(3600);

/// Serves jobs until it is shut down, or the server refuses the worker for good.
pub async fn run(client: Client, options: Options, shutdown: Shutdown) -> Result<()> {
    let runner = Arc::new(Runner::open(&options)?);
    let stopping = shutdown.abort.child_token();
    let service = Service { client, options, runner, shutdown, stopping, known: Mutex::default() };
    let slots = if service.options.once { 1 } else { service.options.slots };
    let slots = join_all((0..slots).map(|slot| service.serve(slot)));
    let drain = async {
        service.shutdown.drain.cancelled().await;
        service.stopping.cancel();
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = drain => never,
        never = service.clear_old_trees() => match never {},
        results = slots => results.into_iter().collect(),
    }
}

struct Service {
    client: Client,
    options: Options,
    runner: Arc<Runner>,
    shutdown: Shutdown,
    /// Cancelled when no more jobs should be taken: on a drain, an abort, or an error in any slot.
    stopping: CancellationToken,
    known: Mutex<Offers>,
}

/// The targets that the server last wanted, and the offers that the slots last made.
#[derive(Default)]
struct Offers {
    wanted: Vec<WantedTarget>,
    fetched_at: Option<Instant>,
    offers: Vec<Offer>,
}

impl Service {
    async fn serve(&self, slot: usize) -> Result<()> {
        let _stop_other_slots = self.stopping.drop_guard_ref();
        while !self.stopping.is_cancelled() {
            let asked = Instant::now();
            match self.take_lease().await? {
                Some((lease, client)) => {
                    let attempt = Attempt { client: &client, runner: &self.runner, lease: Arc::new(lease), slot };
                    attempt.run(&self.shutdown.abort).await;
                }
                None => {
                    _ = self
                        .stopping
                        .run_until_cancelled(tokio::time::sleep_until((asked + SHORTEST_IDLE).into()))
                        .await;
                }
            }
            if self.options.once {
                break;
            }
        }
        Ok(())
    }

    async fn clear_old_trees(&self) -> std::convert::Infallible {
        loop {
            let runner = self.runner.clone();
            let keep = self.options.keep_trees;
            _ = tokio::task::spawn_blocking(move || runner.clear_trees_older_than(keep)).await;
            tokio::time::sleep(keep.min(CLEARING_PERIOD)).await;
        }
    }

    /// Also gives the client for the calls on that lease.
    async fn take_lease(&self) -> Result<Option<(Lease, Client)>> {
        let Some(offers) = self.offers().await? else { return Ok(None) };
        let mut key = [0; 16];
        getrandom::fill(&mut key).context("cannot get random bytes")?;
        let wait = if offers.is_empty() { SHORTEST_IDLE } else { POLL };
        let mut request = LeaseRequest {
            protocol: WORKER_PROTOCOL,
            worker: self.options.name.clone(),
            key: hex::encode(key),
            offers,
            wait_ms: wait.as_millis() as u32,
        };
        let client = self.client.with_lease_key(&request.key);
        let ask = retry("ask for a job", || self.client.lease(&request));
        if let Some(answer) = self.stopping.run_until_cancelled(ask).await {
            self.runner.workdir.note_contact();
            return Ok(answer?.map(|lease| (lease, client)));
        }
        // The server may have granted a lease just as the request was cancelled. Ask again with the same key, and
        // release it so that its job need not wait for it to expire.
        request.wait_ms = 0;
        request.offers.retain(|offer| offer.problem.is_some());
        if let Ok(Ok(Some(lease))) = tokio::time::timeout(SHUTDOWN_TIMEOUT, self.client.lease(&request)).await {
            release(&client, &lease).await;
        }
        Ok(None)
    }

    /// `None` if the worker is shutting down.
    async fn offers(&self) -> Result<Option<Vec<Offer>>> {
        let mut known = self.known.lock().await;
        if known.wanted.is_empty() || known.fetched_at.is_none_or(|at| at.elapsed() > WANTED_LIFETIME) {
            let ask = retry("ask which targets are wanted", || self.client.wanted_targets());
            let Some(wanted) = self.stopping.run_until_cancelled(ask).await.transpose()? else { return Ok(None) };
            known.wanted = self.choose(wanted, known.fetched_at.is_none());
            known.fetched_at = Some(Instant::now());
        }
        let checks = known.wanted.iter().cloned().map(|wanted| {
            let runner = self.runner.clone();
            let stopping = self.stopping.clone();
            tokio::task::spawn_blocking(move || {
                let problem = runner.health(&wanted, &stopping)?.problem;
                Some(Offer { project: wanted.project, target: wanted.target.name, problem })
            })
        });
        let Some(offers) = try_join_all(checks).await?.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        for Offer { project, target, problem } in offers.iter().filter(|offer| !known.offers.contains(offer)) {
            match problem {
                Some(problem) => tracing::warn!("cannot serve {target} for {project}: {problem}"),
                None => tracing::info!("serving {target} for {project}"),
            }
        }
        known.offers.clone_from(&offers);
        Ok(Some(offers))
    }

    /// Applies the operator's choice of targets.
    fn choose(&self, mut wanted: Vec<WantedTarget>, warn: bool) -> Vec<WantedTarget> {
        let chosen = &self.options.targets;
        let names: Vec<&str> = wanted.iter().map(|wanted| wanted.target.name.as_str()).collect();
        for unknown in chosen.iter().filter(|name| warn && !names.iter().any(|known| known.eq_ignore_ascii_case(name)))
        {
            tracing::warn!("no project has the target `{}`; {}", one_line(unknown), suggest(unknown, names.clone()));
        }
        wanted.retain(|it| chosen.is_empty() || chosen.iter().any(|name| name.eq_ignore_ascii_case(&it.target.name)));
        wanted
    }
}
