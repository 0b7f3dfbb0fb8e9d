//! The faults. One series hits the workers and another the servers and the database, so two faults often overlap.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use portbot_model::api::{Attempt, Ending};
use portbot_testkit::{eventually, within};
use rustix::process::Signal;
use tokio::time::sleep;

use super::Scale;
use super::fleet::{Fleet, Worker};
use super::progress::Progress;
use super::proxy::{Line, Proxy};
use super::rng::Rng;
use super::upstream::Upstream;

/// A fault that has no effect is repeated, and is not counted.
const TRIES: usize = 10;
/// How long a full disk may take to be noticed. SQLite first uses up the room in its write-ahead log.
const LONGEST_FULL_DISK: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    KillWorker,
    PauseWorker,
    CutWorkerOff,
    FillWorkerDisk,
    KillServer,
    CutServersOff,
    LoseReplies,
    FillDatabaseDisk,
    RestartPostgres,
    CutPostgresOff,
    LosePostgresReplies,
}

const ON_WORKERS: &[Kind] = &[Kind::KillWorker, Kind::PauseWorker, Kind::CutWorkerOff, Kind::FillWorkerDisk];
const ON_SERVERS: &[Kind] = &[Kind::KillServer, Kind::CutServersOff, Kind::LoseReplies, Kind::FillDatabaseDisk];
const ON_POSTGRES: &[Kind] = &[Kind::RestartPostgres, Kind::CutPostgresOff, Kind::LosePostgresReplies];

#[derive(Debug, Clone, Copy)]
struct Fault {
    kind: Kind,
    /// Picks the victim, or the way to stop it.
    choice: usize,
    /// How long it lasts once it has taken effect.
    length: Duration,
}

pub struct Injector<'a> {
    fleet: &'a Fleet,
    upstream: &'a Upstream<'a>,
    progress: &'a Progress,
    scale: &'a Scale,
    counts: RefCell<BTreeMap<Kind, u32>>,
}

impl<'a> Injector<'a> {
    pub fn new(fleet: &'a Fleet, upstream: &'a Upstream<'a>, progress: &'a Progress, scale: &'a Scale) -> Self {
        Self { fleet, upstream, progress, scale, counts: RefCell::default() }
    }

    pub async fn disrupt_workers(&self, rng: Rng) {
        self.series(ON_WORKERS.to_vec(), rng).await;
    }

    pub async fn disrupt_servers(&self, rng: Rng) {
        self.series([ON_SERVERS, if self.fleet.postgres.is_some() { ON_POSTGRES } else { &[] }].concat(), rng).await;
    }

    pub fn tally(&self) -> String {
        format!("{} faults: {:?}\n", self.total(), self.counts.borrow())
    }

    fn total(&self) -> u32 {
        self.counts.borrow().values().sum()
    }

    /// Spreads the faults over the jobs. Back to back, they would leave a slow machine no time for work.
    fn is_due(&self) -> bool {
        let Scale { jobs, faults } = *self.scale;
        u64::from(self.upstream.jobs()) * u64::from(faults) >= u64::from(self.total().min(faults)) * u64::from(jobs)
    }

    /// Shuffles the kinds, so that every round has each once.
    async fn series(&self, mut kinds: Vec<Kind>, mut rng: Rng) {
        for round in 0.. {
            rng.shuffle(&mut kinds);
            for &kind in &kinds {
                if round > 0 && self.total() >= self.scale.faults && self.upstream.has_had(self.scale) {
                    return;
                }
                let fault = Fault { kind, choice: rng.below(6), length: rng.millis(100..1500) };
                eventually("the work keeps pace with the faults", async || self.is_due().then_some(())).await;
                sleep(rng.millis(0..500)).await;
                self.inject_until_it_hits(fault).await;
                *self.counts.borrow_mut().entry(kind).or_default() += 1;
            }
        }
    }

    async fn inject_until_it_hits(&self, fault: Fault) {
        for _ in 0..TRIES {
            let at = jiff::Timestamp::now();
            let began = Instant::now();
            let took_effect = self.inject(fault).await;
            println!("{at:.3} {fault:?} took {:.1?}{}", began.elapsed(), if took_effect { "" } else { ", and missed" });
            if took_effect {
                return;
            }
        }
        panic!("{fault:?} never took effect");
    }

