//! Puts a commit, its patch and its submodules into a build tree.
//!
//! Each checkout has a small git folder of its own, which borrows the store's objects and lies where steps
//! cannot write. The `.git` file in the checkout is for steps alone; the worker never reads it.

mod git;
mod shortcut;
mod store;
mod submodules;

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use portbot_model::Sha;
use portbot_model::api::Lease;
use tokio_util::sync::CancellationToken;

use shortcut::AskForChanges;
use store::Remote;
pub use store::Store;

use crate::backoff::Backoff;
use crate::log::Log;
use crate::stop::{OrInfra, Result, Stop};
use crate::tree::{Tree, remove};

/// How often a fetch may fail while the server is up.
const FETCH_ATTEMPTS: u32 = 3;

/// Where a job's commit comes from.
pub struct Source {
    pub url: String,
    pub token: Option<String>,
    /// Whether the server answers just now. A fetch is tried again for as long as it does not.
    pub is_up: Box<dyn Fn() -> bool + Send + Sync>,
    pub changes: AskForChanges,
}

pub struct Checkout<'a> {
    pub lease: &'a Lease,
    pub source: &'a Source,
    pub store: &'a Store,
    pub tree: &'a Tree,
    pub hidden: &'a [PathBuf],
    pub log: &'a Log,
    pub abort: &'a CancellationToken,
}

/// The checkout of the project, or of one submodule.
struct Repository {
    git_dir: PathBuf,
    work_tree: PathBuf,
}

impl Repository {
    fn git(&self, arguments: &[&str], abort: &CancellationToken) -> Result<Vec<u8>> {
        let mut command = git::local(&self.git_dir, &self.work_tree);
        command.args(arguments);
        git::run(command, abort)
    }
}

impl Checkout<'_> {
    /// Checks out over what the tree holds.
    pub fn run(&self) -> Result<()> {
        self.switch_project()?;
        self.complete()
    }

    /// Checks out into an emptied tree. If even that fails, the store may be damaged, and is fetched anew.
    pub fn afresh(&self) -> Result<()> {
        let switch = || self.tree.wipe().and_then(|()| self.switch_project());
        match switch() {
            Err(Stop::Infra(why)) => {
                self.log.note(&format!("{why}; trying again with an empty store"));
                self.store.discard().and_then(|()| switch())?;
            }
            done => done?,
        }
        self.complete()
    }

    fn project(&self) -> Repository {
        Repository { git_dir: self.tree.control().join("git"), work_tree: self.tree.source() }
    }

    fn switch_project(&self) -> Result<()> {
        self.store.shortcut.take(&self.store.objects(), self.lease.commit, &self.source.changes);
        self.switch(&self.project(), self.lease.commit, || self.fetch_from_server())
    }

    fn complete(&self) -> Result<()> {
        if let Some(patch) = &self.lease.patch {
            self.apply(&self.project(), patch)?;
        }
        self.update_submodules(&self.project(), &self.lease.upstream, 0)
    }

    /// Makes the tracked files those of `commit`. Files that are right already keep their times.
    fn switch(&self, repository: &Repository, commit: Sha, fetch: impl Fn() -> Result<()>) -> Result<()> {
        self.point(repository, commit).or_infra(format_args!("set up {}", repository.work_tree.display()))?;
        let read_tree = || repository.git(&["read-tree", "--reset", "-u", "HEAD"], self.abort).map(drop);
        // Trying first saves a process whenever the commit is here.
        match read_tree() {
            Err(Stop::Infra(_)) => fetch().and_then(|()| read_tree()),
            done => done,
        }
    }

    fn point(&self, Repository { git_dir, work_tree }: &Repository, commit: Sha) -> io::Result<()> {
        if !git_dir.exists() {
            create_git_dir(git_dir, false)?;
            fs::write(git_dir.join("objects/info/alternates"), self.store.objects().as_os_str().as_bytes())?;
        }
        for file in ["HEAD", "shallow"] {
            fs::write(git_dir.join(file), format!("{commit}\n"))?;
        }
        let link = work_tree.join(".git");
        remove(&link)?;
        fs::write(link, [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat())
    }

    fn fetch_from_server(&self) -> Result<()> {
        let Source { url, token, is_up, .. } = self.source;
        let header = token.as_ref().map(|token| format!("Authorization: Bearer {token}"));
        let mut settings = vec![("credential.helper", ""), ("http.followRedirects", "false")];
        settings.extend(header.as_deref().map(|header| ("http.extraHeader", header)));
        if ["localhost", "127.0.0.1", "[::1]"].iter().any(|host| url.contains(&format!("://{host}:"))) {
            settings.push(("http.proxy", ""));
        }
        let (mut backoff, mut failures) = (Backoff::default(), 0);
        loop {
            match self.store.fetch(&Remote { url, settings: &settings }, self.lease.commit, self.abort) {
                Err(Stop::Infra(why)) => {
                    failures += u32::from(is_up());
                    if failures == FETCH_ATTEMPTS {
                        return Err(Stop::Infra(why));
                    }
                    self.log.note(&format!("{why}; trying again"));
                    backoff.block(self.abort);
                }
                done => return done.inspect(|()| self.store.shortcut.start_from(Some(self.lease.commit))),
            }
        }
    }

    fn apply(&self, project: &Repository, patch: &str) -> Result<()> {
        let patch = base64::engine::general_purpose::STANDARD.decode(patch);
        let patch = patch.map_err(|error| Stop::Build(format!("the patch is not in base64: {error}")))?;
        let file = project.git_dir.join("try.patch");
        fs::write(&file, patch).or_infra("save the patch")?;
        match project.git(&["apply", "--index", "--whitespace=nowarn", &file.to_string_lossy()], self.abort) {
            Err(Stop::Infra(why)) => Err(Stop::Build(format!("the patch does not apply: {why}"))),
            done => done.map(drop),
        }
    }
}

/// All of a git folder but its `HEAD`, without the cost of running `git init`.
fn create_git_dir(folder: &Path, bare: bool) -> io::Result<()> {
    fs::create_dir_all(folder.join("objects/info"))?;
    fs::create_dir_all(folder.join("refs"))?;
    fs::write(folder.join("config"), format!("[core]\nrepositoryformatversion = 0\nbare = {bare}\n"))
}
