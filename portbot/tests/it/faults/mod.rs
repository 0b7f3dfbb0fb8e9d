//! The seeded fault run: real servers and workers build a growing history while things break around them.
//!
//! `docs/testing.md` describes it, and `scripts/test-faults` runs its long form.

mod audit;
mod fleet;
mod inject;
mod node;
mod postgres;
mod progress;
mod proxy;
mod rng;
mod upstream;
mod verdicts;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use fleet::Fleet;
use inject::Injector;
use progress::Progress;
use rng::Rng;
use upstream::Upstream;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Engine {
    Sqlite,
    Postgres,
}

/// The run goes on until it has reached both counts, and has had each kind of fault.
struct Scale {
    jobs: u32,
    faults: u32,
}

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not `{text}`"));
    std::env::var(name).map_or(default, parse)
}

#[test]
fn nothing_is_lost_on_sqlite() {
    run(Engine::Sqlite);
}

#[test]
fn nothing_is_lost_on_postgres() {
    run(Engine::Postgres);
}

/// A panic makes every process print its log, so this repeats the message at the end, where CI keeps it.
fn run(engine: Engine) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| runtime.block_on(inject_and_audit(engine)))) {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        panic!("the fault run on {engine:?} failed: {}", message.unwrap_or("see above"));
    }
}

async fn inject_and_audit(engine: Engine) {
    let seed = setting("PORTBOT_FAULT_SEED", 1);
    let scale = Scale { jobs: setting("PORTBOT_FAULT_JOBS", 24), faults: setting("PORTBOT_FAULT_COUNT", 0) };
    println!("{engine:?}: PORTBOT_FAULT_SEED={seed} draws these faults again");
    let began = Instant::now();
    let mut rng = Rng::new(seed);
    let user = crate::user::User::new();
    let upstream = Upstream::new(&user, &scale, &mut rng);
    let fleet = Fleet::start(&user, engine, &scale, &mut rng).await;
    let progress = Progress::default();
    let injector = Injector::new(&fleet, &upstream, &progress, &scale);
    let on_workers = rng.split();
    let on_servers = rng.split();
    let faults = async {
        tokio::join!(injector.disrupt_workers(on_workers), injector.disrupt_servers(on_servers));
        progress.end_faults();
    };
    let ((), (), verdicts) =
        tokio::join!(faults, progress.feed(&fleet, &upstream), verdicts::give(&fleet, &progress, rng.split()));
    let findings = audit::check(&fleet, &upstream, &verdicts).await;
    println!("{engine:?}, seed {seed}, {} s\n{}{findings}", began.elapsed().as_secs(), injector.tally());
}