    /// Injects a fault and undoes it. Returns whether it had an effect.
    async fn inject(&self, Fault { kind, choice, length }: Fault) -> bool {
        let fleet = self.fleet;
        if kind == Kind::FillWorkerDisk {
            return self.fill_worker_disk(length).await;
        }
        let (before, after) = fleet.workers.split_at(choice % fleet.workers.len());
        let worker = self.first_busy(after.iter().chain(before).collect()).await;
        let server = &fleet.servers[choice % fleet.servers.len()];
        let to_servers = || fleet.workers.iter().map(|worker| &worker.link).chain([&fleet.client_link]).collect();
        match kind {
            Kind::KillWorker => {
                worker.node.end(Signal::KILL);
                let held = fleet.jobs_held_by(worker).await;
                sleep(length).await;
                worker.start();
                !held.is_empty()
            }
            Kind::PauseWorker => {
                worker.node.signal(Signal::STOP);
                let has_expired = self.wait_out_leases(worker, length).await;
                worker.node.signal(Signal::CONT);
                has_expired
            }
            Kind::CutWorkerOff => {
                worker.link.isolate(true);
                let has_expired = self.wait_out_leases(worker, length).await;
                worker.link.isolate(false);
                has_expired
            }
            Kind::KillServer => {
                fleet.kill_server(server);
                sleep(length).await;
                server.node.start(&[]);
                fleet.take_into_service(server).await;
                true
            }
            Kind::CutServersOff => disrupt(to_servers(), Line::Cut, length * 3).await,
            Kind::LoseReplies => disrupt(to_servers(), Line::Losing(2), length).await,
            Kind::FillDatabaseDisk => self.fill_database_disk(length).await,
            Kind::RestartPostgres => {
                let postgres = fleet.postgres.as_ref().unwrap();
                // An orderly stop, or one that needs crash recovery.
                postgres.stop([Signal::INT, Signal::QUIT][choice % 2]);
                sleep(length).await;
                postgres.start();
                postgres.recover().await;
                true
            }
            Kind::CutPostgresOff => disrupt(server.link.iter().collect(), Line::Cut, length * 3).await,
            Kind::LosePostgresReplies => disrupt(server.link.iter().collect(), Line::Losing(12), length).await,
            Kind::FillWorkerDisk => unreachable!("it has a victim of its own"),
        }
    }

    /// Waits until a worker is running a job, so that a fault has something to hit.
    async fn first_busy(&self, candidates: Vec<&'a Worker>) -> &'a Worker {
        eventually("a worker holds a job, and none is on its last attempt", async || {
            let known = self.fleet.ask("a server lists the workers", async |client| client.workers().await.ok()).await;
            let is_busy = |worker: &&Worker| known.iter().any(|it| it.name == worker.name() && !it.jobs.is_empty());
            candidates.iter().copied().find(is_busy).filter(|_| !self.progress.is_a_job_on_its_last_attempt())
        })
        .await
    }

    /// Says whether a silent worker lost a job that it will still want to report on.
    async fn wait_out_leases(&self, worker: &Worker, length: Duration) -> bool {
        let fleet = self.fleet;
        let mut has_expired = false;
        let held = fleet.jobs_held_by(worker).await;
        let have_ended = async || fleet.jobs_held_by(worker).await.iter().all(|job| !held.contains(job)).then_some(());
        eventually("a silent worker's leases end", have_ended).await;
        for &job in &held {
            let attempts = fleet.ask("a server shows a job", async |client| client.job(job).await.ok()).await.attempts;
            let is_lost =
                |attempt: &Attempt| attempt.worker == worker.name() && attempt.ending == Some(Ending::Expired);
            has_expired |= attempts.iter().any(is_lost);
        }
        sleep(length).await;
        has_expired
    }

    async fn fill_worker_disk(&self, length: Duration) -> bool {
        let fleet = self.fleet;
        let worker = &self.fleet.workers[0];
        // Restart it, or it would refuse jobs for half a minute after the last full disk.
        if fleet.is_set_aside(worker).await {
            worker.node.end(Signal::KILL);
            worker.start();
        }
        self.first_busy(vec![worker]).await;
        let is_noticed = within(LONGEST_FULL_DISK, async || {
            fleet.worker_disk.fill();
            fleet.is_set_aside(worker).await.then_some(())
        });
        let is_noticed = is_noticed.await.is_some();
        sleep(length).await;
        fleet.worker_disk.free();
        is_noticed
    }

    async fn fill_database_disk(&self, length: Duration) -> bool {
        let fleet = self.fleet;
        let nodes = fleet.servers.iter().map(|server| &server.node).chain(fleet.postgres.iter().map(|it| &it.node));
        let logs: Vec<_> = nodes.map(|node| (node, node.log_length())).collect();
        let is_refusal = |log: String| {
            log.contains("database or disk is full") || log.contains("could not ") && log.contains("No space left")
        };
        let has_refused = within(LONGEST_FULL_DISK, async || {
            fleet.database_disk.fill();
            logs.iter().any(|(node, start)| is_refusal(node.log_from(*start))).then_some(())
        });
        let has_refused = has_refused.await.is_some();
        sleep(length).await;
        fleet.database_disk.free();
        if let Some(postgres) = &fleet.postgres {
            postgres.recover().await;
        }
        has_refused
    }
}

/// Says whether any message was held up or lost.
async fn disrupt(links: Vec<&Proxy>, line: Line, length: Duration) -> bool {
    let disrupted = || links.iter().map(|link| link.disrupted()).sum::<u32>();
    let before = disrupted();
    links.iter().for_each(|link| link.set(line));
    let has_disrupted = within(Duration::from_secs(5), async || (disrupted() > before).then_some(())).await.is_some();
    sleep(length).await;
    links.iter().for_each(|link| link.set(Line::Healthy));
    has_disrupted
}
