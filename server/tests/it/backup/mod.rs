//! Backups of a busy server, the move between engines, and the databases of earlier schemas.

mod answers;
mod project;
mod schemas;

use std::collections::BTreeSet;
use std::io::{PipeReader, Read};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use portbot_model::api::*;
use portbot_store::backup::{BackupError, Database, LogOwner, back_up, restore};
use portbot_testkit::eventually;
use tokio::task::block_in_place;

use crate::branches::{RELEASE, RELEASES, with_a_backport};
use crate::harness::*;
use answers::{answers, assert_same};
use project::{CONFIG, database, populated, restored};

on_both_engines!(
    a_backup_is_a_snapshot_whatever_is_written_meanwhile,
    a_backup_amid_writes_holds_whole_transactions,
    a_cut_off_or_damaged_backup_restores_nothing,
    a_backup_holds_every_branch,
);

const ENGINES: [Engine; 2] = [Engine::Sqlite, Engine::Postgres];

/// A backup that has taken its snapshot, and is blocked until its output is read.
struct Stalled {
    file: Vec<u8>,
    pipe: PipeReader,
    thread: std::thread::JoinHandle<()>,
}

impl Stalled {
    fn begin(database: Database) -> Self {
        let (mut pipe, output) = std::io::pipe().unwrap();
        let runtime = tokio::runtime::Handle::current();
        let thread = std::thread::spawn(move || drop(runtime.block_on(back_up(&database, output)).unwrap()));
        let mut file = vec![0];
        block_in_place(|| pipe.read_exact(&mut file)).unwrap();
        Self { file, pipe, thread }
    }

    fn finish(mut self) -> Vec<u8> {
        block_in_place(|| self.pipe.read_to_end(&mut self.file)).unwrap();
        self.thread.join().unwrap();
        self.file
    }
}

async fn backup_of(harness: &Harness) -> Vec<u8> {
    let mut file = Vec::new();
    back_up(&database(&harness.setup), &mut file).await.unwrap();
    file
}

async fn a_backup_holds_every_branch(engine: Engine) {
    let config = format!("{PORTS}{RELEASES}");
    let setup = Setup::new(engine).await;
    with_a_backport(&setup.upstream);
    let live = setup.start(&config).await;
    let claim = GiveVerdict { tasks: vec![2], action: Action::Claim, text: String::new(), commit: None };
    live.client.give_verdict(PROJECT, &claim).await.unwrap();
    let copy = restored(engine, &backup_of(&live).await, Some(&live)).await;
    let copy = Setup { repo: live.setup.repo.clone(), ..copy }.start(&config).await;
    let task = copy.client.task(2).await.unwrap().task;
    assert_eq!((&*task.branch, task.state), (RELEASE, TaskState::Claimed));
}

