//! The commits of one branch in the order in which they are folded, and the ways to look one up.

use std::collections::HashSet;
use std::sync::Arc;

use portbot_git::CommitDetails;
use portbot_git::mercurial::MercurialRevisions;
use portbot_model::text::truncate;
use portbot_model::{Millis, Sha};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::hash::digest;
use crate::message::{Message, review_key};
use crate::multimap::Multimap;
use crate::shards::Shards;

const MAX_TITLE_CHARS: usize = 300;

/// A commit's index in [`History::commits`]. A parent's is always lower than its child's.
pub(crate) type CommitIndex = u32;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub sha: Sha,
    /// The first-parent depth of the landing that brought it in. The first commit has 1.
    pub landing: u32,
    pub is_landing: bool,
    pub parents: Arc<[Sha]>,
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

/// Why a user's text does not identify exactly one commit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("`{0}` names no commit; give a position such as r1234, a hash, a bug id or a review's URL")]
    Unknown(String),
    #[error("`{text}` names several commits; give one of these hashes: {}", list(candidates))]
    Ambiguous { text: String, candidates: Vec<Sha> },
}

fn list(commits: &[Sha]) -> String {
    commits.iter().take(8).map(Sha::short).collect::<Vec<_>>().join(", ")
}

/// Something that a commit can be looked up by.
#[derive(Debug, Clone, Copy, Hash)]
pub(crate) enum LookupKey<'a> {
    Position(u32),
    Bug(&'a str),
    Review(&'a str),
    Identity(&'a [u8]),
    /// The short form of a Mercurial changeset's id.
    Changeset(&'a str),
    /// The start of a title, without any "Revert" or "Reland" before it.
    TitleKey(&'a str),
    /// The keywords of a title.
    Keywords(&'a [u32]),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub commits: Vec<Commit>,
    /// Sharded by the hash's first byte.
    by_sha: Shards<Multimap<Sha, CommitIndex>>,
    /// Sharded by the digest's lowest byte.
    by_key: Shards<Multimap<u64, CommitIndex>>,
    #[serde(skip)]
    authors: HashSet<Arc<str>>,
    /// Whether any commit's message gives a position. Until one does, a landing's depth is used as its position.
    pub has_positions: bool,
}

impl History {
    /// Appends a commit. On a fork, depths are taken from `upstream`, so that a position means the same commit on both.
    pub fn push(
        &mut self,
        details: &CommitDetails,
        message: &Message,
        is_landing: bool,
        upstream: Option<&Self>,
    ) -> CommitIndex {
        if message.position.is_some() && !self.has_positions {
            self.has_positions = true;
            for depth in self.commits.iter_mut().filter_map(|commit| commit.position.take()) {
                let key = digest(LookupKey::Position(depth));
                self.by_key.get_mut(key as u8).remove(key);
            }
        }
        let index = self.commits.len() as CommitIndex;
        let landing = self.commits.last().map_or(1, |last| last.landing + u32::from(last.is_landing));
        let depth = match upstream {
            Some(upstream) => upstream.index(details.sha).and_then(|index| upstream[index].position),
            None => is_landing.then_some(landing),
        };
        let position = message.position.or(depth.filter(|_| !self.has_positions));
        let identity = identity(details, message);
        let review = message.review_url.as_deref().map(review_key);
        let keys = message.bugs.iter().map(|bug| LookupKey::Bug(bug)).chain([LookupKey::Identity(&identity)]);
        for key in keys.chain(position.map(LookupKey::Position)).chain(review.as_deref().map(LookupKey::Review)) {
            self.add_key(key, index);
        }
        let author =
            self.authors.get(details.author.as_str()).cloned().unwrap_or_else(|| details.author.as_str().into());
        self.authors.insert(author.clone());
        self.by_sha.get_mut(details.sha.0[0]).insert(details.sha, index);
        self.commits.push(Commit {
            sha: details.sha,
            landing,
            is_landing,
            parents: details.parents.as_slice().into(),
            position,
            title: truncate(&message.title, MAX_TITLE_CHARS).into(),
            author,
            time: details.commit_time,
            review_url: message.review_url.as_deref().map(Into::into),
            identity,
        });
        index
    }

    pub fn add_key(&mut self, key: LookupKey<'_>, index: CommitIndex) {
        let key = digest(key);
        self.by_key.get_mut(key as u8).insert(key, index);
    }

    pub fn index(&self, sha: Sha) -> Option<CommitIndex> {
        self.by_sha.get(sha.0[0]).get(sha).last().copied()
    }

    /// Oldest first.
    pub fn find(&self, key: LookupKey<'_>) -> &[CommitIndex] {
        let key = digest(key);
        self.by_key.get(key as u8).get(key)
    }

    pub fn with_prefix(&self, prefix: &str) -> Vec<CommitIndex> {
        let (Ok(low), Ok(high)) = (format!("{prefix:0<40}").parse::<Sha>(), format!("{prefix:f<40}").parse::<Sha>())
        else {
            return Vec::new();
        };
        (low.0[0]..=high.0[0]).flat_map(|shard| self.by_sha.get(shard).range(low..=high)).copied().collect()
    }

    /// Every commit that a user could mean by `text`.
    pub fn candidates(&self, text: &str) -> Vec<CommitIndex> {
        if let Some(number) = text.strip_prefix(['r', 'R']).and_then(|number| number.parse().ok()) {
            return self.find(LookupKey::Position(number)).to_vec();
        }
        let bug = text.rsplit(['-', '#']).next().unwrap_or(text);
        let review = review_key(text);
        let keys = [
            LookupKey::Bug(text),
            LookupKey::Bug(bug),
            LookupKey::Review(&review),
            LookupKey::Changeset(text.get(..MercurialRevisions::SHORT_DIGITS).unwrap_or(text)),
        ]
        .into_iter()
        .chain(text.parse().map(LookupKey::Position));
        let mut found: Vec<CommitIndex> = keys.flat_map(|key| self.find(key)).copied().collect();
        // Try it as a hash prefix last, so that a position or a bug id is never ambiguous with a hash.
        if found.is_empty() && text.len() >= 4 {
            found = self.with_prefix(text);
        }
        found
    }
}

impl std::ops::Index<CommitIndex> for History {
    type Output = Commit;

    fn index(&self, index: CommitIndex) -> &Commit {
        &self.commits[index as usize]
    }
}

fn identity(details: &CommitDetails, message: &Message) -> [u8; 12] {
    let fallback = || format!("{}\n{}\n{}", details.email, details.author_time, message.title);
    let digest = Sha256::digest(message.change_id.clone().unwrap_or_else(fallback));
    std::array::from_fn(|index| digest[index])
}
