//! A project's disposable bare repository, holding all its branches and every fork that a port lives on.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use portbot_git::Repo;
use portbot_model::Sha;
use sha2::{Digest, Sha256};

use super::git::{self, GitError};

type Result<T> = std::result::Result<T, GitError>;

const ALTERNATES: &str = "objects/info/alternates";
const FETCH: [&str; 5] = ["fetch", "--quiet", "--no-tags", "--update-shallow", "--no-write-fetch-head"];

#[derive(Clone)]
pub struct Mirror {
    path: PathBuf,
    /// Branches share a mirror, and one fetch would take another's lock files for damage.
    writing: Arc<tokio::sync::Mutex<()>>,
}

/// A revision of a repository.
#[derive(Clone, Copy)]
pub struct Revision<'a> {
    repo: &'a str,
    pub name: &'a str,
    /// If a branch and a tag share the name, this ref prefix says which is meant.
    folder: &'static str,
}

impl<'a> Revision<'a> {
    pub fn branch_first(repo: &'a str, name: &'a str) -> Self {
        Self { repo, name, folder: "heads" }
    }

    pub fn tag_first(repo: &'a str, name: &'a str) -> Self {
        Self { repo, name, folder: "tags" }
    }

    /// The refs that the name may mean, the preferred one first.
    fn spellings(self) -> Vec<String> {
        let is_whole = self.name == "HEAD" || self.name.starts_with("refs/") || self.name.parse::<Sha>().is_ok();
        let in_folder = (!is_whole).then(|| format!("refs/{}/{}", self.folder, self.name));
        in_folder.into_iter().chain([self.name.to_owned()]).collect()
    }

    fn own_ref(self, folder: &str) -> String {
        match self.folder {
            "tags" => ref_name(folder, &[self.repo, self.name, self.folder]),
            _ => ref_name(folder, &[self.repo, self.name]),
        }
    }
}

/// The mirror's ref for one repository or revision. It is hashed, since neither need be a valid ref name.
fn ref_name(folder: &str, parts: &[&str]) -> String {
    format!("refs/portbot/{folder}/{}", hex::encode(&Sha256::digest(parts.join("\n"))[..8]))
}

