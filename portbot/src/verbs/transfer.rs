//! Reads an export of verdicts, and sends it to the server.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use portbot_model::api::VerdictRecord;
use portbot_model::text::{count, decode};

use crate::output;
use crate::session::Session;

const MAX_EXPORT_BYTES: u64 = 200 << 20;

pub async fn import(session: &Session, file: &Path) -> Result<()> {
    let name = file.display();
    let input: Box<dyn Read> = match file == Path::new("-") {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(file).with_context(|| format!("cannot read {name}"))?),
    };
    let mut bytes = Vec::new();
    input.take(MAX_EXPORT_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_EXPORT_BYTES,
        "{name} is over 200 MiB; split it between lines, and import each part"
    );
    let text = decode(&bytes);
    let records: Vec<VerdictRecord> = (serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>())
        .with_context(|| format!("{name} is not as `portbot task export` writes it, so nothing was imported"))?;
    let imported =
        session.client.import_verdicts(&session.project, &records).await.with_context(|| name.to_string())?;
    Ok(match session.json {
        true => output::json_lines([imported]),
        false => output::line(format!(
            "Added {}; the server had {} already.",
            count(imported.added, "verdict"),
            imported.known
        )),
    }?)
}
