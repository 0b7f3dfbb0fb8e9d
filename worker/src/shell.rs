//! Turns one of the operator's commands into a process: its variables, its folder and its sandbox.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use portbot_model::config::{Step, Target};

use crate::process::{self, Limits};
use crate::sandbox::Sandbox;
use crate::tree::Tree;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// Passed from the worker's own environment to steps that have the network.
const PROXY_VARIABLES: &[&str] =
    &["http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

pub type Variables = BTreeMap<String, String>;

/// The surroundings that all of one job's commands share.
pub struct Shell {
    folder: PathBuf,
    tmp: PathBuf,
    pub variables: Variables,
    pub sandbox: Sandbox,
    /// Overrides each step's own choice.
    pub always_sandboxed: bool,
    /// Overrides each step's own choice, for sandboxed steps.
    pub offline: bool,
}

impl Shell {
    pub fn new(tree: &Tree, target: &Target, readable: &[String], hidden: &[PathBuf], jobs: usize) -> Self {
        let mut shell = Self {
            folder: tree.source(),
            tmp: tree.tmp(),
            variables: Variables::new(),
            sandbox: Sandbox {
                readable: readable.iter().map(|folder| expand_home(folder)).collect(),
                hidden: hidden.to_vec(),
                own_readable: Vec::new(),
                own_writable: vec![tree.source(), tree.home()],
            },
            always_sandboxed: false,
            offline: false,
        };
        shell.set("PATH", worker_path());
        shell.set("HOME", tree.home().display());
        shell.set("LANG", "C.UTF-8");
        shell.set("TERM", "dumb");
        shell.set("PAGER", "cat");
        shell.set("CC", &target.cc);
        shell.set("CXX", &target.cxx);
        shell.set("CFLAGS", &target.cflags);
        shell.set("EMULATOR", &target.emulator);
        shell.set("TARGET", &target.name);
        shell.set("JOBS", jobs);
        shell.variables.extend(target.env.clone());
        shell
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(name.to_owned(), value.to_string());
    }

    /// Where steps find the program that begins `command_line`.
    pub fn find(&self, command_line: &str) -> Option<PathBuf> {
        find_program(program_of(command_line), &self.variables["PATH"])
    }

    /// `script` under the settings of `step`. The variables of `extra` win over all others.
    pub fn command(&self, step: &Step, script: &str, extra: &Variables) -> Command {
        let mut command = process::supervised();
        command.env_clear();
        let network = step.network && !self.offline;
        let proxies = PROXY_VARIABLES.iter().filter(|_| network);
        command.envs(proxies.filter_map(|name| Some((name, std::env::var_os(name)?))));
        let variables = self.variables.iter().chain(&step.env).chain(extra);
        let variables = variables.map(|(name, value)| (name.as_str(), value.as_str()));
        if step.sandbox || self.always_sandboxed {
            // These could name the tree, and so load a step's code into the supervisor, outside the sandbox.
            let (inside, outside): (Vec<_>, Vec<_>) =
                variables.partition(|(name, _)| *name == "PATH" || name.starts_with("LD_"));
            command.env("PATH", worker_path()).env("TMPDIR", "/tmp").envs(outside).current_dir("/");
            command.arg("bwrap").args(self.sandbox.arguments(script, &self.folder, network, &inside));
        } else {
            command.env("TMPDIR", &self.tmp).envs(variables).current_dir(&self.folder).args(["/bin/sh", "-c", script]);
        }
        command
    }
}

impl From<&Step> for Limits {
    fn from(step: &Step) -> Self {
        Self { total: step.timeout.0, silence: step.silence.0 }
    }
}

pub fn worker_path() -> String {
    std::env::var("PATH").unwrap_or_else(|_| DEFAULT_PATH.to_owned())
}

pub fn program_of(command_line: &str) -> &str {
    command_line.split_whitespace().next().unwrap_or_default()
}

pub fn find_program(name: &str, search_path: &str) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    std::env::split_paths(search_path).map(|folder| folder.join(name)).filter(|path| path.is_absolute()).find(runs)
}

fn expand_home(folder: &str) -> PathBuf {
    match (Path::new(folder).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.into(),
    }
}
