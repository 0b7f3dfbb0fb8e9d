//! Reads an export of verdicts, and sends it to the server.

use std::path::Path;

use anyhow::{Context, Result};
use portbot_model::api::VerdictRecord;
use portbot_model::text::{count, decode};

use crate::cli::session::Session;
use crate::cli::{input, output};

const MAX_EXPORT_BYTES: usize = 200 << 20;

pub async fn run(session: &Session, file: &Path) -> Result<()> {
    let name = file.display();
    let bytes = input::read(file, MAX_EXPORT_BYTES)?;
    let text = decode(&bytes);
    let records: Vec<VerdictRecord> = (serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>())
        .with_context(|| format!("{name} is not as `portbot task export` writes it, so nothing was imported"))?;
    let imported =
        session.client.import_verdicts(&session.project, &records).await.with_context(|| name.to_string())?;
    Ok(match session.json {
        true => output::json_lines([imported]),
        false => output::line(format!(
            "Added {}; the server had {} already.",
            count(imported.added, "action"),
            imported.known
        )),
    }?)
}
