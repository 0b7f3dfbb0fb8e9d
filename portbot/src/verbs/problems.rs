//! `portbot problems`.

use anyhow::Result;

use crate::output;
use crate::session::SessionArgs;

pub async fn run(args: &SessionArgs) -> Result<()> {
    let session = args.open().await?;
    let problems = session.client.reference_problems(&session.project).await?;
    Ok(match (session.json, problems.is_empty()) {
        (true, _) => output::json_lines(problems),
        (false, true) => output::line("Every reference resolves."),
        (false, false) => {
            output::table(["COMMIT", "PROBLEM"], problems.into_iter().map(|found| [found.commit.label(), found.detail]))
        }
    }?)
}
