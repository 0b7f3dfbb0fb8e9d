//! Which commit wrote each line of a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::Sha;
use sha2::{Digest, Sha256};

use super::{History, Mirror, git};
use crate::base::{BackgroundCache, Deadline, Error, Result};

const BLAMES_AT_ONCE: usize = 2;

pub struct Blame {
    at: Sha,
    /// By first line: the commit that wrote a range of lines, and how many they are.
    pub ranges: BTreeMap<usize, (Sha, usize)>,
}

pub struct Blames {
    mirror: Mirror,
    /// By path and the digest of the content.
    cache: BackgroundCache<(String, [u8; 32]), Blame>,
}

impl Blames {
    pub fn new(mirror: Mirror) -> Self {
        Self { mirror, cache: BackgroundCache::new(BLAMES_AT_ONCE, |blame| 64 * blame.ranges.len()) }
    }

    /// git reads the file's whole history, so the answer is kept until the file changes or the branch is rewritten.
    pub async fn of_file(
        &self,
        history: &History,
        tip: Sha,
        path: &str,
        content: &[u8],
        deadline: Deadline,
    ) -> Result<Option<Arc<Blame>>> {
        let key = (path.to_owned(), Sha256::digest(content).into());
        self.cache.invalidate_if(&key, |blame| history.ledger.commit(blame.at).is_none()).await;
        let mirror = self.mirror.clone();
        let path = path.to_owned();
        let blame = async move {
            let answer = git::run(mirror.path(), ["blame", "--incremental", &tip.to_string(), "--", &path]).await;
            let answer = answer.map_err(|error| Error::conflict(format!("cannot annotate `{path}`: {error}")))?;
            Ok(Blame { at: tip, ranges: answer.lines().filter_map(parse_range).collect() })
        };
        self.cache.get(key, deadline, blame).await
    }
}

/// Reads a line of `git blame --incremental`.
fn parse_range(line: &str) -> Option<(usize, (Sha, usize))> {
    match line.split(' ').collect::<Vec<_>>()[..] {
        [commit, _, first, length] => Some((first.parse().ok()?, (commit.parse().ok()?, length.parse().ok()?))),
        _ => None,
    }
}
