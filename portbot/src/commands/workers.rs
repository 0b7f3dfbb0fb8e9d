//! `portbot workers`.

use std::collections::BTreeSet;

use anyhow::Result;
use portbot_model::api::*;

use crate::cli::output;
use crate::cli::session::SessionArgs;
use crate::cli::wording::numbered;

/// List the workers, with the job that each is running and the targets that it serves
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
                Some(problem) => format!("{} unavailable ({problem})", offer.target),
                None => offer.target.clone(),
            };
            let offers: BTreeSet<String> = worker.offers.iter().map(offer).collect();
            let state =
                if worker.online { "online".to_owned() } else { format!("last seen {}", output::time(worker.seen_at)) };
            [worker.name.clone(), state, numbered("job", &worker.jobs), Vec::from_iter(offers).join(", ")]
        };
        Ok(match (self.session.format.json, workers.is_empty()) {
            (true, _) => output::json_lines(workers),
            (false, true) => output::line("No worker has been seen. Start one with `portbot worker`."),
            (false, false) => output::table(["WORKER", "STATE", "RUNNING", "TARGETS"], workers.iter().map(row)),
        }?)
    }
}
