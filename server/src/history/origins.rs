//! The address against which git would resolve a repository's relative submodule URLs.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::git;

/// Caching saves a git process on most leases. It expires, so that `git remote set-url` takes effect.
const LIFETIME: Duration = Duration::from_secs(5);

/// By repository: its origin, and when that was read.
#[derive(Default)]
pub struct Origins(Mutex<HashMap<String, (String, Instant)>>);

impl Origins {
    /// The default remote of a local repository that has one, and otherwise the repository itself.
    pub async fn of(&self, repo: &str) -> String {
        if !Path::new(repo).is_absolute() {
            return repo.to_owned();
        }
        let mut known = self.0.lock().await;
        if known.get(repo).is_none_or(|(_, at)| at.elapsed() > LIFETIME) {
            known.insert(repo.to_owned(), (ask_git(repo).await, Instant::now()));
        }
        known[repo].0.clone()
    }
}

async fn ask_git(repo: &str) -> String {
    let top = repo.trim_end_matches('/').trim_end_matches("/.git");
    match git::run(Path::new(repo), ["ls-remote", "--get-url"]).await {
        Ok(url) if url.contains(':') => git::without_credentials(&url),
        Ok(path) if Path::new(&path).is_absolute() => path,
        Ok(path) => Path::new(top).join(path).to_string_lossy().into_owned(),
        Err(_) => top.to_owned(),
    }
}
