//! Which commit wrote each line of a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::Sha;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use crate::project::Project;
use crate::slow::{Patience, Slow, Weight};
use crate::upstream::git;
use crate::{Error, Result};

const KEPT_BYTES: usize = 4 << 20;

static BLAMING: Semaphore = Semaphore::const_new(2);

pub struct Blame {
    at: Sha,
    /// Each stretch by its first line, with its commit and its length.
    pub stretches: BTreeMap<usize, (Sha, usize)>,
}

impl Weight for Blame {
    fn bytes(&self) -> usize {
        64 * self.stretches.len()
    }
}

/// By path and the digest of the content.
pub struct Blames(Slow<(String, [u8; 32]), Blame>);

impl Default for Blames {
    fn default() -> Self {
        Self(Slow::new(&BLAMING, KEPT_BYTES))
    }
}

/// git goes through the file's whole history, so its answer is kept for as long as the file and its commits stand.
pub async fn of_file(
    project: &Project,
    (tip, path): (Sha, &str),
    content: &[u8],
    patience: Patience,
) -> Result<Option<Arc<Blame>>> {
    let (key, history) = ((path.to_owned(), Sha256::digest(content).into()), project.require_history()?);
    project.blames.0.forget_if(&key, |blame| history.ledger.commit(blame.at).is_none());
    let (mirror, path) = (project.mirror.clone(), path.to_owned());
    let blame = async move {
        let answer = git::run(mirror.path(), ["blame", "--incremental", &tip.to_string(), "--", &path]).await;
        let answer = answer.map_err(|error| Error::conflict(format!("cannot annotate `{path}`: {error}")))?;
        Ok(Blame { at: tip, stretches: answer.lines().filter_map(stretch).collect() })
    };
    project.blames.0.get(key, patience, blame).await
}

/// Reads a line of `git blame --incremental`.
fn stretch(line: &str) -> Option<(usize, (Sha, usize))> {
    match line.split(' ').collect::<Vec<_>>()[..] {
        [commit, _, first, length] => Some((first.parse().ok()?, (commit.parse().ok()?, length.parse().ok()?))),
        _ => None,
    }
}
