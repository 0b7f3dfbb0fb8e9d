//! `portbot scan`: prints the ledger.

use anyhow::{Result, bail};
use portbot_ledger::{Entry, Ledger};
use portbot_model::LedgerState;
use portbot_model::text::count;

use crate::cli::config_file::{ConfigSource, port_named};
use crate::cli::ledger::{heading, origin_name, read_ledger};
use crate::cli::output::{self, Format};

const EXAMPLES: &str = "\
Examples:
  portbot scan --repo ~/v8 --preset v8
  portbot scan --port x87
  portbot scan --port x87 --state open --json";

/// List what each port owes, from git alone
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Read this local repository [default: the project's]
    #[arg(long, value_name = "PATH")]
    repo: Option<String>,
    /// Read history up to this revision [default: the project's branch]
    #[arg(long)]
    rev: Option<String>,
    /// List this port's entries, oldest first
    #[arg(long)]
    port: Option<String>,
    /// List the entries in this state: open, ported, or moot (no port is needed) [default: open; with --json, all]
    #[arg(long)]
    state: Option<LedgerState>,
    /// List the port commits whose messages cite an unknown or ambiguous origin
    #[arg(long, conflicts_with_all = ["port", "state"])]
    problems: bool,
    #[command(flatten)]
    config: ConfigSource,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut config = self.config.load()?;
        config.project.repo = self.repo.clone().unwrap_or(config.project.repo);
        config.project.branch = self.rev.clone().unwrap_or(config.project.branch);
        let mut ports: Vec<&str> = config.ports.keys().map(String::as_str).collect();
        if ports.is_empty() {
            bail!("the configuration has no [ports.NAME] table; add one, or let `portbot init` find the backends");
        }
        if let Some(wanted) = &self.port {
            ports = vec![port_named(&config, wanted)?];
        }
        let ledger = read_ledger(&config)?;
        let state = self.state.or((!self.format.json).then_some(LedgerState::Open));
        let entries = ports.iter().flat_map(|port| ledger.entries(port));
        let entries = entries.filter(|entry| state.is_none_or(|state| entry.state == state));
        match (self.format.json, self.problems) {
            (true, true) => Ok(output::json_lines(ledger.problems())?),
            (true, false) => Ok(output::json_lines(entries)?),
            (false, true) => print_problems(&ledger),
            (false, false) if self.port.is_some() || self.state.is_some() => print_entries(&ledger, entries.collect()),
            (false, false) => print_summary(&ledger, &ports),
        }
    }
}

fn print_summary(ledger: &Ledger, ports: &[&str]) -> Result<()> {
    let row = |port: &&str| {
        let with = |state| ledger.entries(port).filter(move |entry| entry.state == state);
        let [open, ported, moot] =
            [LedgerState::Open, LedgerState::Ported, LedgerState::Moot].map(|state| with(state).count().to_string());
        let oldest = with(LedgerState::Open).next().map(|entry| heading(ledger, entry));
        [(*port).to_owned(), open, ported, moot, oldest.unwrap_or_default()]
    };
    output::table(["PORT", "OPEN", "PORTED", "NOT NEEDED", "OLDEST DEBT"], ports.iter().map(row))?;
    output::line(format!(
        "\nRead {}. Add --port NAME to list what a port owes.",
        count(ledger.commits().len(), "commit")
    ))?;
    match ledger.problems().count() {
        0 => Ok(()),
        problems => Ok(output::line(format!("Add --problems to see {}.", count(problems, "unclear reference")))?),
    }
}

fn print_entries(ledger: &Ledger, entries: Vec<&Entry>) -> Result<()> {
    if entries.is_empty() {
        return Ok(output::line("No entry matches.")?);
    }
    let row = |entry: &Entry| {
        let open = ledger.entries(&entry.port).filter(|it| it.state == LedgerState::Open).map(|it| it.origin);
        let blocker =
            (entry.state == LedgerState::Open).then(|| ledger.blocked_by(&entry.port, entry.origin, open).pop());
        let blocker = blocker.flatten().and_then(|origin| ledger.entry(&entry.port, origin));
        let after = blocker.map(|blocker| format!(" Port {} first.", origin_name(ledger, blocker)));
        let hint = entry.suggested.first().filter(|_| entry.state != LedgerState::Ported);
        let hint = hint.map(|commit| format!(" Commit {} may have ported it.", commit.short()));
        let why = format!("{}{}{}", entry.reason, after.unwrap_or_default(), hint.unwrap_or_default());
        [entry.port.clone(), heading(ledger, entry), entry.confidence.to_string(), why]
    };
    Ok(output::table(["PORT", "ORIGIN", "CONFIDENCE", "WHY"], entries.into_iter().map(row))?)
}

fn print_problems(ledger: &Ledger) -> Result<()> {
    if ledger.problems().next().is_none() {
        return Ok(output::line("Every reference in a port commit's message names one commit.")?);
    }
    let rows =
        ledger.problems().map(|problem| [problem.commit.short(), problem.kind.to_string(), problem.detail.clone()]);
    Ok(output::table(["COMMIT", "PROBLEM", "DETAIL"], rows)?)
}
