//! `portbot workers`.

use std::collections::BTreeSet;

use anyhow::Result;
use portbot_model::api::*;

use crate::cli::output;
use crate::cli::session::SessionArgs;

/// List the workers, and what each can serve
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot workers")]
pub struct Args {
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let workers = self.session.connection.client()?.workers().await?;
        let row = |worker: &WorkerInfo| {
            let offer = |offer: &Offer| match &offer.problem {
                Some(problem) => format!("not {} ({problem})", offer.target),
                None => offer.target.clone(),
            };
            let offers: BTreeSet<String> = worker.offers.iter().map(offer).collect();
            let state =
                if worker.online { "online".to_owned() } else { format!("last seen {}", output::time(worker.seen_at)) };
            let jobs: Vec<String> = worker.jobs.iter().map(i64::to_string).collect();
            [worker.name.clone(), state, jobs.join(" "), Vec::from_iter(offers).join(", ")]
        };
        Ok(match (self.session.format.json, workers.is_empty()) {
            (true, _) => output::json_lines(workers),
            (false, true) => output::line("No worker has been seen. Start one with `portbot worker`."),
            (false, false) => output::table(["WORKER", "STATE", "JOBS", "SERVES"], workers.iter().map(row)),
        }?)
    }
}