/// Writes to most tables: a job with its lease, log and run, and a verdict. Returns the job.
async fn write_a_round(harness: &Harness, note: &str, log_bytes: usize) -> i64 {
    let retry = Retry { commit: Some("r1".into()), targets: vec!["ia32".into()], ..Retry::default() };
    harness.client.retry(PROJECT, &retry).await.unwrap();
    let lease = harness.lease(&["ia32"]).await;
    // Random, so that it is as large in the backup.
    let mut log = vec![0; log_bytes];
    getrandom::fill(&mut log).unwrap();
    harness.client.append_log(lease.id, 0, log.into()).await.unwrap();
    project::finish(harness, &lease).await;
    let verdict = GiveVerdict { tasks: vec![1], action: Action::Note, text: note.to_owned(), commit: None };
    harness.client.give_verdict(PROJECT, &verdict).await.unwrap();
    lease.job
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lease_from_after_the_backup_cannot_end_the_one_that_gets_its_number() {
    let live = populated(Engine::Sqlite).await;
    let file = backup_of(&live).await;
    let copy = restored(Engine::Sqlite, &file, Some(&live)).await.start(CONFIG).await;
    let take = async |harness: &Harness, commit: &str| {
        let retry = Retry { commit: Some(commit.into()), targets: vec!["x87".into()], ..Retry::default() };
        harness.client.retry(PROJECT, &retry).await.unwrap();
        let request = lease_request("worker", &["x87"]);
        (harness.client.lease(&request).await.unwrap().unwrap().id, copy.client.with_lease_key(&request.key))
    };
    let (old, old_holder) = take(&live, "r1").await;
    let (new, new_holder) = take(&copy, "r2").await;
    assert_eq!(old, new);
    assert!(old_holder.heartbeat(old).await.unwrap_err().is_lease_lost());
    assert!(old_holder.finish(old, &report([])).await.unwrap_err().is_lease_lost());
    new_holder.heartbeat(new).await.unwrap();
}

async fn a_backup_is_a_snapshot_whatever_is_written_meanwhile(engine: Engine) {
    let live = populated(engine).await;
    // More than the pipe and the compressor hold, so that the backup stops halfway through its tables.
    write_a_round(&live, "before", 1 << 20).await;
    let expected = answers(&live).await;
    let stalled = Stalled::begin(database(&live.setup));
    for round in 0..10 {
        write_a_round(&live, &format!("meanwhile {round}"), 100).await;
    }
    assert!(!stalled.thread.is_finished(), "the writes were meant to meet a backup under way");
    let file = stalled.finish();
    assert!(answers(&live).await != expected);

    for engine in ENGINES {
        let copy = restored(engine, &file, Some(&live)).await.start(CONFIG).await;
        assert_same(&copy, &expected).await;
        // New rows get ids that are free.
        let newest = copy.jobs().await.last().unwrap().id;
        assert!(write_a_round(&copy, "after", 100).await > newest);
        copy.client_with("newcomer", &[Role::Read]).await.whoami().await.unwrap();
        copy.stop().await;
    }
}

async fn a_backup_amid_writes_holds_whole_transactions(engine: Engine) {
    let live = populated(engine).await;
    let rounds = AtomicUsize::new(0);
    let is_over = AtomicBool::new(false);
    let load = async {
        while !is_over.load(Ordering::Relaxed) {
            write_a_round(&live, &format!("round {}", rounds.load(Ordering::Relaxed)), 100).await;
            rounds.fetch_add(1, Ordering::Relaxed);
        }
    };
    let backups = async {
        let mut backups: Vec<(usize, Vec<u8>)> = Vec::new();
        for _ in 0..4 {
            let last = backups.last().map_or(0, |(acknowledged, _)| *acknowledged);
            let more = async || Some(rounds.load(Ordering::Relaxed)).filter(|rounds| *rounds > last);
            backups.push((eventually("more is written", more).await, backup_of(&live).await));
        }
        is_over.store(true, Ordering::Relaxed);
        backups
    };
    let ((), backups) = tokio::join!(load, backups);
    let all_events = answers::events(&live).await;
    let all_verdicts = live.client.export_verdicts(PROJECT).await.unwrap();

    for ((acknowledged, file), engine) in backups.into_iter().zip(ENGINES.into_iter().cycle()) {
        let copy = restored(engine, &file, Some(&live)).await.start(CONFIG).await;
        let verdicts = copy.client.export_verdicts(PROJECT).await.unwrap();
        assert!(all_verdicts.starts_with(&verdicts));
        assert!(verdicts.iter().filter(|verdict| verdict.text.starts_with("round")).count() >= acknowledged);
        // Events are the first table to be read and runs among the last, yet they must agree on which jobs finished.
        let events = answers::events(&copy).await;
        let kept = events.iter().zip(&all_events).take_while(|(copied, original)| copied == original);
        let finished = kept.filter(|(event, _)| event.kind == EventKind::JobFinished).map(|(event, _)| event.job);
        let done: Vec<Job> = copy.jobs().await.into_iter().filter(|job| job.run.is_some()).collect();
        assert_eq!(BTreeSet::from_iter(finished.flatten()), done.iter().map(|job| job.id).collect());
        for job in done {
            assert_eq!(copy.client.job(job.id).await.unwrap(), live.client.job(job.id).await.unwrap());
        }
        copy.stop().await;
    }
}

async fn a_cut_off_or_damaged_backup_restores_nothing(engine: Engine) {
    let file = backup_of(&populated(Engine::Sqlite).await).await;
    let setup = Setup::new(engine).await;
    std::fs::create_dir(&setup.settings.data).unwrap();
    let empty = database(&setup);
    let places = || [0, 2, 30].into_iter().chain((1..5).map(|fifth| file.len() * fifth / 5)).chain([file.len() - 1]);
    for length in places() {
        let refusal = restore(&empty, &file[..length], LogOwner::Original).await;
        assert!(matches!(refusal, Err(BackupError::CutOff)), "cut at {length}: {refusal:?}");
    }
    for place in places() {
        let mut damaged = file.clone();
        damaged[place] ^= 0x55;
        let refusal = restore(&empty, &*damaged, LogOwner::Original).await;
        let is_clear = matches!(refusal, Err(BackupError::Damaged(_) | BackupError::CutOff | BackupError::NotABackup));
        assert!(is_clear, "changed at {place}: {refusal:?}");
    }
    restore(&empty, &*file, LogOwner::Original).await.unwrap();
    assert!(matches!(restore(&empty, &*file, LogOwner::Original).await, Err(BackupError::NotEmpty)));
}