/// Resolves the first of the spellings that names a commit.
async fn rev_parse(repo: &Path, spellings: impl IntoIterator<Item = String>) -> Result<Option<Sha>> {
    for spelling in spellings {
        let commit = format!("{spelling}^{{commit}}");
        match git::run(repo, ["rev-parse", "--verify", "--quiet", "--end-of-options", &commit]).await {
            Ok(hash) => return hash.parse().map(Some).map_err(|_| sha256_refusal()),
            // With --quiet, git says nothing if only the revision is at fault.
            Err(GitError::Failed(cause)) if cause.is_empty() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

fn sha256_refusal() -> GitError {
    GitError::Failed(portbot_git::Error::Sha256.to_string())
}

impl Mirror {
    pub fn new(path: PathBuf) -> Self {
        Self { path, writing: Arc::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fetches a revision, and returns its commit.
    pub async fn fetch(&self, revision: Revision<'_>) -> Result<Sha> {
        let _writing = self.writing.lock().await;
        match self.try_fetch(revision).await {
            Err(error) if self.is_damaged(&error).await => self.fetch_anew(revision).await,
            fetched => fetched,
        }
    }

    /// The prefix of the refs that [`Mirror::fetch_tags`] keeps a repository's tags under.
    pub fn tags_of(repo: &str) -> String {
        ref_name("tags", &[repo])
    }

    pub async fn fetch_tags(&self, repo: &str) -> Result<()> {
        let _writing = self.writing.lock().await;
        let tags = format!("+refs/tags/*:{}/*", Self::tags_of(repo));
        git::run(&self.path, FETCH.into_iter().chain(["--prune", "--", repo, &tags])).await.map(drop)
    }

    /// Keeps the commits up to `commit` that `tip` lacks, even if a local repository deletes them.
    pub async fn keep(&self, commit: Sha, tip: Sha) -> Result<()> {
        let _writing = self.writing.lock().await;
        self.pin_if_dropped(commit, tip).await
    }

    /// What [`Mirror::fetch`] last found.
    pub async fn last_fetched(&self, revision: Revision<'_>) -> Option<Sha> {
        let name = revision.own_ref("tips");
        self.read(move |mirror| mirror.resolve(&name)).await.ok()
    }

    /// Whether a local repository lacks some of a commit's files, as a partial clone does.
    pub async fn lacks_files_of(&self, commit: Sha) -> bool {
        let list = ["rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", &commit.to_string()];
        self.path.join(ALTERNATES).exists() && git::run(&self.path, list).await.is_ok_and(|missing| !missing.is_empty())
    }

    /// Runs a libgit2 read on a blocking thread.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Repo) -> std::result::Result<T, portbot_git::Error> + Send + 'static,
    ) -> anyhow::Result<T> {
        let path = self.path.clone();
        Ok(tokio::task::spawn_blocking(move || read(&Repo::open(path)?)).await??)
    }

    /// Only this process writes to the mirror, so a lock file in the way was left by a crash.
    async fn is_damaged(&self, error: &GitError) -> bool {
        let is_unreadable = async || matches!(git::run(&self.path, ["for-each-ref"]).await, Err(GitError::Failed(_)));
        self.path.exists() && (error.says(".lock': File exists") || is_unreadable().await)
    }

    /// Rebuilds the mirror. The old one is deleted only once the new one works, since git itself may be what is broken.
    async fn fetch_anew(&self, revision: Revision<'_>) -> Result<Sha> {
        let fresh = Self::new(self.path.with_added_extension("new"));
        _ = std::fs::remove_dir_all(&fresh.path);
        let tip = fresh.try_fetch(revision).await.inspect_err(|_| _ = std::fs::remove_dir_all(&fresh.path))?;
        std::fs::remove_dir_all(&self.path)?;
        std::fs::rename(&fresh.path, &self.path)?;
        tracing::warn!("the mirror at {} was damaged, and has been fetched again", self.path.display());
        Ok(tip)
    }

    async fn try_fetch(&self, revision: Revision<'_>) -> Result<Sha> {
        if !["HEAD", "objects", "refs"].iter().all(|part| self.path.join(part).exists()) {
            std::fs::create_dir_all(&self.path)?;
            // libgit2 reads neither reftables nor SHA-256, whatever the user's defaults are.
            let mut init = git::command(&self.path);
            init.env("GIT_DEFAULT_REF_FORMAT", "files").env("GIT_DEFAULT_HASH", "sha1");
            init.args(["init", "--quiet", "--bare"]);
            git::output(init).await?;
        }
        let before = self.last_fetched(revision).await;
        let found = match Path::new(revision.repo).is_absolute() {
            true => self.borrow(revision).await?,
            false => self.download(revision).await?,
        };
        let tip = found.ok_or_else(|| GitError::Failed(format!("it has no branch or revision `{}`", revision.name)))?;
        if before != Some(tip) {
            if let Some(before) = before {
                self.pin_if_dropped(before, tip).await?;
            }
            git::run(&self.path, ["update-ref", &revision.own_ref("tips"), &tip.to_string()]).await?;
        }
        Ok(tip)
    }

    /// Running jobs and old pages still need the commits that a force push dropped.
    async fn pin_if_dropped(&self, before: Sha, tip: Sha) -> Result<()> {
        // The usual case needs no process.
        if self.read(move |mirror| Ok(mirror.is_parent(before, tip))).await.unwrap_or(false) {
            return Ok(());
        }
        let before = before.to_string();
        let tip = tip.to_string();
        if git::run(&self.path, ["merge-base", "--is-ancestor", &before, &tip]).await.is_ok() {
            return Ok(());
        }
        if self.path.join(ALTERNATES).exists()
            && let Err(error) = self.copy_borrowed(&before, &tip).await
        {
            tracing::warn!("cannot keep the dropped commit {before}: {:#}", anyhow::Error::from(error));
            return Ok(());
        }
        git::run(&self.path, ["update-ref", &format!("refs/portbot/dropped/{before}"), &before]).await.map(drop)
    }

    /// A local repository knows nothing of the mirror's refs, and deletes dropped commits when it collects garbage.
    async fn copy_borrowed(&self, dropped: &str, tip: &str) -> Result<()> {
        let mut revisions = tempfile::tempfile_in(&self.path)?;
        writeln!(revisions, "{dropped}\n^{tip}")?;
        revisions.rewind()?;
        let mut pack = git::command(&self.path);
        pack.args(["pack-objects", "--quiet", "--revs", "--missing=allow-any", "objects/pack/pack"]).stdin(revisions);
        git::output(pack).await.map(drop)
    }

    /// Reads a local repository's objects in place, which works even if it lacks a few.
    async fn borrow(&self, revision: Revision<'_>) -> Result<Option<Sha>> {
        let repo = Path::new(revision.repo);
        let folder = PathBuf::from(git::run(repo, ["rev-parse", "--path-format=absolute", "--git-common-dir"]).await?);
        let Some(tip) = rev_parse(repo, revision.spellings()).await? else { return Ok(None) };
        self.add_line(ALTERNATES, &folder.join("objects").to_string_lossy())?;
        self.copy_shallow_boundaries()?;
        Ok(Some(tip))
    }

    /// The mirror's history ends wherever that of a repository that it borrows from does.
    fn copy_shallow_boundaries(&self) -> std::io::Result<()> {
        let sources = std::fs::read_to_string(self.path.join(ALTERNATES))?;
        let boundary = |objects| std::fs::read_to_string(Path::new(objects).with_file_name("shallow")).ok();
        let boundaries: String = sources.lines().filter_map(boundary).collect();
        let (file, draft) = (self.path.join("shallow"), self.path.join("shallow.new"));
        if boundaries.is_empty() {
            _ = std::fs::remove_file(file);
            return Ok(());
        }
        std::fs::write(&draft, boundaries)?;
        std::fs::rename(draft, file)
    }

    fn add_line(&self, file: &str, line: &str) -> std::io::Result<()> {
        let path = self.path.join(file);
        if std::fs::read_to_string(&path).unwrap_or_default().lines().any(|known| known == line) {
            return Ok(());
        }
        writeln!(std::fs::File::options().create(true).append(true).open(path)?, "{line}")
    }

    async fn download(&self, revision: Revision<'_>) -> Result<Option<Sha>> {
        let Revision { repo, name, folder } = revision;
        let fetched = revision.own_ref("fetched");
        for spelling in revision.spellings() {
            let refspec = format!("+{spelling}:{fetched}");
            match git::run(&self.path, FETCH.into_iter().chain(["--", repo, &refspec])).await {
                Ok(_) => return rev_parse(&self.path, [fetched]).await,
                Err(error) if error.says("mismatched algorithms") => return Err(sha256_refusal()),
                Err(error) if spelling == name || error.says("find remote ref") || error.says("invalid refspec") => {}
                // After a temporary error, trying the next spelling could fetch a tag instead of the branch.
                Err(error) => return Err(error),
            }
        }
        // Not a ref, so a short hash or an expression such as `v2.0~5`, which only a full copy can resolve.
        let source = ref_name("sources", &[repo]);
        let [heads, tags] = ["heads", "tags"].map(|kind| format!("+refs/{kind}/*:{source}/{kind}/*"));
        git::run(&self.path, FETCH.into_iter().chain(["--prune", "--", repo, &heads, &tags])).await?;
        let is_hash =
            name.split(['^', '~']).next().is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let spellings = [folder, "heads", "tags"].map(|kind| format!("{source}/{kind}/{name}"));
        rev_parse(&self.path, spellings.into_iter().chain(is_hash.then(|| name.to_owned()))).await
    }
}
