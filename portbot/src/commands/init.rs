//! `portbot init`: writes a first configuration, with what it would find open.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use portbot_git::Repo;
use portbot_ledger::{Commit, Discovery, Entry, Ledger, discover, first_baseline};
use portbot_model::LedgerState;
use portbot_model::config::{Config, PortConfig};
use portbot_model::text::{count, one_line};
use serde_json::json;

use crate::cli::config_file::{DEFAULT_PATH, is_url};
use crate::cli::ledger::{heading, print_older, read_ledger};
use crate::cli::output::{self, Format};
use crate::cli::source::Source;

const EXAMPLES: &str = "\
Examples:
  portbot init
  portbot init --repo ../myjit --rev main --output myjit.toml
  portbot init --repo https://github.com/zherczeg/sljit";

/// How many of a port's newest debts the file shows.
const PREVIEWED: usize = 3;

const SAMPLE_PORTS: &str = r#"
# [ports.ia32]
# files = ["src/**/ia32/**"]
#
# [ports.x87]
# files = ["src/**/x87/**"]
# follows = ["ia32"]
"#;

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
    /// Look at this repository
    #[arg(long, value_name = "PATH|URL", default_value = ".")]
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

/// How a port stands on the first day.
struct Standing<'a> {
    name: &'a str,
    port: &'a PortConfig,
    files: usize,
    open: Vec<&'a Entry>,
    /// How many more debts the baseline hides.
    older: usize,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let shown = self.output.display();
        if self.output.exists() {
            bail!("{shown} exists already; move it away, or name another file with --output");
        }
        let is_local = !is_url(&self.repo);
        let checked_out = if is_local { Repo::open(&self.repo)?.current_branch() } else { None };
        let branch = self.rev.clone().or(checked_out).unwrap_or_else(|| "HEAD".to_owned());
        let mut source = Source::open(&self.repo, &branch).await?;
        let looking = output::spinner("Looking for backends");
        let found = discover(&source.repo, source.tip)?;
        drop(looking);
        let location = if is_local { Path::new(&self.repo).canonicalize()? } else { PathBuf::from(&self.repo) };
        let mut config = found.preset.map(Config::preset).transpose()?.unwrap_or_default();
        config.project.name = project_name(&location);
        config.project.repo = location.display().to_string();
        config.project.branch = branch;
        config.ports.extend(found.backends.iter().map(|backend| (backend.name.clone(), backend.port.clone())));
        let ledger = read_ledger(&config, &mut source).await?;
        if std::path::absolute(&self.output)?.parent().and_then(|folder| folder.canonicalize().ok()) == Some(location) {
            config.project.repo = ".".to_owned();
        }
        let baseline = first_baseline(&ledger).context("the branch has no commit")?;
        let ports = standings(&config, &ledger, baseline, &source.repo.files(source.tip)?);
        let text = render_project(&config, baseline) + &render_ports(&found, &ports, &ledger) + CLOSING;
        File::create_new(&self.output)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {shown}"))?;

        if ports.is_empty() {
            output::warn(format!("no sibling folders or files define the same things; describe your ports in {shown}"));
        }
        if self.format.json {
            let line = |Standing { name, port, open, older, .. }: &Standing<'_>| json!({ "port": name, "files": port.files, "follows": port.follows, "open": open.len(), "older": older });
            return Ok(output::json_lines(ports.iter().map(line))?);
        }
        let row = |standing: &Standing<'_>| {
            let [files, open, older] = [standing.files, standing.open.len(), standing.older].map(|it| it.to_string());
            [standing.name.to_owned(), files, standing.port.follows.join(", "), open, older]
        };
        if !ports.is_empty() {
            output::table(["PORT", "FILES", "FOLLOWS", "OPEN", "OLDER"], ports.iter().map(row))?;
        }
        let preset = found.preset.map(|name| format!(", with the `{name}` preset")).unwrap_or_default();
        output::line(format!("\nWrote {shown}{preset}. Check who follows whom, then run `portbot scan`."))?;
        print_older(ports.iter().map(|standing| standing.older).sum())
    }
}

/// The ports that have any of the files at `paths`.
fn standings<'a>(config: &'a Config, ledger: &'a Ledger, baseline: &Commit, paths: &[String]) -> Vec<Standing<'a>> {
    let owners: Vec<&str> = paths.iter().flat_map(|path| ledger.layout().owners(path)).collect();
    let standing = |(name, port): (&'a String, &'a PortConfig)| {
        let open = ledger.entries(name).filter(|entry| entry.state == LedgerState::Open);
        let (older, open): (Vec<_>, Vec<_>) =
            open.partition(|entry| ledger.is_before_baseline(entry, baseline.landing));
        Standing { name, port, files: owners.iter().filter(|&owner| owner == name).count(), open, older: older.len() }
    };
    config.ports.iter().map(standing).filter(|standing| standing.files > 0).collect()
}

/// The name of the repository's folder, reduced to the characters that a project's name allows.
fn project_name(location: &Path) -> String {
    let folders = location.iter().rev().map(|folder| folder.to_string_lossy().trim_end_matches(".git").to_lowercase());
    let mut names =
        folders.map(|folder| folder.replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned());
    names.find(|name| (1..=64).contains(&name.len())).unwrap_or_else(|| "project".to_owned())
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

fn render_project(config: &Config, baseline: &Commit) -> String {
    let project = &config.project;
    let [name, repo, branch] = [&project.name, &project.repo, &project.branch].map(|text| quoted(text));
    let preset = project.preset.as_ref().map(|name| format!("preset = {}  # it describes the ports\n", quoted(name)));
    format!(
        "# Written by `portbot init`. The ports, and who follows whom, are guesses from the history: check them.\n\n\
         [project]\nname = {name}\nrepo = {repo}\nbranch = {branch}\n{}\
         # Debts from before this commit, of {}, are hidden. Name an earlier one to see more.\nbaseline = \"{}\"\n",
        preset.unwrap_or_default(),
        output::time(baseline.time),
        baseline.sha
    )
}

fn render_ports(found: &Discovery, ports: &[Standing<'_>], ledger: &Ledger) -> String {
    if ports.is_empty() {
        return SAMPLE_PORTS.to_owned();
    }
    let mut text = String::new();
    for Standing { name, port, files, open, older } in ports {
        let Some(backend) = found.backends.iter().find(|backend| backend.name == *name) else { continue };
        text += &format!("\n# {}. {}\n", count(*files, "file"), backend.evidence);
        if *older > 0 {
            text += &format!("# The baseline hides {}.\n", count(*older, "older debt"));
        }
        if !open.is_empty() {
            text += &format!("# It owes {}, most recently:\n", count(open.len(), "commit"));
            text.extend(
                open.iter().rev().take(PREVIEWED).map(|debt| format!("#   {}\n", one_line(&heading(ledger, debt)))),
            );
        }
        text += &format!("[ports.{name}]\n");
        text.extend([list("files", &port.files), list("names", &port.names), list("follows", &port.follows)]);
    }
    text
}
