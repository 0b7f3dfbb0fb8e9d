//! A git repository with three backends, built one commit at a time.

use std::path::Path;

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Oid, Repository, Signature, Time};
use portbot_git::Repo;
use portbot_ledger::{Entry, Ledger, Tips};
use portbot_model::config::Config;
use portbot_model::{LedgerState, Sha};
use tempfile::TempDir;

pub const IA32: &str = "src/ia32/code-ia32.c";
pub const X87: &str = "src/x87/code-x87.c";
pub const PPC: &str = "src/ppc/code-ppc.c";
pub const FUNCTIONS: [&str; 4] = ["enter", "call", "leave", "jump"];

/// Ends inside `[ports.ppc64]`, so that a test can add keys to it.
const CONFIG: &str = r#"
[project]
name = "jit"
repo = "."
[history]
bug = '^([0-9]{7}): '
bug_citation = '\b([0-9]{7})\b'
[ports.ia32]
files = ["src/**/ia32/**"]
[ports.x87]
files = ["src/**/x87/**"]
follows = ["ia32"]
[ports.ppc64]
files = ["src/**/ppc/**"]
follows = ["ia32"]
"#;

pub fn config(more: &str) -> Config {
    Config::parse(format!("{CONFIG}{more}").as_bytes(), "portbot.toml").unwrap()
}

pub fn source() -> String {
    FUNCTIONS.map(|name| format!("void {name}(void) {{\n  emit_{name}();\n}}\n\n")).concat()
}

pub struct Project {
    folder: TempDir,
    pub git: Repository,
    /// The parent of the next commit.
    pub head: Option<Sha>,
    pub time: i64,
}

pub fn oid(sha: Sha) -> Oid {
    Oid::from_bytes(&sha.0).unwrap()
}

impl Project {
    pub fn empty() -> Self {
        let folder = TempDir::new().unwrap();
        Self { git: Repository::init_bare(folder.path()).unwrap(), folder, head: None, time: 1_500_000_000 }
    }

    pub fn new() -> Self {
        let mut project = Self::empty();
        project.commit("Start", &[IA32, X87, PPC].map(|path| (path, Some(source()))));
        project
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn repo(&self) -> Repo {
        Repo::open(self.path()).unwrap()
    }

    pub fn tip(&self) -> Sha {
        self.head.unwrap()
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8(self.repo().blob(self.tip(), path).unwrap().unwrap()).unwrap()
    }

    /// Writes files, and deletes those without text.
    pub fn commit(&mut self, message: &str, files: &[(&str, Option<String>)]) -> Sha {
        self.merge(message, &[], files)
    }

    pub fn merge(&mut self, message: &str, others: &[Sha], files: &[(&str, Option<String>)]) -> Sha {
        let git = &self.git;
        let parents: Vec<_> = self.head.iter().chain(others).map(|&sha| git.find_commit(oid(sha)).unwrap()).collect();
        let base =
            parents.first().map_or_else(|| git.treebuilder(None).unwrap().write().unwrap(), |first| first.tree_id());
        let mut update = TreeUpdateBuilder::new();
        for (path, text) in files {
            match text {
                Some(text) => update.upsert(*path, git.blob(text.as_bytes()).unwrap(), FileMode::Blob),
                None => update.remove(*path),
            };
        }
        let tree = git.find_tree(update.create_updated(git, &git.find_tree(base).unwrap()).unwrap()).unwrap();
        self.time += 60;
        let author = Signature::new("maintainer", "maintainer@example.org", &Time::new(self.time, 0)).unwrap();
        let id = git.commit(None, &author, &author, message, &tree, &parents.iter().collect::<Vec<_>>()).unwrap();
        *self.head.insert(id.to_string().parse().unwrap())
    }

    pub fn replace(&mut self, message: &str, paths: &[&str], old: &str, new: &str) -> Sha {
        let files: Vec<_> = paths.iter().map(|&path| (path, Some(self.text(path).replace(old, new)))).collect();
        self.commit(message, &files)
    }

    /// Adds a line at the start of a function.
    pub fn add(&mut self, message: &str, paths: &[&str], function: &str, line: &str) -> Sha {
        let head = format!("void {function}(void) {{\n");
        self.replace(message, paths, &head, &format!("{head}  {line}\n"))
    }

    pub fn remove(&mut self, message: &str, paths: &[&str], line: &str) -> Sha {
        self.replace(message, paths, &format!("  {line}\n"), "")
    }

    pub fn scan(&self) -> Ledger {
        self.scan_with(&config(""), &self.tip().into())
    }

    pub fn scan_with(&self, config: &Config, tips: &Tips) -> Ledger {
        let mut ledger = Ledger::new(config);
        ledger.update(&self.repo(), tips).unwrap();
        ledger
    }

    pub fn entry(&self, port: &str, origin: Sha) -> Entry {
        self.scan().entry(port, origin).expect("an entry").clone()
    }

    pub fn owed(&self, port: &str) -> Vec<Sha> {
        owed(&self.scan(), port)
    }
}

pub fn owed(ledger: &Ledger, port: &str) -> Vec<Sha> {
    ledger.entries(port).filter(|entry| entry.state == LedgerState::Open).map(|entry| entry.origin).collect()
}
