//! The options that the commands for disabled-test lists share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;
use portbot_git::Repo;
use portbot_ledger::{ListRequest, list_patch};
use portbot_model::Sha;
use portbot_model::config::Config;
use portbot_model::text::suggest;
use portbot_results::lists::{BuildFlags, Change, MAX_LIST_BYTES, Platform};
use serde_json::json;

use crate::cli::config_file::ConfigSource;
use crate::cli::exit::Exit;
use crate::cli::input;
use crate::cli::output::{self, Format};

#[derive(clap::Args)]
pub struct PlatformOptions {
    /// Show the rules for this target, configured or built in
    #[arg(long)]
    pub target: String,
    /// Show the rules for this variant
    #[arg(long, default_value = "default")]
    variant: String,
    /// Take flags from a build's v8_build_config.json, or from a stock V8 build with `stock` [default: all off]
    #[arg(long, value_name = "FILE")]
    pub build_flags: Option<PathBuf>,
    /// Set a variable in the lists' conditions, such as mode=debug or asan=true
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE, such as mode=debug")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

impl PlatformOptions {
    pub fn resolve(&self, config: Option<&Config>) -> Result<Platform> {
        let configured = config.and_then(|config| config.plan(&self.target));
        let platform = configured.map(|plan| Platform::of_plan(&plan, &self.variant).without_build());
        let Some(platform) = platform.or_else(|| Platform::of_arch(&self.target, &self.variant)) else {
            let mut known: Vec<&str> =
                config.iter().flat_map(|config| config.targets.keys().map(String::as_str)).collect();
            Platform::arches().for_each(|arch| known.push(arch));
            bail!("there is no target `{}`; {}", self.target, suggest(&self.target, known));
        };
        let platform = self.settings.iter().fold(platform, |platform, (name, value)| platform.with(name, value));
        let build = match &self.build_flags {
            None => return Ok(platform),
            Some(path) if path == Path::new("stock") => BuildFlags::default(),
            Some(path) => BuildFlags::parse(&path.to_string_lossy(), &input::read(path, MAX_LIST_BYTES)?)?,
        };
        Ok(platform.with_build(Arc::new(build)))
    }
}

#[derive(clap::Args)]
pub struct ProjectOptions {
    /// Read this repository [default: the configuration's, or with --preset the current folder]
    #[arg(long, value_name = "PATH")]
    repo: Option<PathBuf>,
    /// Read this one of the project's [[branches]]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    #[command(flatten)]
    source: ConfigSource,
}

impl ProjectOptions {
    /// The configuration, its repository, and the commit that `revision` or else its branch names.
    pub fn open(&self, revision: Option<&str>) -> Result<(Config, Repo, Sha)> {
        let (config, _) = self.source.load_branch(self.branch.as_deref(), None)?;
        if config.lists.is_empty() {
            bail!("the configuration names no lists; add a `[[lists]]` table with `files` and `format`");
        }
        let repo = Repo::open(self.repo.as_deref().unwrap_or(config.project.repo.as_ref()))?;
        let commit = repo.resolve(revision.unwrap_or(&config.project.branch))?;
        Ok((config, repo, commit))
    }
}

#[derive(clap::Args)]
pub struct PatchOptions {
    /// The test, as `portbot disabled` or a result names it
    test: String,
    #[command(flatten)]
    platform: PlatformOptions,
    #[command(flatten)]
    project: ProjectOptions,
    /// Make the patch for this commit [default: the configuration's branch]
    #[arg(long, value_name = "REV")]
    onto: Option<String>,
    /// Edit this list, given from the repository's root
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl PatchOptions {
    /// Prints the patch that makes this change.
    pub fn print_patch(&self, change: Change) -> Result<Exit> {
        let (config, repo, onto) = self.project.open(self.onto.as_deref())?;
        let test = &self.test;
        let target = &self.platform.target;
        let platform = &self.platform.resolve(Some(&config))?;
        let request = ListRequest { onto, test, target, platform, change, file: self.file.as_deref() };
        let patch = list_patch(&repo, &config.lists, &request, Timestamp::now().as_millisecond())?;
        if self.format.json {
            output::json_lines([json!({"test": test, "target": target, "onto": onto, "patch": patch})])?;
        } else {
            output::patch(patch.as_bytes())?;
        }
        Ok(Exit::Yes)
    }
}
