//! Shows what the running jobs of `portbot run` are doing.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;
use portbot_client::Client;
use portbot_model::api::{Job, Progress};
use portbot_model::text::{one_line, span};

const PERIOD: Duration = Duration::from_millis(500);
/// Without a terminal, a step gets a line once it has run for this long, and then one each minute.
const FIRST_LINE_MS: i64 = 3000;
const LINE_PERIOD: Duration = Duration::from_secs(60);

/// Shows them below `bar`. If that is hidden, it prints lines on standard error, unless it is `quiet`.
pub async fn show(client: &Client, bar: &ProgressBar, quiet: bool) -> Result<Infallible> {
    if quiet && bar.is_hidden() {
        return std::future::pending().await;
    }
    let mut printed = HashMap::<(i64, String), Instant>::new();
    loop {
        tokio::time::sleep(PERIOD).await;
        let mut lines = String::new();
        for id in client.workers().await?.into_iter().flat_map(|worker| worker.jobs) {
            let detail = client.job(id).await?;
            let Some(progress) = detail.progress else { continue };
            let line = describe(&detail.job, &progress);
            let key = (id, progress.step);
            let is_due = printed.get(&key).is_none_or(|at| at.elapsed() >= LINE_PERIOD);
            if bar.is_hidden() && is_due && progress.elapsed_ms >= FIRST_LINE_MS {
                anstream::eprintln!("{line}");
                printed.insert(key, Instant::now());
            }
            lines.extend(["\n", &line]);
        }
        bar.set_message(lines);
    }
}

fn describe(job: &Job, Progress { step, elapsed_ms, tests, time_left }: &Progress) -> String {
    let step = format!("{} {}: {step}, for {}", job.commit.hash.short(), job.target, span(*elapsed_ms));
    let left = time_left.map(|left| format!("time left: {left}")).unwrap_or_default();
    let parts = [step, tests.current(), tests.tally(), left];
    one_line(&Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; "))
}
