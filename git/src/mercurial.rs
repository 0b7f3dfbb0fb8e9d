//! Finds the Mercurial changeset behind a commit that git-remote-hg fetched.
//!
//! git-remote-hg records each commit's changeset id in `refs/notes/hg`, and keeps a Mercurial clone in `hg/` beside the
//! git objects. A revision number is the changeset's index in that clone's changelog.

use std::collections::HashMap;

use portbot_model::Sha;

use crate::repo::Repo;

const NOTES: &str = "refs/notes/hg";
const MAX_NOTE_DEPTH: usize = 3;
const CHANGELOG: &str = "hg/.hg/store/00changelog.i";

pub struct Changeset {
    /// Forty hex digits.
    pub id: String,
    pub number: Option<u32>,
}

/// Maps commits to Mercurial changesets. Empty if the repository did not come from Mercurial.
pub struct MercurialRevisions {
    notes: Option<Sha>,
    numbers: HashMap<Sha, u32>,
}

impl MercurialRevisions {
    /// The length of a changeset id as Mercurial prints it.
    pub const SHORT_DIGITS: usize = 12;

    pub fn read(repo: &Repo) -> Self {
        let changelog = std::fs::read(repo.git.commondir().join(CHANGELOG)).unwrap_or_default();
        Self { notes: repo.resolve(NOTES).ok(), numbers: changesets(&changelog).zip(0..).collect() }
    }

    pub fn of(&self, repo: &Repo, commit: Sha) -> Option<Changeset> {
        let notes = self.notes?;
        let hash = commit.to_string();
        // When there are many notes, git stores them in nested folders: `ab/cdef...`, then `ab/cd/ef...`.
        let path = |depth: usize| {
            let folders: String = (0..depth).flat_map(|pair| [&hash[pair * 2..pair * 2 + 2], "/"]).collect();
            folders + &hash[depth * 2..]
        };
        let note = (0..=MAX_NOTE_DEPTH).find_map(|depth| repo.blob(notes, &path(depth)).ok()?)?;
        let id: Sha = str::from_utf8(&note).ok()?.trim().parse().ok()?;
        Some(Changeset { id: id.to_string(), number: self.numbers.get(&id).copied() })
    }
}

/// The ids in a version 1 revlog index, whose 64-byte entries may each be followed by their data.
fn changesets(index: &[u8]) -> impl Iterator<Item = Sha> {
    let (mut rest, is_inline) = match index {
        [_, flags, 0, 1, ..] => (index, flags & 1 == 1),
        _ => (&[][..], false),
    };
    std::iter::from_fn(move || {
        let (entry, after) = rest.split_first_chunk::<64>()?;
        let data_bytes = u32::from_be_bytes(*entry[8..].first_chunk()?);
        rest = after.get(if is_inline { data_bytes as usize } else { 0 }..).unwrap_or_default();
        Some(Sha(*entry[32..].first_chunk()?))
    })
}
