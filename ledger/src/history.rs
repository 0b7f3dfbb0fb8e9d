//! The commits of one branch in fold order, and the ways to look one up.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use portbot_model::text::truncate;
use portbot_model::{Millis, Sha};
use sha2::{Digest, Sha256};

use crate::message::{Message, review_key};
use crate::repo::{CommitDetails, Revisions};
use crate::shards::Shards;

const MAX_TITLE_CHARS: usize = 300;

/// A commit's place in fold order.
pub(crate) type Index = u32;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub sha: Sha,
    /// The first-parent depth of the landing that brought it in. The first commit has 1.
    pub landing: u32,
    pub is_landing: bool,
    pub position: Option<u32>,
    pub title: Arc<str>,
    pub author: Arc<str>,
    /// When it was committed.
    pub time: Millis,
    pub review_url: Option<Arc<str>>,
    identity: [u8; 12],
}

impl Commit {
    /// A key that survives a rebase: a digest of the `Change-Id`, or else of author, author time and title.
    pub fn identity(&self) -> String {
        hex::encode(self.identity)
    }

    /// `r34571`, or else the short hash.
    pub fn label(&self) -> String {
        self.position.map_or_else(|| self.sha.short(), |position| format!("r{position}"))
    }
}

/// Why what someone typed names no one commit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("`{0}` names no commit; give a position such as r1234, a hash, a bug id or a review's address")]
    Unknown(String),
    #[error("`{text}` names several commits; give one of these hashes: {}", list(candidates))]
    Ambiguous { text: String, candidates: Vec<Sha> },
}

fn list(commits: &[Sha]) -> String {
    commits.iter().take(8).map(Sha::short).collect::<Vec<_>>().join(", ")
}

/// A label that commits are found by.
#[derive(Debug, Clone, Copy, Hash)]
pub(crate) enum Key<'a> {
    Position(u32),
    Bug(&'a str),
    Review(&'a str),
    Identity(&'a [u8]),
    /// The short form of a Mercurial changeset's id.
    Changeset(&'a str),
    /// The start of a title, inside any reverts.
    Stem(&'a str),
    /// The words of a title that tell it from others.
    Subject(&'a [u32]),
}

/// A 64-bit digest, which stands in for text that is only ever compared.
pub(crate) fn digest(value: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), value)
}

#[derive(Debug, Clone, Default)]
pub(crate) struct History {
    pub commits: Vec<Commit>,
    /// Sharded by the hash's first byte.
    by_sha: Shards<BTreeMap<Sha, Index>>,
    /// Sharded by the digest's lowest byte.
    by_key: Shards<HashMap<u64, Vec<Index>>>,
    authors: HashSet<Arc<str>>,
    /// Whether any commit has a position of its own. Until then a landing's depth stands in.
    pub has_positions: bool,
}

impl History {
    /// On a fork, a depth is that in `upstream`, so that a position means one commit everywhere.
    pub fn push(
        &mut self,
        details: &CommitDetails,
        message: &Message,
        is_landing: bool,
        upstream: Option<&Self>,
    ) -> Index {
        if message.position.is_some() && !self.has_positions {
            self.has_positions = true;
            for depth in self.commits.iter_mut().filter_map(|commit| commit.position.take()) {
                let key = digest(Key::Position(depth));
                self.by_key.get_mut(key as u8).remove(&key);
            }
        }
        let index = self.commits.len() as Index;
        let landing = self.commits.last().map_or(1, |last| last.landing + u32::from(last.is_landing));
        let depth = match upstream {
            Some(upstream) => upstream.index(details.sha).and_then(|index| upstream[index].position),
            None => is_landing.then_some(landing),
        };
        let position = message.position.or(depth.filter(|_| !self.has_positions));
        let identity = identity(details, message);
        let review = message.review_url.as_deref().map(review_key);
        let keys = message.bugs.iter().map(|bug| Key::Bug(bug)).chain([Key::Identity(&identity)]);
        for key in keys.chain(position.map(Key::Position)).chain(review.as_deref().map(Key::Review)) {
            self.label(key, index);
        }
        let author =
            self.authors.get(details.author.as_str()).cloned().unwrap_or_else(|| details.author.as_str().into());
        self.authors.insert(author.clone());
        self.by_sha.get_mut(details.sha.0[0]).insert(details.sha, index);
        // A copy is full, and must not double for one more commit.
        if self.commits.len() == self.commits.capacity() {
            self.commits.reserve_exact(self.commits.len() / 8 + 16);
        }
        self.commits.push(Commit {
            sha: details.sha,
            landing,
            is_landing,
            position,
            title: truncate(&message.title, MAX_TITLE_CHARS).into(),
            author,
            time: details.commit_time,
            review_url: message.review_url.as_deref().map(Into::into),
            identity,
        });
        index
    }

    pub fn label(&mut self, key: Key<'_>, index: Index) {
        let key = digest(key);
        let found = self.by_key.get_mut(key as u8).entry(key).or_insert_with(|| Vec::with_capacity(1));
        if found.last() != Some(&index) {
            found.push(index);
        }
    }

    pub fn index(&self, sha: Sha) -> Option<Index> {
        self.by_sha.get(sha.0[0]).get(&sha).copied()
    }

    /// Oldest first.
    pub fn find(&self, key: Key<'_>) -> &[Index] {
        let key = digest(key);
        self.by_key.get(key as u8).get(&key).map_or(&[], Vec::as_slice)
    }

    pub fn with_prefix(&self, prefix: &str) -> Vec<Index> {
        let (Ok(low), Ok(high)) = (format!("{prefix:0<40}").parse::<Sha>(), format!("{prefix:f<40}").parse::<Sha>())
        else {
            return Vec::new();
        };
        (low.0[0]..=high.0[0])
            .flat_map(|shard| self.by_sha.get(shard).range(low..=high))
            .map(|(_, &index)| index)
            .collect()
    }

    /// Every commit that `text`, as a person typed it, can mean.
    pub fn meanings(&self, text: &str) -> Vec<Index> {
        if let Some(number) = text.strip_prefix(['r', 'R']).and_then(|number| number.parse().ok()) {
            return self.find(Key::Position(number)).to_vec();
        }
        let bug = text.rsplit(['-', '#']).next().unwrap_or(text);
        let review = review_key(text);
        let keys = [
            Key::Bug(text),
            Key::Bug(bug),
            Key::Review(&review),
            Key::Changeset(text.get(..Revisions::SHORT_DIGITS).unwrap_or(text)),
        ]
        .into_iter()
        .chain(text.parse().map(Key::Position));
        let mut found: Vec<Index> = keys.flat_map(|key| self.find(key)).copied().collect();
        // A number that is a position or a bug id is not also taken for the start of a hash.
        if found.is_empty() && text.len() >= 4 {
            found = self.with_prefix(text);
        }
        found
    }
}

impl std::ops::Index<Index> for History {
    type Output = Commit;

    fn index(&self, index: Index) -> &Commit {
        &self.commits[index as usize]
    }
}

fn identity(details: &CommitDetails, message: &Message) -> [u8; 12] {
    let fallback = || format!("{}\n{}\n{}", details.email, details.author_time, message.title);
    let digest = Sha256::digest(message.change_id.clone().unwrap_or_else(fallback));
    std::array::from_fn(|index| digest[index])
}
