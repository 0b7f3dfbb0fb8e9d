//! `portbot init`: writes a first configuration, with what it would find open.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use portbot_ledger::{Backend, Ledger, discover_backends};
use portbot_model::LedgerState;
use portbot_model::config::Config;
use portbot_model::text::{count, one_line};
use serde_json::json;

use crate::cli::config_file::DEFAULT_PATH;
use crate::cli::ledger::{heading, open_repo, read_ledger};
use crate::cli::output::{self, Format};

const EXAMPLES: &str = "\
Examples:
  portbot init
  portbot init --repo ../myjit --rev main --output myjit.toml";

/// How many of a port's newest debts the file shows.
const PREVIEWED: usize = 3;

const CLOSING: &str = r#"
# To build and test each commit as well, name the targets and the commands:
#
# [targets.ppc64]
#
# [build]
# run = "make CC=\"$CC\" -j$JOBS"
#
# [[tests]]
# name = "unit"
# run = "$EMULATOR ./tests"
"#;

/// Find a repository's backends and write a portbot.toml for it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Look at this local repository
    #[arg(long, value_name = "PATH", default_value = ".")]
    repo: String,
    /// Follow this branch or revision [default: the one that is checked out]
    #[arg(long)]
    rev: Option<String>,
    /// Write this file, which must not exist yet
    #[arg(long, short, value_name = "FILE", default_value = DEFAULT_PATH)]
    output: PathBuf,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let shown = self.output.display();
        if self.output.exists() {
            bail!("{shown} exists already; move it away, or name another file with --output");
        }
        let repo = open_repo(&self.repo)?;
        let branch = self.rev.clone().or_else(|| repo.current_branch()).unwrap_or_else(|| "HEAD".to_owned());
        let backends = discover_backends(&repo, repo.resolve(&branch)?)?;
        let location = Path::new(&self.repo).canonicalize()?;
        let mut config = Config::default();
        config.project.name = project_name(&location);
        config.project.repo = location.display().to_string();
        config.project.branch = branch;
        config.ports = backends.iter().map(|backend| (backend.name.clone(), backend.port.clone())).collect();
        let ledger = read_ledger(&config)?;
        if std::path::absolute(&self.output)?.parent().and_then(|folder| folder.canonicalize().ok()) == Some(location) {
            config.project.repo = ".".to_owned();
        }
        let text = render(&config, &backends, &ledger);
        File::create_new(&self.output)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {shown}"))?;

        if backends.is_empty() {
            output::warn(format!("the file names show no backends; describe your ports in {shown}"));
        }
        let open = |backend: &Backend| open_debts(&ledger, backend).len();
        if self.format.json {
            let line = |backend: &Backend| json!({ "port": backend.name, "files": backend.port.files, "follows": backend.port.follows, "open": open(backend) });
            return Ok(output::json_lines(backends.iter().map(line))?);
        }
        let row = |backend: &Backend| {
            [
                backend.name.clone(),
                backend.files.to_string(),
                backend.port.follows.join(", "),
                open(backend).to_string(),
            ]
        };
        if !backends.is_empty() {
            output::table(["PORT", "FILES", "FOLLOWS", "OPEN"], backends.iter().map(row))?;
        }
        Ok(output::line(format!("\nWrote {shown}. Check who follows whom, then run `portbot scan`."))?)
    }
}

/// The name of the repository's folder, reduced to the characters that a project's name allows.
fn project_name(location: &Path) -> String {
    let folders = location.iter().rev().map(|folder| folder.to_string_lossy().trim_end_matches(".git").to_lowercase());
    let mut names =
        folders.map(|folder| folder.replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned());
    names.find(|name| (1..=64).contains(&name.len())).unwrap_or_else(|| "project".to_owned())
}

fn open_debts(ledger: &Ledger, backend: &Backend) -> Vec<String> {
    let open = ledger.entries(&backend.name).filter(|entry| entry.state == LedgerState::Open);
    open.map(|entry| one_line(&heading(ledger, entry))).collect()
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list(key: &str, items: &[String]) -> String {
    let items: Vec<String> = items.iter().map(|item| quoted(item)).collect();
    match items.join(", ") {
        line if line.is_empty() => line,
        line if line.len() <= 100 => format!("{key} = [{line}]\n"),
        _ => format!("{key} = [\n    {},\n]\n", items.join(",\n    ")),
    }
}

fn render(config: &Config, backends: &[Backend], ledger: &Ledger) -> String {
    let [name, repo, branch] =
        [&config.project.name, &config.project.repo, &config.project.branch].map(|text| quoted(text));
    let mut text = format!(
        "# Written by `portbot init`. The ports, and who follows whom, are guesses from the history: check them.\n\n\
         [project]\nname = {name}\nrepo = {repo}\nbranch = {branch}\n"
    );
    if let Some(tip) = ledger.commits().last() {
        text += &format!(
            "# baseline = \"{}\"  # the server then hides the debts from before this commit\n",
            tip.sha.short()
        );
    }
    for backend in backends {
        let open = open_debts(ledger, backend);
        text += &format!("\n# {}. {}\n", count(backend.files, "file"), backend.evidence);
        if !open.is_empty() {
            text += &format!("# It would owe {}, most recently:\n", count(open.len(), "commit"));
            text.extend(open.iter().rev().take(PREVIEWED).map(|debt| format!("#   {debt}\n")));
        }
        text += &format!("[ports.{}]\n", backend.name);
        text.extend([
            list("files", &backend.port.files),
            list("names", &backend.port.names),
            list("follows", &backend.port.follows),
        ]);
    }
    if backends.is_empty() {
        text += "\n# [ports.ia32]\n# files = [\"src/**/ia32/**\"]\n#\n# [ports.x87]\n# files = [\"src/**/x87/**\"]\n# follows = [\"ia32\"]\n";
    }
    text + CLOSING
}
