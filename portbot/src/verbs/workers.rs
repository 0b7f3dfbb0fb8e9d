//! `portbot workers`.

use std::collections::BTreeSet;

use anyhow::Result;
use portbot_model::api::*;

use crate::output;
use crate::session::SessionArgs;

pub async fn run(args: &SessionArgs) -> Result<()> {
    let workers = args.connection.client()?.workers().await?;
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
    Ok(match (args.format.json, workers.is_empty()) {
        (true, _) => output::json_lines(workers),
        (false, true) => output::line("No worker has been seen. Start one with `portbot worker`."),
        (false, false) => output::table(["WORKER", "STATE", "JOBS", "SERVES"], workers.iter().map(row)),
    }?)
}
