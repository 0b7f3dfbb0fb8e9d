//! Turns one of the operator's commands into a process: its variables, its folder and its sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use portbot_model::api::WantedTarget;
use portbot_model::config::Step;

use super::children::{ChildPolicy, emulator_of};
use super::sandbox::{Launch, Sandbox};
use crate::board::Board;
use crate::process::{self, Bounds, Disk, Limits, MonitoredCommand};
use crate::programs::{find_program, program_of, worker_path};
use crate::workdir::Tree;

/// Passed from the worker's own environment to steps that have the network.
const PROXY_VARIABLES: &[&str] =
    &["http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

/// sshd allows ten sessions on a connection.
const MAX_TESTS_ON_A_BOARD: usize = 8;

pub type Variables = BTreeMap<String, String>;

/// The environment that all of one job's commands share.
#[derive(Clone)]
pub struct Shell {
    folder: PathBuf,
    tmp: PathBuf,
    pub variables: Variables,
    /// The names in the `env` of the target and of the variants.
    pub configured: BTreeSet<String>,
    pub sandbox: Sandbox,
    /// Overrides each step's own choice.
    pub always_sandboxed: bool,
    /// Overrides each step's own choice, for sandboxed steps.
    pub offline: bool,
    /// If set, the target's programs cannot run natively. It is unset for a build, which may run its tools in any way.
    pub runs_tests: bool,
    pub disk: Option<Arc<Disk>>,
    /// If set, commands run there.
    pub board: Option<Arc<Board>>,
    /// How many tests of a list run at once.
    pub jobs: usize,
    bounds: Bounds,
}

impl Shell {
    pub fn new(tree: &Tree, wanted: &WantedTarget, hidden: &[PathBuf], jobs: usize) -> Self {
        let WantedTarget { target, readable, bounds, .. } = wanted;
        let mut shell = Self {
            folder: tree.source(),
            tmp: tree.tmp(),
            variables: Variables::new(),
            configured: target.env.keys().cloned().collect(),
            sandbox: Sandbox {
                readable: readable.iter().map(|folder| expand_home(folder)).collect(),
                hidden: hidden.to_vec(),
                own_writable: vec![tree.work(), tree.home()],
                ..Sandbox::default()
            },
            always_sandboxed: false,
            offline: false,
            runs_tests: false,
            disk: None,
            board: None,
            jobs,
            bounds: Bounds::new(*bounds, jobs),
        };
        shell.set("PATH", worker_path());
        shell.set("HOME", tree.home().display());
        shell.set("LANG", "C.UTF-8");
        // Without it, QEMU 7.2 takes its own core for failed, says nothing of the signal, and dumps itself as well.
        shell.set("CHARSET", "UTF-8");
        shell.set("TERM", "dumb");
        shell.set("PAGER", "cat");
        shell.set("CC", &target.cc);
        shell.set("CXX", &target.cxx);
        shell.set("CFLAGS", &target.cflags);
        shell.set("CROSS", target.cross());
        shell.set("EMULATOR", emulator_of(target));
        shell.set("TARGET", &target.name);
        shell.set("JOBS", jobs);
        shell.variables.extend(target.env.clone());
        shell
    }

    /// The same for commands on a board, without what only this machine has.
    pub fn on_board(&self, board: Arc<Board>) -> Self {
        let mut shell = self.clone();
        shell.variables.retain(|name, _| !matches!(&**name, "PATH" | "DOWNLOADS") && !name.starts_with("CCACHE_"));
        for (name, value) in
            [("HOME", board.path("home")), ("TMPDIR", board.path("tmp")), ("JOBS", board.cores.to_string())]
        {
            if !self.configured.contains(name) || !self.variables.contains_key(name) {
                shell.set(name, value);
            }
        }
        let jobs = shell.variables["JOBS"].parse().unwrap_or(board.cores).clamp(1, MAX_TESTS_ON_A_BOARD);
        Self { board: Some(board), jobs, ..shell }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(name.to_owned(), value.to_string());
    }

    /// Where steps find the program that begins `command_line`.
    pub fn find(&self, command_line: &str) -> Option<PathBuf> {
        find_program(program_of(command_line), &self.variables["PATH"])
    }

    /// What a variable holds in a command.
    pub fn value<'a>(&'a self, name: &str, step: &'a Step, extra: &'a Variables) -> Option<&'a str> {
        extra.get(name).or(step.env.get(name)).or(self.variables.get(name)).map(String::as_str)
    }

    pub fn is_sandboxed(&self, step: &Step) -> bool {
        step.sandbox || self.always_sandboxed
    }

    /// What happens to a program for the target that this command starts without `$EMULATOR`.
    pub fn children(&self, step: &Step, extra: &Variables) -> Option<ChildPolicy> {
        let value = |name| self.value(name, step, extra).unwrap_or_default();
        (self.runs_tests && self.board.is_none())
            .then(|| ChildPolicy::of(value("EMULATOR"), value("PATH"), self.is_sandboxed(step)))?
    }

    /// `script` under the settings of `step`. The variables of `extra` win over all others.
    pub fn command(&self, step: &Step, script: &str, extra: &Variables) -> MonitoredCommand {
        if let Some(board) = &self.board {
            return board
                .command(script, [&self.variables, &step.env, extra].into_iter().flat_map(Clone::clone).collect());
        }
        let mut command = process::supervised();
        command.env_clear();
        let interpreter = self.children(step, extra).and_then(|children| children.confine(&mut command));
        let network = step.network && !self.offline;
        let proxies = PROXY_VARIABLES.iter().filter(|_| network);
        command.envs(proxies.filter_map(|name| Some((name, std::env::var_os(name)?))));
        let variables = self.variables.iter().chain(&step.env).chain(extra);
        let variables = variables.map(|(name, value)| (name.as_str(), value.as_str()));
        if self.is_sandboxed(step) {
            // Set these only inside the sandbox. They could point into the tree, and so load a step's code into the
            // supervisor.
            let (inside, outside): (Vec<_>, Vec<_>) =
                variables.partition(|(name, _)| *name == "PATH" || name.starts_with("LD_"));
            command.env("PATH", worker_path()).env("TMPDIR", "/tmp").envs(outside).current_dir("/");
            let folder = &self.folder;
            let tmp_bytes = self.bounds.tmp;
            let launch = Launch { script, folder, network, tmp_bytes, variables: &inside, interpreter };
            command.arg("bwrap").args(self.sandbox.arguments(launch));
        } else {
            command.env("TMPDIR", &self.tmp).envs(variables).current_dir(&self.folder).args(["/bin/sh", "-c", script]);
        }
        MonitoredCommand {
            command,
            bounds: self.is_sandboxed(step).then_some(self.bounds),
            disk: self.disk.clone(),
            cores: None,
            relay: None,
        }
    }
}

impl From<&Step> for Limits {
    fn from(step: &Step) -> Self {
        Self { total: step.timeout.0, silence: step.silence.0 }
    }
}

fn expand_home(folder: &str) -> PathBuf {
    match (Path::new(folder).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.into(),
    }
}
