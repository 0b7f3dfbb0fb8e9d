//! A project's disposable bare repository, holding upstream and every fork that a port lives on.

use std::io::Write;
use std::path::{Path, PathBuf};

use portbot_ledger::Repo;
use portbot_model::Sha;
use sha2::{Digest, Sha256};

use super::git::{self, GitError};

type Result<T> = std::result::Result<T, GitError>;

#[derive(Clone)]
pub struct Mirror {
    path: PathBuf,
}

/// Where the mirror keeps what it knows of one repository or revision. Neither need be a valid ref name.
fn ref_name(folder: &str, parts: &[&str]) -> String {
    format!("refs/portbot/{folder}/{}", hex::encode(&Sha256::digest(parts.join("\n"))[..8]))
}

async fn rev_parse(repo: &Path, rev: &str) -> Option<Sha> {
    let commit = format!("{rev}^{{commit}}");
    git::run(repo, ["rev-parse", "--verify", "--quiet", "--end-of-options", &commit]).await.ok()?.parse().ok()
}

impl Mirror {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Brings in `rev` of `repo`, and says which commit it is now.
    pub async fn fetch(&self, repo: &str, rev: &str) -> Result<Sha> {
        match self.try_fetch(repo, rev).await {
            Err(error) if self.is_damaged(&error).await => {
                tracing::warn!("the mirror at {} is damaged, and will be fetched again", self.path.display());
                std::fs::remove_dir_all(&self.path)?;
                self.try_fetch(repo, rev).await
            }
            fetched => fetched,
        }
    }

    /// What [`Mirror::fetch`] last found.
    pub async fn last_fetched(&self, repo: &str, rev: &str) -> Option<Sha> {
        let name = ref_name("tips", &[repo, rev]);
        self.read(move |mirror| mirror.resolve(&name)).await.ok()
    }

    /// Reads it on a thread where blocking is allowed.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Repo) -> std::result::Result<T, portbot_ledger::Error> + Send + 'static,
    ) -> anyhow::Result<T> {
        let path = self.path.clone();
        Ok(tokio::task::spawn_blocking(move || read(&Repo::open(path)?)).await??)
    }

    /// Only this process writes to the mirror, so a lock file in the way was left by a crash.
    async fn is_damaged(&self, error: &GitError) -> bool {
        let is_locked = matches!(error, GitError::Failed(cause) if cause.contains(".lock': File exists"));
        self.path.exists() && (is_locked || git::run(&self.path, ["for-each-ref"]).await.is_err())
    }

    async fn try_fetch(&self, repo: &str, rev: &str) -> Result<Sha> {
        if !["HEAD", "objects", "refs"].iter().all(|part| self.path.join(part).exists()) {
            std::fs::create_dir_all(&self.path)?;
            // libgit2 reads neither reftables nor SHA-256, whatever the user's defaults are.
            git::run(
                &self.path,
                ["-c", "init.defaultRefFormat=files", "init", "--quiet", "--bare", "--object-format=sha1"],
            )
            .await?;
        }
        let before = self.last_fetched(repo, rev).await;
        let found = match Path::new(repo).is_absolute() {
            true => self.borrow(Path::new(repo), rev).await?,
            false => self.download(repo, rev).await?,
        };
        let tip = found.ok_or_else(|| GitError::Failed(format!("it has no branch or revision `{rev}`")))?;
        if before != Some(tip) {
            if let Some(before) = before {
                self.pin_if_dropped(before, tip).await?;
            }
            git::run(&self.path, ["update-ref", &ref_name("tips", &[repo, rev]), &tip.to_string()]).await?;
        }
        Ok(tip)
    }

    /// Running jobs and old pages still need the commits that a force push dropped.
    async fn pin_if_dropped(&self, before: Sha, tip: Sha) -> Result<()> {
        // The usual case needs no process.
        if self.read(move |mirror| Ok(mirror.is_parent(before, tip))).await.unwrap_or(false) {
            return Ok(());
        }
        let (before, tip) = (before.to_string(), tip.to_string());
        if git::run(&self.path, ["merge-base", "--is-ancestor", &before, &tip]).await.is_err() {
            git::run(&self.path, ["update-ref", &format!("refs/portbot/dropped/{before}"), &before]).await?;
        }
        Ok(())
    }

    /// Reads a local repository's objects in place, which works even if it lacks a few.
    async fn borrow(&self, repo: &Path, rev: &str) -> Result<Option<Sha>> {
        let folder = PathBuf::from(git::run(repo, ["rev-parse", "--path-format=absolute", "--git-common-dir"]).await?);
        self.add_line("objects/info/alternates", &folder.join("objects").to_string_lossy())?;
        match std::fs::read_to_string(folder.join("shallow")) {
            Ok(boundary) => std::fs::write(self.path.join("shallow"), boundary)?,
            Err(_) => drop(std::fs::remove_file(self.path.join("shallow"))),
        }
        Ok(rev_parse(repo, rev).await)
    }

    fn add_line(&self, file: &str, line: &str) -> std::io::Result<()> {
        let path = self.path.join(file);
        if std::fs::read_to_string(&path).unwrap_or_default().lines().any(|known| known == line) {
            return Ok(());
        }
        writeln!(std::fs::File::options().create(true).append(true).open(path)?, "{line}")
    }

    async fn download(&self, repo: &str, rev: &str) -> Result<Option<Sha>> {
        let source = ref_name("sources", &[repo]);
        let fetch =
            ["fetch", "--quiet", "--no-tags", "--prune", "--update-shallow", "--no-write-fetch-head", "--", repo];
        let one = ref_name("fetched", &[repo, rev]);
        let one_ref = format!("+{rev}:{one}");
        // Without --prune, which would take the ref for one that upstream has deleted.
        let fetch_one = fetch.into_iter().filter(|arg| *arg != "--prune").chain([one_ref.as_str()]);
        if git::run(&self.path, fetch_one).await.is_ok() {
            return Ok(rev_parse(&self.path, &one).await);
        }
        // Not a ref, so a short hash or an expression such as `v2.0~5`, which only a full copy can resolve.
        let everything = ["heads", "tags"].map(|kind| format!("+refs/{kind}/*:{source}/{kind}/*"));
        git::run(&self.path, fetch.into_iter().chain(everything.iter().map(String::as_str))).await?;
        let is_hash =
            rev.split(['^', '~']).next().is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let spellings = [format!("{source}/heads/{rev}"), format!("{source}/tags/{rev}")];
        for spelling in spellings.iter().map(String::as_str).chain(is_hash.then_some(rev)) {
            if let Some(tip) = rev_parse(&self.path, spelling).await {
                return Ok(Some(tip));
            }
        }
        Ok(None)
    }
}
